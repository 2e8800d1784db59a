#include "tools/check/training.hpp"

#include "host/defaults.hpp"

#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/detail/start.hpp>
#include <harmonium/toolkit/own_term.hpp>

namespace harmonium::check {
namespace {

constexpr int batch_rows = 20;
constexpr int batches = 10;

/// The plugin under examination if it is of this kind, and otherwise the default one.
Choice role(const Exam& exam, Kind kind, const char* fallback) {
    return exam.plugin.entry.descriptor->kind == kind ? exam.plugin : exam.session.choose(kind, {}, fallback);
}

TrainingConfig config_of(const Exam& exam) {
    Session& session = exam.session;
    const Choice optimizer = role(exam, Kind::optimizer, defaults::optimizer);
    TrainingConfig config{.estimator = session.make<Estimator>(role(exam, Kind::estimator, defaults::objective)),
                          .sampler = session.make<Sampler>(role(exam, Kind::sampler, defaults::sampler)),
                          .statistics = session.make<Statistics>(role(exam, Kind::statistics, defaults::statistics)),
                          .optimizer = session.make<Optimizer>(optimizer),
                          .chains = batch_rows + 3,
                          .rate = static_cast<float>(optimizer.options.real("rate"))};
    introduce_sampler(config);
    return config;
}

class Run {
  public:
    Run(const Exam& exam, const Rbm& start)
        : rbm_(start.clone()), split_(foreign_rows(start, batches * batch_rows)), loader_(rbm_.backend(), split_),
          batch_(rbm_, batch_rows),
          learner_(rbm_, config_of(exam), visible_moments(rbm_, split_), Random(exam.seed, "check")) {}

    bool takes_passes() const { return learner_.pass().deferred; }

    void update_until(int updates, Pass pass, float schedule) {
        for (; done_ < updates; ++done_) {
            in_pass(rbm_.backend(), pass, [&] {
                loader_.load(rbm_, done_ % batches * batch_rows, batch_rows, batch_);
                learner_.update(batch_, done_ / batches, schedule);
            });
        }
    }

    void train_until(int updates) {
        update_until(updates, {}, 1);
        expect(!learner_.diverged(), "the parameters are not finite after ", updates, " updates");
    }

    Tensors save() {
        Tensors tensors;
        exchange(State::saving(tensors));
        return tensors;
    }
    void restore(const Tensors& tensors) {
        without_refusal([&] { exchange(State::restoring(tensors)); });
    }

    Result diagnostics() const { return learner_.sampler() != nullptr ? learner_.sampler()->diagnostics() : Result{}; }

    double likelihood() {
        const Result result = log_likelihood(rbm_, loader_, exact_log_z(rbm_));
        return result.numbers.at(rbm_.labels() != nullptr ? "joint" : "value");
    }

  private:
    void exchange(State state) {
        state.field("updates", done_);
        state.field("model", rbm_.parameters);
        state.field("learner", learner_);
    }

