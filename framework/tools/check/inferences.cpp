#include "host/defaults.hpp"
#include "tools/check/exam.hpp"

#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference.hpp>

namespace harmonium::check {
namespace {

/// One hidden unit switches between two patterns of 40 bits, between which no sweep crosses. The lighter is blurred,
/// so that it has the more states.
Rbm far_modes(Host& host) {
    constexpr int width = 40;
    Rbm rbm(host.backend(), Layer({make_group(host, "visible", defaults::binary_unit, width)}),
            Layer({make_group(host, "hidden", defaults::binary_unit, 1)}));
    fill(host.backend(), rbm.parameters.weights, 5.5F);
    fill(host.backend(), rbm.parameters.visible, -4);
    fill(host.backend(), rbm.parameters.hidden, -1 - width * (math::softplus(1.5F) - math::softplus(-4.0F)));
    return rbm;
}

Rows exact_rows(const Rbm& rbm, int count, std::uint64_t seed) {
    Random random(seed, "exact draws");
    const std::vector<float> values = exact_draws(rbm, count, random);
    return Rows(view_of(values, count, rbm.visible().size()));
}

Particles particles_from(const Exam& exam, const Target& target, int samples) {
    Random random(exam.seed, "check");
    return exam.make<Inference>()->run(target, {.samples = samples}, random);
}

std::string check_particles(const Exam& exam, const Target& target) {
    const int samples = 2000 * exam.effort;
    const int exact_count = 10 * samples;
    constexpr double most_errors = 5;
    const Particles found = particles_from(exam, target, samples);
    expect(found.states.width() == target.rbm.visible().size() && found.states.count() == std::ssize(found.log_weights),
           "the particles need all visible units, and a log-weight each");
    const double miss = found.log_z.value - exact_log_z(target.rbm);
    expect(miss <= most_errors * found.log_z.error + 1e-3 &&
               -miss <= std::max(most_errors * found.log_z.error + 1e-3, found.log_z.shortfall),
           "log Z is off by ", rounded(miss), ", but its error is given as ", rounded(found.log_z.error));

    const double log_total = log_sum_exp(found.log_weights);
    std::vector<float> weights;
    weights.reserve(found.log_weights.size());
    for (const double log_weight : found.log_weights) {
        weights.push_back(static_cast<float>(found.states.count() * std::exp(log_weight - log_total)));
    }
    const Moments own(found.states, weights);
    const Moments truth(exact_rows(target.rbm, exact_count, 2));
    const double worth = effective_count(found.log_weights);
    for (int unit = 0; unit < found.states.width(); ++unit) {
        const double error = std::sqrt((truth.variance[unit] + 1 / worth) * (1 / worth + 1.0 / exact_count));
        expect(std::abs(own.mean[unit] - truth.mean[unit]) <= most_errors * error, "the weighted mean of unit ", unit,
               " is ", rounded(own.mean[unit]), ", but should be ", rounded(truth.mean[unit]));
    }
    return text("log Z off by ", rounded(miss), ", with an effective ", std::lround(worth), " particles");
}

} // namespace

void examine_inference(Exam& exam) {
    std::vector<TinyModel> models = exam.small_models();
    std::ranges::move(wide_models(exam.session), std::back_inserter(models));
    models.push_back({"far modes", far_modes(exam.session)});
    for (const auto& [name, rbm] : models) {
        const Target target{rbm, exact_rows(rbm, 300, 1)};
        if (!exam.make<Inference>()->suits(target)) {
            exam.skip(text("log Z and particles, ", name), "the method does not suit this model");
            continue;
        }
        exam.run(text("log Z and particles, ", name), [&] { return check_particles(exam, target); });
        exam.run(text("the same seed, ", name), [&] {
            const Particles first = particles_from(exam, target, 10);
            const Particles second = particles_from(exam, target, 10);
            expect(first.log_z.value == second.log_z.value && first.log_weights == second.log_weights,
                   "two runs differ; take all randomness from the Random that is passed in");
            return "the same log Z and weights";
        });
    }
}

} // namespace harmonium::check
