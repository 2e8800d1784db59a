#include "potts_chains.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/path.hpp>

namespace harmonium::bm {
namespace {

/// h + J s of a variable's units, in every chain.
struct BlockFields {
    Matrix out;
    ConstMatrix fields;
    ConstMatrix couplings;
    View<const int> on;
    int first;
    HM_FN float start(int /*chain*/, int k) const { return fields[first + k]; }
    HM_FN float step(float sum, int chain, int k, int other) const {
        return sum + couplings(on(other, chain), first + k);
    }
    HM_FN void finish(float sum, int chain, int k) const { out(chain, k) = sum; }
};

struct DrawVariable {
    static constexpr Draws draws{.uniforms = 1};
    View<int> on;
    View<double> excess;
    ConstMatrix fields;
    ConstMatrix base;
    Variable variable;
    int off;
    float beta;

    HM_FN float gain(int chain, int unit) const {
        return unit == off ? 0 : fields(chain, unit - variable.first) - base[unit];
    }
    HM_FN float log_weight(int chain, int unit) const { return base[unit] + beta * gain(chain, unit); }

    HM_FN void operator()(int /*row*/, int chain, Noise noise) const {
        const int end = variable.first + variable.size;
        float peak = variable.is_bit ? 0 : -math::infinity;
        for (int unit = variable.first; unit < end; ++unit) {
            peak = math::max(peak, log_weight(chain, unit));
        }
        float left = variable.is_bit ? math::exp(-peak) : 0;
        for (int unit = variable.first; unit < end; ++unit) {
            left += math::exp(log_weight(chain, unit) - peak);
        }
        left *= noise.uniform();
        int chosen = variable.is_bit ? off : end - 1;
        for (int unit = variable.first; unit < end && left >= 0; ++unit) {
            left -= math::exp(log_weight(chain, unit) - peak);
            chosen = left < 0 ? unit : chosen;
        }
        excess[chain] += gain(chain, chosen) - gain(chain, on[chain]);
        on[chain] = chosen;
    }
};

struct AddExcess {
    View<double> log_weights;
    View<const double> excess;
    double rise;
    HM_FN void operator()(int /*row*/, int chain) const { log_weights[chain] += rise * excess[chain]; }
};

struct TurnOn {
    Matrix states;
    View<const int> on;
    HM_FN void operator()(int variable, int chain) const {
        if (const int unit = on(variable, chain); unit < states.cols) {
            states(chain, unit) = 1;
        }
    }
};

} // namespace

std::vector<Variable> variables_of(const Layer& layer) {
    std::vector<Variable> variables;
    for (const Group& group : layer.groups()) {
        const int size = group.size / group.columns();
        for (int first = group.first; first < group.first + group.size; first += size) {
            variables.push_back({first, size, !group.indexed});
        }
    }
    return variables;
}

// With all units off, the excess is 0, and the first sweep adds that of each variable in turn.
PottsChains::PottsChains(Backend& backend, const Layer& layer, const Pairs& pairs, std::vector<float> means, int count,
                         Random& random)
    : backend_(backend), pairs_(pairs), variables_(variables_of(layer)),
      on_(backend, static_cast<int>(variables_.size()), count), base_(backend), excess_(backend, count),
      fields_(backend), states_(backend) {
    std::vector<float> base = std::move(means);
    for (const auto& [first, size, is_bit] : variables_) {
        double total = is_bit ? 1 : 0;
        for (float& bias : std::span(base).subspan(first, size)) {
            bias = std::log(is_bit ? bias / (1 - bias) : bias);
            total += std::exp(double{bias});
        }
        base_log_z_ += std::log(total);
    }
    base_.assign(base);
    fill(backend, on_, pairs.units());
    fill(backend, excess_, 0);
    sweep(random, 0);
}

void PottsChains::sweep(Random& random, float beta) {
    int index = 0;
    for (const Variable& variable : variables_) {
        // Whole vectors are quicker than a few more numbers.
        fields_.resize(on_.cols(),
                       variable.size == 1 ? 1 : (variable.size + Pairs::margin - 1) / Pairs::margin * Pairs::margin);
        fold(backend_, {fields_.rows(), fields_.cols(), on_.rows()},
             BlockFields{fields_, pairs_.fields(), pairs_.couplings(), on_, variable.first});
        for_each(backend_, {1, on_.cols(), 4 * variable.size}, random,
                 DrawVariable{on_.view().row(index++), excess_, fields_, base_, variable, pairs_.units(), beta});
    }
}

std::vector<double> PottsChains::anneal(Host& host, int steps, Random& random) {
    Array<double> sums(backend_, on_.cols());
    fill(backend_, sums, base_log_z_);
    const Path path{.steps = steps, .progress = [&](int done) { host.progress("annealing", done, steps); }};
    path.follow([&](float from, float to) {
        for_each(backend_, {1, on_.cols()}, AddExcess{sums, excess_, double{to} - from});
        sweep(random, to);
    });
    return sums.to_host();
}

void PottsChains::assign(const Rows& states) {
    std::vector<int> units(on_.view().size());
    const View<int> on = view_of(units, on_.rows(), on_.cols());
    states.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            for (int variable = 0; variable < on.rows; ++variable) {
                const std::span own(&block(row, variables_[variable].first), variables_[variable].size);
                const auto found = std::ranges::find(own, 1);
                on(variable, first + row) =
                    found != own.end() ? static_cast<int>(&*found - block.row(row).data) : pairs_.units();
            }
        }
    });
    on_.assign(on);
}

ConstMatrix PottsChains::states() {
    states_.resize(on_.cols(), pairs_.units());
    fill(backend_, states_, 0);
    for_each(backend_, extent_of(on_.view()), TurnOn{states_, on_});
    return states_;
}

void PottsChains::state(State& state) {
    state.field("chains", on_);
    std::size_t entry = 0;
    for (const int unit : on_.to_host()) {
        const auto& [first, size, is_bit] = variables_[entry++ / on_.cols()];
        if ((unit < first || unit >= first + size) && (!is_bit || unit != pairs_.units())) {
            throw InputError("the entry chains holds a state that its variable lacks, so the file is damaged");
        }
    }
}

} // namespace harmonium::bm