    Rbm rbm_;
    Split split_;
    BatchLoader loader_;
    Batch batch_;
    Learner learner_;
    int done_ = 0;
};

void expect_same(const Exam& exam, Run& first, Run& second, const std::string& complaint) {
    const Tensors expected = first.save();
    for (const auto& [name, tensor] : second.save()) {
        expect(expected.contains(name) && expected.at(name) == tensor, name, " differs ", complaint);
    }
    expect(all_finite(first.diagnostics()), "the diagnostics are not finite");
    expect(exam.same_figures(first.diagnostics(), second.diagnostics()), "the diagnostics differ ", complaint);
}

/// On a binary model, whose sweeps a back end may put off.
void expect_same_when_deferred(const Exam& exam) {
    Rbm wide(exam.session.backend(), Layer({make_group(exam.session, "visible", defaults::binary_unit, 1500)}),
             Layer({make_group(exam.session, "hidden", defaults::binary_unit, 10)}));
    randomize(wide, 0.03F, 1);
    Run apart(exam, wide);
    if (!apart.takes_passes()) {
        return;
    }
    constexpr int updates = 5;
    constexpr float schedule = 0.1F;
    Run fused(exam, wide);
    apart.update_until(updates, {.tolerance = Pass::for_proposals}, schedule);
    fused.update_until(updates, {.deferred = true, .tolerance = Pass::for_proposals}, schedule);
    expect_same(exam, apart, fused,
                "when an update is one pass; declare `passes` only if the host never touches an array's elements");
}

void check_learning(Exam& exam) {
    for (const TinyModel& model : exam.small_models()) {
        exam.run("learning, " + model.name, [&] { return learn(exam, model.rbm, true); });
    }
}

/// The two phases have different sizes, so that a mean over the wrong count shows.
std::string check_phases(const Exam& exam, Rbm& rbm) {
    const Split split = foreign_rows(rbm, 12);
    BatchLoader loader(rbm.backend(), split);
    Batch data(rbm, 7);
    Batch samples(rbm, 5);
    Array<double> energies(rbm.backend());
    const auto mean_energy = [&](Batch& batch, int first) {
        loader.load(rbm, first, batch.rows(), batch);
        energies.resize(batch.rows());
        rbm.free_energy(batch, {energies});
        return mean_of(energies.to_host());
    };
    const auto value = [&] { return mean_energy(samples, data.rows()) - mean_energy(data, 0); };
    value();
    rbm.update_means(data);

    const auto statistics = exam.make<Statistics>();
    statistics->start(rbm, visible_moments(rbm, split));
    Random random(exam.seed, "check");
    // In the last of all epochs, any sampling of hidden states is over.
    Update update{rbm, data, nullptr, *statistics, random, std::numeric_limits<int>::max()};
    Parameters gradient(rbm);
    statistics->gather(update, {rbm, samples}, gradient, 0.25F, false);
    statistics->gather(update, {rbm, samples}, gradient, 0.75F, true);
    return compare_gradient(rbm, gradient, value);
}

/// Climbs -(x - 1)² / 2 from 0.75, and gives where it ends.
float climb(const Exam& exam, float slot_rate, float decay) {
    Backend& backend = exam.session.backend();
    Array<float> values(backend, 2, 19);
    Array<float> ones(backend, 2, 19);
    Array<float> gradient(backend, 2, 19);
    fill(backend, values, 0.75F);
    fill(backend, ones, 1);
    const std::array slots{Slot{"weights", values, gradient, slot_rate, decay}};
    const auto optimizer = exam.make<Optimizer>();
    optimizer->start(slots);
    constexpr int steps = 1000;
    for (int step = 0; step < steps; ++step) {
        combine(backend, gradient, 1, ones, -1, values);
        optimizer->step(slots, static_cast<float>(exam.plugin.options.real("rate") * (steps - step) / steps));
    }
    return values.to_host().back();
}

} // namespace

void check_repeat_and_resume(Exam& exam, std::span<const TinyModel> models) {
    // Long enough for what a plugin does only every few dozen steps.
    constexpr int updates = 110;
    const auto compare = [&](bool resumes, const char* complaint) {
        bool has_compared = false;
        for (const TinyModel& model : models) {
            if (!is_allowed([&] { Run(exam, model.rbm).train_until(1); })) {
                continue;
            }
            has_compared = true;
            Run unbroken(exam, model.rbm);
            unbroken.train_until(updates);
            Run first(exam, model.rbm);
            first.train_until(updates / 3);
            first.diagnostics();
            Run second(exam, model.rbm);
            second.restore(first.save());
            Run& other = resumes ? second : first;
            other.train_until(updates);
            expect_same(exam, unbroken, other, text(complaint, " (model: ", model.name, ")"));
        }
        if (!has_compared) {
            throw InputError("it trains none of the test models");
        }
        return text("the same bytes after ", updates, " updates");
    };
    exam.run("same seed", [&] {
        std::string found =
            compare(false, "between two runs from one seed; take all randomness from the Random that is passed in");
        if (std::ranges::count(models, "binary", &TinyModel::name) > 0) {
            is_allowed([&] { expect_same_when_deferred(exam); });
        }
        return found;
    });
    exam.run("save and restore", [&] {
        return compare(true, "after a restore; list in state() all that lasts from one update to the next");
    });
}

std::string learn(Exam& exam, const Rbm& start, bool must_rise) {
    Run run(exam, start);
    const double before = run.likelihood();
    run.train_until(300);
    const double after = run.likelihood();
    const std::string change = text("the log-likelihood goes from ", rounded(before), " to ", rounded(after));
    expect(!must_rise || after > before, change, ", but should rise");
    return change;
}

void examine_statistics(Exam& exam) {
    std::vector<TinyModel> models = exam.small_models();
    std::ranges::move(wide_models(exam.session), std::back_inserter(models));
    for (TinyModel& model : models) {
        exam.run("gradient, " + model.name, [&] { return check_phases(exam, model.rbm); });
    }
    check_learning(exam);
    check_repeat_and_resume(exam, exam.small_models());
}

void examine_optimizer(Exam& exam) {
    exam.run("ascent", [&] {
        const float plain = climb(exam, 1, 0);
        expect(std::abs(plain - 1) < 0.24F, "on a parabola with its top at 1, it goes from 0.75 to ", plain);
        const float decayed = climb(exam, 1, 1);
        expect(std::abs(decayed - 0.5F) < 0.24F, "where Slot::decay moves the top to 0.5, it goes from 0.75 to ",
               decayed);
        expect(climb(exam, 0, 0) == 0.75F, "it moves a slot whose rate is 0");
        return text("it ends at ", rounded(plain), " for a top at 1, and with decay at ", rounded(decayed), " for 0.5");
    });
    check_learning(exam);
    check_repeat_and_resume(exam, exam.small_models());
}

} // namespace harmonium::check
