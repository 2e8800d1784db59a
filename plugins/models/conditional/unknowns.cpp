#include "unknowns.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/particles.hpp>

namespace harmonium::conditional {
namespace {

struct Particle {
    std::vector<double> scores;
    double log_probability = 0;
};

std::vector<float> normals(std::size_t count, Random& random) {
    std::vector<float> values(count);
    random.fill_normal(view_of(values));
    return values;
}

/// A Latin hypercube: each score takes evenly spaced quantiles, in an order of its own.
std::vector<Particle> spread_evenly(int particles, int scores, Random& random) {
    constexpr int stride = 64;
    std::vector<float> ladder = normals(static_cast<std::size_t>(particles) * stride, random);
    std::ranges::sort(ladder);
    std::vector<Particle> all(particles);
    for (const int offset : random.integers(scores, stride)) {
        auto particle = all.begin();
        for (const int rung : random.permutation(particles)) {
            (particle++)->scores.push_back(ladder[rung * stride + offset]);
        }
    }
    return all;
}

std::vector<double> log_weights_of(const std::vector<Particle>& all, double step) {
    std::vector<double> weights(all.size());
    std::ranges::transform(all, weights.begin(), [step](const Particle& one) { return step * one.log_probability; });
    return weights;
}

/// Metropolis steps of Crank and Nicolson's kind, which keep the prior. It gives the share that was accepted.
double move(std::vector<Particle>& all, const std::function<void(Particle&)>& weigh, double beta, double reach,
            Random& random) {
    std::vector<float> lots(all.size());
    random.fill_uniform(view_of(lots));
    double accepted = 0;
    for (std::size_t index = 0; index < all.size(); ++index) {
        Particle next = all[index];
        std::ranges::transform(
            next.scores, normals(next.scores.size(), random), next.scores.begin(),
            [reach](double score, double noise) { return std::sqrt(1 - reach * reach) * score + reach * noise; });
        weigh(next);
        if (std::log(lots[index]) < beta * (next.log_probability - all[index].log_probability)) {
            all[index] = std::move(next);
            ++accepted;
        }
    }
    return accepted / static_cast<double>(all.size());
}

} // namespace

Marginal sum_out(const Unknowns& unknowns, const std::function<double(const std::vector<float>&)>& log_probability,
                 int particles, Random random) {
    if (unknowns.count == 0) {
        const std::vector<float> features = unknowns.features({});
        return {log_probability(features), {{features, 1}}};
    }
    constexpr int most_levels = 200;
    constexpr int moves = 3;
    const auto weigh = [&](Particle& one) { one.log_probability = log_probability(unknowns.features(one.scores)); };
    std::vector<Particle> all = spread_evenly(particles, unknowns.count, random);
    std::ranges::for_each(all, weigh);
    Marginal marginal;
    double left = 1;
    double reach = 0.5;
    for (int level = 1; left > 0; ++level) {
        double step = left;
        while (level < most_levels && effective_count(log_weights_of(all, step)) < particles / 5.0) {
            step *= 0.7;
        }
        const std::vector<double> weights = log_weights_of(all, step);
        const double total = log_sum_exp(weights);
        marginal.log_probability += total - std::log(particles);
        left -= step;
        if (left <= 0) {
            for (int index = 0; index < particles; ++index) {
                marginal.shares[unknowns.features(all[index].scores)] += std::exp(weights[index] - total);
            }
            break;
        }
        const std::vector<Particle> parents = all;
        std::ranges::transform(resample(weights, particles, random), all.begin(),
                               [&](int parent) { return parents[parent]; });
        for (int turn = 0; turn < moves; ++turn) {
            reach = std::min(1.0, reach * std::exp(2 * (move(all, weigh, 1 - left, reach, random) - 0.35)));
        }
    }
    return marginal;
}

} // namespace harmonium::conditional
