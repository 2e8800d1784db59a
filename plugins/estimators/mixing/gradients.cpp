#include "gradients.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/target.hpp>
#include <numeric>

namespace harmonium::mixing {
namespace {

double squared_length(const std::vector<double>& vector) {
    return std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0);
}

/// Every other particle, with its weight.
Batch half_of(const Rbm& rbm, const Particles& particles, int first) {
    std::vector<int> picks;
    std::vector<double> log_weights;
    for (int index = std::min(first, particles.states.count() - 1); index < particles.states.count(); index += 2) {
        picks.push_back(index);
        log_weights.push_back(particles.log_weights[index]);
    }
    Batch half = batch_of(rbm, particles.states.select(picks));
    std::vector<float> weights(picks.size());
    std::ranges::transform(log_weights, weights.begin(), [&, total = log_sum_exp(log_weights)](double log_weight) {
        return static_cast<float>(half.rows() * std::exp(log_weight - total));
    });
    half.weights.assign(weights);
    return half;
}

} // namespace

GradientErrors::GradientErrors(const Rbm& rbm, const Particles& particles, int chains, Random& random)
    : rbm_(rbm), sums_(rbm.backend()), gradient_(rbm) {
    // A Gibbs chain that starts at a particle stays one, which leaves few of them only the noise in the modes' shares.
    const int sweeps = std::clamp(20'000 / particles.states.count(), 1, 200);
    for (const int side : {0, 1}) {
        Batch half = half_of(rbm, particles, side);
        for (int sweep = 0; sweep < sweeps; ++sweep) {
            rbm.sweep(half, random);
            truths_[side].add(negative_phase(half));
        }
    }
    constexpr int batches = 100;
    Mean mean;
    for (int done = 0; done < batches; ++done) {
        Batch drawn = batch_of(
            rbm, particles.states.select(resample(particles.log_weights, chains, random, Resampling::independent)));
        const Vector phase = negative_phase(drawn);
        mean.add(phase);
        independent_variance_ += squared_length(phase) / (batches - 1);
    }
    independent_variance_ -= squared_length(mean.sum) / batches / (batches - 1);
}

void GradientErrors::Mean::add(const Vector& vector) {
    sum.resize(vector.size());
    std::ranges::transform(sum, vector, sum.begin(), std::plus());
    ++count;
}

GradientErrors::Vector GradientErrors::negative_phase(Batch& samples) {
    rbm_.update_means(samples);
    sums_.sum(gradient_, {{{rbm_, samples}, 1 / static_cast<float>(samples.rows())}});
    Vector all;
    const auto append = [&](ConstMatrix part) {
        const std::vector<float> values = download(rbm_.backend(), part);
        all.insert(all.end(), values.begin(), values.end());
    };
    for (const WeightBlock& block : rbm_.weight_blocks()) {
        append(block.part(gradient_.weights.view()));
    }
    append(gradient_.visible);
    append(gradient_.hidden);
    return all;
}

void GradientErrors::add(Batch& samples, bool is_later) {
    const Vector phase = negative_phase(samples);
    phases_[is_later ? 1 : 0].add(phase);
    squares_ += squared_length(phase);
}

// The two halves' misses have independent noise, so their product is the squared bias without it.
Result GradientErrors::result() const {
    const int count = phases_[0].count + phases_[1].count;
    double product = 0;
    double noise = 0;
    double mean_squares = 0;
    for (std::size_t entry = 0; entry < phases_[0].sum.size(); ++entry) {
        const double earlier = phases_[0][entry] - truths_[0][entry];
        const double later = phases_[1][entry] - truths_[1][entry];
        product += earlier * later;
        noise += math::square((earlier - later) / 2);
        mean_squares += math::square((phases_[0].sum[entry] + phases_[1].sum[entry]) / count);
    }
    return {.numbers = {{"gradient_bias", std::sqrt(std::max(product, 0.0))},
                        {"gradient_bias_floor", std::sqrt(noise)},
                        {"gradient_variance", std::max(squares_ / count - mean_squares, 0.0)},
                        {"gradient_variance_floor", std::max(independent_variance_, 0.0)}}};
}

} // namespace harmonium::mixing
