#include "tools/check/training.hpp"

#include "host/defaults.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/abilities/filter_measure.hpp>
#include <harmonium/toolkit/detail/start.hpp>

namespace harmonium::check {
namespace {

constexpr int measured_rows = 24;

Result measure(const Exam& exam, Estimator& estimator, const Rbm& rbm, BatchLoader& loader) {
    auto& ability = dynamic_cast<Measure&>(estimator);
    Random random(exam.seed, "check");
    ability.prepare(rbm, random);
    return ability.measure(rbm, loader, random);
}

Result measure(const Exam& exam, const Rbm& rbm, BatchLoader& loader) {
    return measure(exam, *exam.make<Estimator>(), rbm, loader);
}

bool is_likelihood(const Estimator& estimator) {
    const auto* ability = dynamic_cast<const Measure*>(&estimator);
    return ability != nullptr && ability->is_log_likelihood();
}

std::string judge_value(const Result& result, const Estimator& estimator, const Rbm& rbm, BatchLoader& loader) {
    expect(result.numbers.contains("value"), "the result has no number called \"value\"");
    expect(all_finite(result), "the result is not finite");
    const double value = result.numbers.at("value");
    if (!is_likelihood(estimator)) {
        return text(rounded(value), " is finite");
    }
    const double truth = log_likelihood(rbm, loader, exact_log_z(rbm)).numbers.at("value");
    const double error = result.numbers.contains("stderr") ? result.numbers.at("stderr") : 0;
    const std::string figures = text(rounded(value), ", and ", rounded(truth), " by enumeration");
    expect(std::abs(value - truth) <= 0.02 + 5 * error, "the log-likelihood is ", figures);
    return figures;
}

std::string check_value(const Exam& exam, const Rbm& rbm, BatchLoader& loader, bool repeat) {
    const auto estimator = exam.make<Estimator>();
    const Result result = measure(exam, *estimator, rbm, loader);
    const std::string figures = judge_value(result, *estimator, rbm, loader);
    expect(!repeat || exam.same_figures(result, measure(exam, rbm, loader)),
           "two measurements from one seed differ; take all randomness from the Random that is passed in, and name "
           "any timings by TestedOn");
    return figures + (repeat && !is_likelihood(*estimator) ? " and repeats" : "");
}

/// As a monitor does, one object measures a model that has changed in between.
std::string check_new_parameters(const Exam& exam, const Rbm& start, BatchLoader& loader) {
    const auto estimator = exam.make<Estimator>();
    Rbm rbm = start.clone();
    const Result before = measure(exam, *estimator, rbm, loader);
    randomize(rbm, 0.9F, 20);
    const Result after = measure(exam, *estimator, rbm, loader);
    expect(!exam.same_figures(before, after) || exam.same_figures(after, measure(exam, rbm, loader)),
           "its result stays that of the earlier parameters; renew in prepare() all that depends on the model");
    return judge_value(after, *estimator, rbm, loader);
}

/// An objective that has started on other parameters, and has made an update there.
class ObjectiveTrial {
  public:
    ObjectiveTrial(const Exam& exam, const Rbm& target, BatchLoader& loader)
        : rbm(target.clone()), estimator_(exam.make<Estimator>()), objective_(dynamic_cast<Objective&>(*estimator_)),
          statistics_(exam.session.create<Statistics>(defaults::statistics)), data_(target, measured_rows),
          gradient_(target), random_(exam.seed, "check"), first_random_(random_) {
        rbm.parameters.combine(0.5F, target.parameters, 0, target.parameters);
        objective_.start(rbm);
        statistics_->start(rbm, visible_moments(rbm, loader.split()));
        if (objective_.uses_sampler()) {
            constexpr int chains = 100;
            sampler_ = exam.session.create<Sampler>(defaults::sampler);
            sampler_->start(rbm, chains, random_);
        }
        loader.load(rbm, 0, measured_rows, data_);
        next();
        rbm.parameters.assign(target.parameters);
    }

    std::vector<double> next() {
        rbm.update_inputs(data_);
        rbm.update_means(data_);
        Update update{rbm, data_, sampler_.get(), *statistics_, random_};
        // What an earlier update left must not count.
        gradient_.assign(rbm.parameters);
        objective_.gradient(update, gradient_);
        return entries_of(rbm, gradient_);
    }
    /// With the random numbers that a measurement gets.
    std::vector<double> as_measured() {
        random_ = first_random_;
        return next();
    }

    Rbm rbm;

