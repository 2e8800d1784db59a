#include "network.hpp"

#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/inference/path.hpp>

namespace harmonium::bm {
namespace {

/// The log-odds of the high value under which a unit's mean is the base's.
HM_FN float base_odds(const Energy& energy, ConstMatrix base, int unit) {
    const float share = (base[unit] - energy.low) / energy.span;
    return math::log(share / (1 - share));
}

struct Mirror {
    Matrix out;
    ConstMatrix upper;
    HM_FN void operator()(int i, int j) const {
        out(i, j) = math::select(i == j, 0, math::select(i < j, upper(i, j), upper(j, i)));
    }
};

struct KeepUpper {
    Matrix values;
    HM_FN void operator()(int i, int j) const { values(i, j) = math::select(i < j, values(i, j), 0); }
};

/// a_i + (J d)_i of one unit, in every chain.
struct Field {
    Matrix out;
    ConstMatrix bias;
    ConstMatrix couplings;
    ConstMatrix states;
    int unit;
    HM_FN float start(int /*row*/, int /*chain*/) const { return bias[unit]; }
    HM_FN float step(float sum, int /*row*/, int chain, int other) const {
        return sum + couplings(unit, other) * states(other, chain);
    }
    HM_FN void finish(float sum, int /*row*/, int chain) const { out[chain] = sum; }
};

struct DrawUnit {
    static constexpr Draws draws{.uniforms = 1};
    Energy energy;
    ConstMatrix base;
    Matrix states;
    ConstMatrix fields;
    int unit;
    float beta;
    HM_FN void operator()(int /*row*/, int chain, Noise noise) const {
        const float log_odds = beta * energy.span * fields[chain] + (1 - beta) * base_odds(energy, base, unit);
        states(unit, chain) =
            energy.low - energy.offsets[unit] + math::select(noise.uniform() < math::sigmoid(log_odds), energy.span, 0);
    }
};

struct AverageUnit {
    Energy energy;
    Matrix states;
    ConstMatrix fields;
    int unit;
    HM_FN void operator()(int /*row*/, int chain) const {
        states(unit, chain) =
            energy.low - energy.offsets[unit] + energy.span * math::sigmoid(energy.span * fields[chain]);
    }
};

struct LoadRows {
    Matrix states;
    ConstMatrix rows;
    ConstMatrix offsets;
    HM_FN void operator()(int unit, int row) const { states(unit, row) = rows(row, unit) - offsets[unit]; }
};

struct AddMeans {
    static constexpr bool is_sum = true;
    Matrix out;
    ConstMatrix states;
    float factor;
    HM_FN static float start(int /*row*/, int /*unit*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int unit, int chain) const { return sum + states(unit, chain); }
    HM_FN void finish(float sum, int /*row*/, int unit) const {
        out[unit] += factor * sum / static_cast<float>(states.cols);
    }
};

/// The derivative of the tempered -E by β. `pulls` is J d.
struct AddLogWeight {
    View<double> log_weights;
    Energy energy;
    ConstMatrix base;
    ConstMatrix states;
    ConstMatrix pulls;
    double rise;
    HM_FN static double start(int /*row*/, int /*chain*/) { return 0; }
    HM_FN double step(double sum, int /*row*/, int chain, int unit) const {
        return sum + states(unit, chain) *
                         (energy.bias[unit] - base_odds(energy, base, unit) / energy.span + pulls(unit, chain) / 2);
    }
    HM_FN void finish(double sum, int /*row*/, int chain) const { log_weights[chain] += rise * sum; }
};

} // namespace

Network::Network(Host& host, const Energy& energy, ConstMatrix base)
    : host_(host), backend_(host.backend()), energy_(energy), base_(base),
      symmetric_(backend_, energy.bias.cols, energy.bias.cols), fields_(backend_) {}

void Network::follow() { for_each(backend_, extent_of(energy_.couplings), Mirror{symmetric_, energy_.couplings}); }

void Network::sweep(Matrix states, Random& random, float beta) {
    fields_.resize(states.cols);
    for (int unit = 0; unit < states.rows; ++unit) {
        fold(backend_, {1, states.cols, beta > 0 ? states.rows : 0},
             Field{fields_, energy_.bias, symmetric_, states, unit});
        for_each(backend_, {1, states.cols}, random, DrawUnit{energy_, base_, states, fields_, unit, beta});
    }
}

void Network::infer(ConstMatrix rows, Matrix states, int steps) {
    fields_.resize(states.cols);
    fill(backend_, states, 0);
    for_each(backend_, {rows.cols, rows.rows}, LoadRows{states, rows, energy_.offsets});
    for (int step = 0; step < steps; ++step) {
        for (int unit = rows.cols; unit < states.rows; ++unit) {
            fold(backend_, {1, states.cols, states.rows}, Field{fields_, energy_.bias, symmetric_, states, unit});
            for_each(backend_, {1, states.cols}, AverageUnit{energy_, states, fields_, unit});
        }
    }
}

void Network::gradient(ConstMatrix data, ConstMatrix chains, Matrix bias, Matrix couplings) {
    const auto mean_square = [](ConstMatrix states, float sign) {
        return Product{
            .left = states, .right = states, .transpose_right = true, .scale = sign / static_cast<float>(states.cols)};
    };
    backend_.multiply(couplings, std::array{mean_square(data, 1), mean_square(chains, -1)}, false);
    for_each(backend_, extent_of(couplings), KeepUpper{couplings});
    fill(backend_, bias, 0);
    fold(backend_, {1, bias.cols, data.cols}, AddMeans{bias, data, 1});
    fold(backend_, {1, bias.cols, chains.cols}, AddMeans{bias, chains, -1});
}

std::vector<double> Network::anneal(Matrix states, int steps, Random& random) {
    Array<float> pulls(backend_, states.rows, states.cols);
    Array<double> sums(backend_, states.cols);
    // The base's -E is its log-odds over the span, times d.
    double base_log_z = 0;
    const std::vector<float> offsets = download(backend_, energy_.offsets);
    auto offset = offsets.begin();
    for (const float mean : download(backend_, base_)) {
        const double share = (mean - energy_.low) / energy_.span;
        base_log_z += std::log(share / (1 - share)) * (energy_.low - *offset++) / energy_.span - std::log1p(-share);
    }
    fill(backend_, sums, base_log_z);
    const Path path{.steps = steps, .progress = [&](int done) { host_.progress("annealing", done, steps); }};
    path.follow([&](float from, float to) {
        sweep(states, random, from);
        multiply(backend_, pulls, {.left = symmetric_, .right = states});
        fold(backend_, {1, states.cols, states.rows},
             AddLogWeight{sums, energy_, base_, states, pulls, double{to} - from});
    });
    return sums.to_host();
}

} // namespace harmonium::bm
