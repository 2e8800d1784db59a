#include "engine/model/conditional.hpp"
#include "host/defaults.hpp"
#include "tools/check/model_trial.hpp"
#include "tools/check/state_space.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium::check {
namespace {

/// Enough for the parameters to be far from where they start.
constexpr int trial_updates = 2000;

std::vector<float> values_of(const Rows& rows) {
    std::vector<float> values(static_cast<std::size_t>(rows.count()) * rows.width());
    rows.read(0, view_of(values, rows.count(), rows.width()));
    return values;
}

Rows draw_from(const Exam& exam, const Model& model, int count, int steps) {
    const auto sampler = exam.session.create<Sampler>(defaults::sampler);
    Random random(exam.seed, "samples");
    return model.draw({count, steps, sampler.get()}, random);
}

/// The rows by the values of their covariates; all together where there are none.
std::map<std::vector<float>, std::vector<float>> by_covariates(const Rows& rows, int given) {
    const std::vector<float> values = values_of(rows);
    std::map<std::vector<float>, std::vector<float>> groups;
    for (auto row = values.begin(); row != values.end(); row += rows.width()) {
        std::copy_n(row, rows.width(), std::back_inserter(groups[std::vector(row, row + given)]));
    }
    return groups;
}

std::string check_normalised(const Exam& exam, ModelTrial& trial) {
    const Moments moments(trial.rows().rows);
    std::string found;
    for (const auto& [given, rows] : by_covariates(trial.rows().rows, exam.test_case.given)) {
        const StateSpace space(exam.session.backend(), trial.units(), moments, given);
        const double total = space.cell * std::exp(log_sum_exp(trial.log_probabilities(space.points)));
        found = text("the probabilities of ", space.points.count(), " states sum to ", rounded(total),
                     given.empty() ? "" : ", given the covariates");
        expect(std::abs(total - 1) < (space.cell == 1 ? 1e-4 : 2e-3), found,
               "; log_density less exact_log_z must be log p(x)");
    }
    return found;
}

/// The product of two columns, or of one and the constant 1, summed over samples.
struct ProductSum {
    int first;
    int second;
    double found = 0;
    double mean = 0;
    double variance = 0;

    double of(const float* row, int width) const { return double{row[first]} * (second < width ? row[second] : 1); }

    void add(ConstMatrix samples, ConstMatrix points, const std::vector<double>& probabilities) {
        double sum = 0;
        double squares = 0;
        for (int row = 0; row < points.rows; ++row) {
            const double product = of(&points(row, 0), points.cols);
            sum += probabilities[row] * product;
            squares += probabilities[row] * product * product;
        }
        for (int row = 0; row < samples.rows; ++row) {
            found += of(&samples(row, 0), samples.cols);
        }
        mean += samples.rows * sum;
        variance += samples.rows * std::abs(squares - sum * sum);
    }
};

std::string check_samples(const Exam& exam, ModelTrial& trial) {
    const int count = 4000 * exam.effort;
    const int width = trial.rows().rows.width();
    const int given = exam.test_case.given;
    const Rows drawn = draw_from(exam, trial.model(), count, 200);
    expect(drawn.count() == count && drawn.width() == width, "it gives ", drawn.count(), " rows of ", drawn.width(),
           " values, but was asked for ", count, " of ", width);
    std::vector<ProductSum> sums;
    for (int first = 0; first < width; ++first) {
        for (int second = std::max(first, given); second <= width; ++second) {
            sums.push_back({first, second});
        }
    }
    const Moments moments(trial.rows().rows);
    for (const auto& [covariates, samples] : by_covariates(drawn, given)) {
        const StateSpace space(exam.session.backend(), trial.units(), moments, covariates);
        const std::vector<float> points = values_of(space.points);
        std::vector<double> probabilities = trial.log_probabilities(space.points);
        std::ranges::for_each(probabilities, [&](double& value) { value = space.cell * std::exp(value); });
        for (ProductSum& sum : sums) {
            sum.add(view_of(samples, static_cast<int>(samples.size()) / width, width),
                    view_of(points, space.points.count(), width), probabilities);
        }
    }
    double worst = 0;
    for (const ProductSum& sum : sums) {
        const double errors = std::abs(sum.found - sum.mean) / std::sqrt(sum.variance + 1);
        expect(errors < 5, "the samples' mean of column ", sum.first + 1,
               sum.second < width ? text(" times column ", sum.second + 1) : "", " is ", rounded(sum.found / count),
               ", but the density gives ", rounded(sum.mean / count));
        worst = std::max(worst, errors);
    }
    return text("their first two moments are within ", rounded(worst), " standard errors");
}

/// Takes no step, and keeps the means of the gradients over stretches of updates.
class GradientRecorder final : public Optimizer {
  public:
    static constexpr int stretches = 20;