  private:
    std::unique_ptr<Estimator> estimator_;
    Objective& objective_;
    std::unique_ptr<Statistics> statistics_;
    std::unique_ptr<Sampler> sampler_;
    Batch data_;
    Parameters gradient_;
    Random random_;
    Random first_random_;
};

double main_value(const Result& result) {
    return result.numbers.at(result.numbers.contains("joint") ? "joint" : "value");
}

std::string check_gradient(const Exam& exam, const Rbm& rbm, BatchLoader& loader) {
    ObjectiveTrial trial(exam, rbm, loader);
    GradientComparison comparison;
    comparison.add_estimate(trial.as_measured());
    const double sign = dynamic_cast<Measure&>(*exam.make<Estimator>()).better() == Better::lower ? -1 : 1;
    comparison.add_truths(trial.rbm, [&] { return sign * main_value(measure(exam, trial.rbm, loader)); });
    return comparison.conclude();
}

/// The mean of many updates' gradients, against that of the exact log-likelihood.
std::string check_mean_gradient(const Exam& exam, const Rbm& rbm, BatchLoader& loader, bool must_agree) {
    constexpr int estimates = 30;
    const int updates = 25 * exam.effort;
    ObjectiveTrial trial(exam, rbm, loader);
    GradientComparison comparison;
    // The first stretch lets chains settle.
    for (int estimate = -1; estimate < (must_agree ? estimates : estimates / 3); ++estimate) {
        std::vector<double> mean;
        for (int update = 0; update < updates; ++update) {
            const std::vector<double> entries = trial.next();
            mean.resize(entries.size());
            std::ranges::transform(mean, entries, mean.begin(),
                                   [&](double sum, double entry) { return sum + entry / updates; });
        }
        if (estimate >= 0) {
            comparison.add_estimate(std::move(mean));
        }
    }
    comparison.add_truths(trial.rbm,
                          [&] { return main_value(log_likelihood(trial.rbm, loader, exact_log_z(trial.rbm))); });
    return must_agree ? comparison.conclude() : comparison.describe("the likelihood's gradient");
}

/// Noise in a shape that is not square, and a flat picture, as a unit without weights has.
std::string check_filters(const Exam& exam) {
    const ImageShape shape = exam.test_case.shape ? exam.test_case.shape : ImageShape{8, 9};
    constexpr int count = 4;
    std::vector<float> values(static_cast<std::size_t>(count) * shape.height * shape.width);
    const Matrix filters = view_of(values, count, shape.height * shape.width);
    Random(exam.seed, "check").fill_normal(filters.row_range(1, count - 1));
    const auto find = [&] {
        return dynamic_cast<FilterMeasure&>(*exam.make<Estimator>()).measure_filters(Rows(filters), shape);
    };
    const FilterFindings found = find();
    expect(found.result.numbers.contains("value"), "the result has no number called \"value\"");
    expect(all_finite(found.result), "the result is not finite");
    expect(exam.same_figures(found.result, find().result), "two measurements of the same filters differ");
    for (const auto& [name, series] : found.result.series) {
        expect(series.size() == count, "the series ", name, " has ", series.size(), " entries for ", count, " filters");
    }
    expect(found.fits.count() == 0 || (found.fits.count() == count && found.fits.width() == filters.cols),
           "its fits are not one picture for each filter");
    expect(std::ranges::all_of(found.charts, [](const FilterChart& chart) { return chart.x.size() == chart.y.size(); }),
           "a chart has not as many values of y as of x");
    return text(rounded(found.result.numbers.at("value")), " is finite and repeats");
}

void examine_objective(Exam& exam, const Estimator& estimator, const TinyModel& model, BatchLoader& loader) {
    const std::string check = "gradient, " + model.name;
    if (dynamic_cast<const Measure*>(&estimator) != nullptr &&
        !dynamic_cast<const Objective&>(estimator).uses_sampler()) {
        exam.run(check, [&] { return check_gradient(exam, model.rbm, loader); });
        return;
    }
    const bool must_agree = is_likelihood(estimator) || exam.test_case.climbs_likelihood;
    exam.run(
        check, [&] { return check_mean_gradient(exam, model.rbm, loader, must_agree); },
        must_agree ? Verdict::passed : Verdict::measured);
    exam.run("learning, " + model.name, [&] { return learn(exam, model.rbm, false); }, Verdict::measured);
}

} // namespace

void examine_estimator(Exam& exam) {
    const auto estimator = exam.make<Estimator>();
    const auto* objective = dynamic_cast<const Objective*>(estimator.get());
    const bool measures = dynamic_cast<const Measure*>(estimator.get()) != nullptr;
    expect(measures || objective != nullptr, "it derives from neither Measure nor Objective");
    if (dynamic_cast<const FilterMeasure*>(estimator.get()) != nullptr) {
        exam.run("value, filters", [&] { return check_filters(exam); });
        return;
    }

    std::vector<TinyModel> suited;
    const auto examine_on = [&](TinyModel& model, bool is_small) {
        const Split split = foreign_rows(model.rbm, measured_rows);
        try {
            estimator->require_applicable(model.rbm, split);
        } catch (const InputError& refusal) {
            exam.skip((measures ? "value, " : "gradient, ") + model.name, refusal.what());
            return;
        }
        BatchLoader loader(model.rbm.backend(), split);
        if (measures) {
            exam.run("value, " + model.name, [&] { return check_value(exam, model.rbm, loader, suited.empty()); });
        }
        if (measures && is_small && suited.empty()) {
            exam.run("updates", [&] { return check_new_parameters(exam, model.rbm, loader); });
        }
        if (objective != nullptr) {
            examine_objective(exam, *estimator, model, loader);
        }
        if (is_small) {
            suited.push_back(std::move(model));
        }
    };
    for (TinyModel& model : exam.small_models()) {
        examine_on(model, true);
    }
    for (TinyModel& model : wide_models(exam.session)) {
        examine_on(model, false);
    }
    if (objective != nullptr) {
        check_repeat_and_resume(exam, suited);
    }
}

} // namespace harmonium::check
