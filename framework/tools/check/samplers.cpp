#include "tools/check/sampler_trial.hpp"
#include "tools/check/training.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>

namespace harmonium::check {
namespace {

Discrepancy try_sampler(const Exam& exam, const Rbm& rbm, SamplerTrial trial) {
    const auto sampler = exam.make<Sampler>();
    trial.burn_in *= exam.effort;
    trial.steps *= exam.effort;
    trial.seed = exam.seed;
    trial.most_rounds = sampler->biased() ? 1 : 3;
    return measure_sampler(*sampler, rbm, trial);
}

std::string check_distribution(const Exam& exam, const Rbm& rbm, const SamplerTrial& trial) {
    const Discrepancy found = try_sampler(exam, rbm, trial);
    const std::string gap = text("largest gap ", rounded(found.standard_errors), " standard errors");
    if (found.significant() && !exam.make<Sampler>()->biased()) {
        throw RunError("the samples miss the model's distribution", trial.held ? " given the clamped unit" : "", ": ",
                       gap, ", in ", found.worst,
                       trial.earlier != nullptr ? "; does it still use earlier parameters?" : "");
    }
    return std::isnan(found.total_variation) ? gap
                                             : text("total variation ", rounded(found.total_variation), ", ", gap);
}

std::string check_updates(const Exam& exam, const Rbm& rbm) {
    constexpr double most_lag = 0.1;
    Rbm earlier = rbm.clone();
    randomize(earlier, 0.9F, 20);
    if (!exam.make<Sampler>()->biased()) {
        return check_distribution(exam, rbm, {.earlier = &earlier.parameters});
    }
    const double usual = try_sampler(exam, rbm, {}).total_variation;
    const double after = try_sampler(exam, rbm, {.earlier = &earlier.parameters}).total_variation;
    if (std::isnan(usual)) {
        throw InputError("the model that it takes has too many states to measure a bias by");
    }
    const std::string figures =
        text("total variation ", rounded(after), ", against ", rounded(usual), " where the model never changed");
    expect(after < usual + most_lag, "the samples do not follow the parameters: ", figures);
    return figures;
}

/// The discrete unit, with a common value, that moves the other units' means most; none if all are real or one-hot.
std::optional<HeldUnit> most_telling_unit(const Rbm& rbm) {
    constexpr int count = 4000;
    Random random(1, "telling unit");
    const std::vector<float> values = exact_draws(rbm, count, random);
    const ConstMatrix draws = view_of(values, count, rbm.visible().size());
    const Moments all{Rows(draws)};
    const Group& group = rbm.visible().groups().front();
    const Support support = group.unit->support();
    std::optional<HeldUnit> best;
    double largest = 0;
    for (int unit = 0; support.values > 0 && !support.one_hot && unit < group.size; ++unit) {
        for (const float value : {support.low, support.high}) {
            Moments given(draws.cols);
            for (int row = 0; row < count; ++row) {
                if (draws(row, unit) == value) {
                    given.add(draws.row(row));
                }
            }
            double shift = 0;
            for (int other = 0; other < draws.cols; ++other) {
                shift += other != unit ? math::square(given.mean[other] - all.mean[other]) : 0;
            }
            if (given.count > count / 10 && shift > largest) {
                best = {unit, value};
                largest = shift;
            }
        }
    }
    return best;
}

/// Each chain has values of its own, and every third variable is clamped, from a place of its own.
std::string check_clamping(const Exam& exam, const Rbm& rbm) {
    constexpr int chains = 12;
    const int width = rbm.visible().size();
    Random random(exam.seed, "check");
    const std::vector<float> values = exact_draws(rbm, chains, random);
    std::vector<float> mask;
    for (int chain = 0; chain < chains; ++chain) {
        int variable = chain;
        for (const Group& group : rbm.visible().groups()) {
            const int block = group.unit->block(group.size);
            for (int first = 0; first < group.size; first += block) {
                mask.insert(mask.end(), block, variable++ % 3 == 0 ? 1.0F : 0.0F);
            }
        }
    }
    Batch data(rbm, chains);
    rbm.draw_base(data, random);
    rbm.update_means(data);
    Batch given(rbm, chains);
    given.visible.assign(view_of(values, chains, width));
    given.clamped.assign(view_of(mask, chains, width));
    rbm.update_inputs(given);

    const auto sampler = exam.make<Sampler>();
    sampler->start(rbm, chains, random);
    sampler->clamp(rbm, given, random);
    const Parameters no_gradient(rbm);
    for (int step = 0; step < 60; ++step) {
        const std::vector<float> samples = sampler->advance(rbm, &data, random).batch.visible.to_host();
        for (std::size_t cell = 0; cell < std::min(samples.size(), mask.size()); ++cell) {
            expect(mask[cell] == 0 || samples[cell] == values[cell], "in step ", step + 1, ", unit ", cell % width + 1,
                   " of chain ", cell / width + 1, " is ", samples[cell], ", but it was clamped at ", values[cell]);
        }
        sampler->after_update({rbm, no_gradient, 0}, random);
    }
    return "each chain holds its own units";
}

/// The gradient reads the samples' inputs, so they must follow a model that moves.
void check_inputs(const Exam& exam, const Rbm& start, Agreement& agreement) {
    constexpr int chains = 9;
    Rbm rbm = start.clone();
    const auto sampler = exam.make<Sampler>();
    Random random(exam.seed, "check");
    sampler->start(rbm, chains, random);
    const Parameters no_gradient(rbm);
    Batch data(rbm, chains);
    for (int update = 0; update < 5; ++update) {
        rbm.draw_base(data, random);
        rbm.update_means(data);
        const Phase phase = sampler->advance(rbm, &data, random);
        Batch fresh(phase.rbm, phase.batch.rows());
        fresh.copy_rows(0, phase.batch, 0, fresh.rows());
        phase.rbm.update_inputs(fresh);
        for (const auto field : {&Batch::inputs, &Batch::statistic}) {
            const std::vector<float> given = (phase.batch.*field).to_host();
            const std::vector<float> derived = (fresh.*field).to_host();
            for (std::size_t index = 0; index < given.size(); ++index) {
                agreement.compare(given[index], derived[index], "what Rbm::update_inputs derives from a sample");
            }
        }
        randomize(rbm, 0.9F, 10 + update);
        sampler->after_update({rbm, no_gradient, 0}, random);
    }
}

/// Whether it starts and takes a step.
bool takes_model(const Exam& exam, const Rbm& rbm) {
    return is_allowed([&] {
        const auto sampler = exam.make<Sampler>();
        Random random(exam.seed, "check");
        Batch data(rbm, 8);
        rbm.draw_base(data, random);
        rbm.update_means(data);
        sampler->start(rbm, data.rows(), random);
        sampler->advance(rbm, &data, random);
    });
}

} // namespace

void examine_sampler(Exam& exam) {
    const bool biased = exam.make<Sampler>()->biased();
    const auto distribution = [&](const std::string& setting, const Rbm& rbm, const SamplerTrial& trial) {
        exam.run((biased ? "bias, " : "distribution, ") + setting, [&] { return check_distribution(exam, rbm, trial); },
                 biased ? Verdict::measured : Verdict::passed);
    };
    std::vector<TinyModel> models = exam.small_models();
    for (const TinyModel& model : models) {
        distribution(model.name, model.rbm, {});
    }
    for (const TinyModel& model : wide_models(exam.session)) {
        distribution(model.name, model.rbm, {});
    }
    std::erase_if(models, [&](const TinyModel& model) { return !takes_model(exam, model.rbm); });
    if (models.empty()) {
        throw InputError("it takes none of the small test models; name its unit types by TestedOn");
    }
    const Rbm& first = models.front().rbm;
    distribution("without data", first, {.training = false});
    exam.run("updates", [&] { return check_updates(exam, first); });
    exam.run("held units", [&] { return check_clamping(exam, models.back().rbm); });
    if (const std::optional<HeldUnit> held = most_telling_unit(first)) {
        distribution("clamped", first, {.held = held});
    }
    check_repeat_and_resume(exam, models);
    exam.run("inputs", [&] {
        Agreement agreement(1e-4);
        for (const TinyModel& model : models) {
            check_inputs(exam, model.rbm, agreement);
        }
        return agreement.summary();
    });
}

} // namespace harmonium::check