    GradientRecorder(Backend& backend, int stretch) : backend_(backend), stretch_(stretch), steps_(-stretch) {}

    void start(std::span<const Slot> given) override { slots.assign(given.begin(), given.end()); }
    void step(std::span<const Slot> given, float /*rate*/) override {
        means.resize(given.size(), std::vector<std::vector<double>>(stretches));
        for (std::size_t index = 0; steps_ >= 0 && index < given.size(); ++index) {
            const std::vector<float> gradient = download(backend_, given[index].gradient);
            std::vector<double>& mean = means[index].at(steps_ / stretch_);
            mean.resize(gradient.size());
            for (std::size_t entry = 0; entry < gradient.size(); ++entry) {
                mean[entry] += double{gradient[entry]} / stretch_;
            }
        }
        ++steps_;
    }

    std::vector<Slot> slots;
    /// By slot, stretch and entry.
    std::vector<std::vector<std::vector<double>>> means;

  private:
    Backend& backend_;
    int stretch_;
    /// The first stretch lets chains settle.
    int steps_;
};

bool holds(ConstMatrix whole, ConstMatrix part) {
    return std::less_equal()(whole.data, part.data) && std::less()(part.data, whole.data + whole.rows * whole.stride);
}

void shake(Backend& backend, Matrix values, float shift, Random& random) {
    std::vector<float> noise(values.size());
    random.fill_uniform(view_of(noise));
    std::ranges::transform(noise, download(backend, values), noise.begin(),
                           [shift](float uniform, float value) { return value + shift + uniform - 0.5F; });
    upload(backend, values, view_of(noise, values.rows, values.cols));
}

std::string check_learning(const Exam& exam, ModelTrial& trial, double before) {
    double after = mean_of(trial.log_probabilities(trial.rows().rows));
    // Small first weights lie at a saddle, which a right machine may take longer to leave.
    if (after <= before && machine_of(trial.model()) != nullptr) {
        ModelTrial shaken(exam);
        Random random(exam.seed, "saddle");
        shake(exam.session.backend(), machine_of(shaken.model())->parameters.weights, 0, random);
        shaken.train_until(trial_updates);
        after = mean_of(shaken.log_probabilities(shaken.rows().rows));
    }
    const std::string change = text("the log-likelihood goes from ", rounded(before), " to ", rounded(after));
    expect(after > before, change, ", but should rise");
    return change;
}

/// Away from any optimum, where a wrong gradient could be 0 too.
std::string check_model_gradient(const Exam& exam) {
    const int stretch = 30 * exam.effort;
    Backend& backend = exam.session.backend();
    auto optimizer = std::make_unique<GradientRecorder>(backend, stretch);
    const GradientRecorder& recorded = *optimizer;
    ModelTrial trial(exam, std::move(optimizer));
    Random random(1, "test parameters");
    const std::vector<LearnedParameter> parameters = trial.model().learned_parameters();
    // Tied parameters step along the mean of the gradients at their places.
    const Rbm* machine = machine_of(trial.model());
    const int shared = machine != nullptr && machine->wiring() != nullptr ? machine->wiring()->shared() : 1;
    std::vector<std::size_t> checked;
    for (std::size_t index = 0; index < recorded.slots.size(); ++index) {
        // A scale is stepped through a stand-in, and its gradient is a unit's to check.
        const Matrix values = recorded.slots[index].values;
        if (std::ranges::any_of(parameters, [&](const LearnedParameter& own) { return holds(*own.values, values); }) &&
            (shared == 1 || !holds(machine->parameters.hidden, values))) {
            // Misses of either sign would cancel in a tied weight's gradient.
            shake(backend, values, shared > 1 && holds(machine->parameters.visible, values) ? 1 : 0, random);
            checked.push_back(index);
        }
    }
    expect(!checked.empty(), "it gives the optimizer none of its learned_parameters");
    trial.train_until((GradientRecorder::stretches + 1) * stretch);
    GradientComparison comparison;
    for (int estimate = 0; estimate < GradientRecorder::stretches; ++estimate) {
        std::vector<double> entries;
        for (const std::size_t index : checked) {
            const int places =
                shared > 1 && holds(machine->parameters.weights, recorded.slots[index].values) ? shared : 1;
            std::ranges::transform(recorded.means.at(index).at(estimate), std::back_inserter(entries),
                                   [places](double mean) { return places * mean; });
        }
        comparison.add_estimate(std::move(entries));
    }
    for (const std::size_t index : checked) {
        const Slot& slot = recorded.slots[index];
        comparison.add_truths(backend, slot.name, slot.values, [&] { return trial.objective(); });
    }
    return comparison.conclude();
}

std::string check_resume(const Exam& exam, ModelTrial& unbroken, bool resumes) {
    ModelTrial first(exam);
    first.train_until(trial_updates / 3);
    first.model().training_diagnostics();
    ModelTrial second(exam);
    second.restore(first.save(true), true);
    ModelTrial& other = resumes ? second : first;
    other.train_until(trial_updates);
    const Tensors expected = unbroken.save(true);
    for (const auto& [name, tensor] : other.save(true)) {
        expect(expected.contains(name) && expected.at(name) == tensor, name, " differs ",
               resumes ? "after a restore; list in training_state() all that lasts from one update to the next"
                       : "between two runs from one seed; take all randomness from the Random that is passed in");
    }
    return "the same bytes";
}

/// A loaded model is only built and restored.
std::string check_model_file(const Exam& exam, ModelTrial& trial) {
    const Rows& rows = trial.rows().rows;
    const Stage loaded = stage_for(exam, rows.width());
    const Tensors tensors = trial.save(false);
    without_refusal([&] { State::restoring(tensors).field("model", *loaded.model); });
    const Rows transformed = trial.model().transform(rows);
    expect(transformed.count() == rows.count(), "transform gives ", transformed.count(), " rows for ", rows.count());
    constexpr auto cure = " after loading; list in state() all that build() does not make anew";
    expect(values_of(loaded.model->transform(rows)) == values_of(transformed), "transform differs", cure);
    if (conditional_of(trial.model()) != nullptr) {
        return "the same transform";
    }
    expect(values_of(draw_from(exam, *loaded.model, 20, 5)) == values_of(draw_from(exam, trial.model(), 20, 5)),
           "the samples differ", cure);
    for (const Gallery& gallery : loaded.model->galleries()) {
        expect(gallery.vectors.width() == rows.width(), "a gallery's vectors have ", gallery.vectors.width(),
               " values, but a row has ", rows.width());
    }
    return "the same samples and transform";
}

} // namespace

void examine_model(Exam& exam) {
    ModelTrial trial(exam);
    std::string no_likelihood;
    double before = 0;
    try {
        before = mean_of(trial.log_probabilities(trial.rows().rows));
    } catch (const InputError& error) {
        no_likelihood = error.what();
    }
    without_refusal([&] { trial.train_until(trial_updates); });
    if (no_likelihood.empty()) {
        exam.run("normalised", [&] { return check_normalised(exam, trial); });
        exam.run("samples", [&] { return check_samples(exam, trial); });
    } else {
        exam.skip("likelihood", no_likelihood);
    }
    if (no_likelihood.empty() && trial.iterates()) {
        exam.run("learning", [&] { return check_learning(exam, trial, before); });
        if (std::ranges::count(words_of(trial.model().train_keys()), "optimizer") > 0) {
            exam.run("gradient", [&] { return check_model_gradient(exam); });
        } else {
            exam.skip("gradient", "it takes no optimizer");
        }
    }
    exam.run("same seed", [&] { return check_resume(exam, trial, false); });
    exam.run("save and restore", [&] { return check_resume(exam, trial, true); });
    exam.run("model file", [&] { return check_model_file(exam, trial); });
}

} // namespace harmonium::check
