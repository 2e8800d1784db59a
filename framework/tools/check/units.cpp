#include "tools/check/exam.hpp"
#include "tools/check/unit_probe.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/estimator.hpp>
#include <numeric>

namespace harmonium::check {
namespace {

using Floats = UnitProbe::Floats;

constexpr std::array levels{-7.0F, -2.5F, -0.9F, -0.3F, 0.4F, 1.7F, 6.0F};

/// The mean of a count may be exp(input), which float32 cannot hold for long.
float largest_input(const Unit& unit) { return unit.support().whole ? 20 : 1e9F; }

/// One row of inputs: `level` for the first unit, and other multiples of it for the rest of a block.
Floats inputs_at(const UnitProbe& probe, float level) {
    Floats inputs(probe.block());
    for (int k = 0; k < probe.block(); ++k) {
        inputs[k] = level * std::cos(static_cast<float>(k));
    }
    return inputs;
}

/// p(x | I) ∝ exp(f(x) + β t(x) I) over the probe's states, from f and t alone.
struct Density {
    Floats statistics;
    std::vector<double> masses;
    double log_partition;

    Density(const UnitProbe& probe, const Floats& inputs)
        : statistics(probe.statistic(probe.states())), masses(probe.log_weight(probe.states())) {
        for (std::size_t state = 0; state < masses.size(); ++state) {
            masses[state] +=
                std::log(probe.extent_of(static_cast<int>(state))) +
                probe.beta * std::inner_product(inputs.begin(), inputs.end(), &statistics[state * inputs.size()], 0.0);
        }
        log_partition = log_sum_exp(masses);
        for (double& mass : masses) {
            mass = std::exp(mass - log_partition);
        }
    }

    /// Of unit k's column of `values`: the mean for order 1, and otherwise the central moment.
    double moment(const Floats& values, int k, int order) const {
        const double center = order == 1 ? 0 : moment(values, k, 1);
        const std::size_t block = values.size() / masses.size();
        double sum = 0;
        for (std::size_t state = 0; state < masses.size(); ++state) {
            sum += masses[state] * std::pow(values[state * block + k] - center, order);
        }
        return sum;
    }
};

/// Visits each test input at β = 1, on the way, and at the base. `where` names the case.
void for_each_case(UnitProbe& probe, const std::function<void(const Floats& inputs, const std::string& where)>& visit) {
    for (const float beta : {1.0F, 0.4F, 0.0F}) {
        probe.beta = beta;
        for (const float level : std::span(levels).first(beta == 0 ? 1 : levels.size())) {
            visit(inputs_at(probe, level), text("at input ", level, " and β = ", beta));
        }
    }
}

std::string check_log_partition(const Unit& /*unit*/, UnitProbe& probe) {
    Agreement agreement(2e-4);
    for_each_case(probe, [&](const Floats& inputs, const std::string& where) {
        agreement.compare(probe.log_partition(inputs)[0], Density(probe, inputs).log_partition, "A ", where);
    });
    return agreement.summary() + " against a numerical sum";
}

std::string check_moments(const Unit& unit, UnitProbe& probe) {
    constexpr std::array names{"the mean", "the variance", "the third cumulant"};
    Agreement agreement(2e-4);
    for (const float usual : levels) {
        // The third moment of large counts would magnify the rounding of f in the numerical sum.
        const float level = unit.support().whole ? std::min(usual, 2.5F) : usual;
        const Floats inputs = inputs_at(probe, level);
        const Density density(probe, inputs);
        for (int order = 1; order <= 3; ++order) {
            const Floats claimed = probe.cumulant(order, inputs);
            for (int k = 0; k < probe.block(); ++k) {
                agreement.compare(claimed[k], density.moment(density.statistics, k, order), names[order - 1],
                                  " of t(x) at input ", level);
            }
        }
    }
    return agreement.summary() + " against a numerical sum";
}

/// Kolmogorov's test: chance takes √n times the largest gap between the distribution functions past 2.7
/// once in a million times.
std::string check_samples(const Unit& unit, UnitProbe& probe, int effort) {
    const int count = (1 << 16) * effort;
    double largest = 0;
    for_each_case(probe, [&](const Floats& inputs, const std::string& where) {
        std::vector<double> surplus = Density(probe, inputs).masses;
        const Floats samples = probe.sample(inputs, count);
        for (std::size_t first = 0; first < samples.size(); first += probe.block()) {
            const int state = probe.state_of(&samples[first]);
            if (state < 0) {
                throw RunError("a sample ", where, " is ", samples[first], ", but the units take ",
                               block_variable_of(unit) != nullptr ? "only the statistics of some value"
                                                                  : unit.support().description());
            }
            surplus[state] -= 1.0 / count;
        }
        std::partial_sum(surplus.begin(), surplus.end(), surplus.begin());
        const double gap = std::max(std::ranges::max(surplus), -std::ranges::min(surplus));
        expect(gap * std::sqrt(count) < 2.7, "the samples ", where,
               " do not follow exp(f(x) + t(x) I): the distribution functions differ by ", rounded(gap));
        largest = std::max(largest, gap);
    });
    return "the distribution functions differ by at most " + rounded(largest);
}

/// Along a fine grid, each of A, A' and A'' must grow by the integral of the next. A jump at a cut-off does not.
std::string check_derivatives(const Unit& unit, UnitProbe& probe) {
    constexpr std::array names{"the log-partition", "the mean", "the variance"};
    constexpr int reach = 100;
    constexpr int steps = 64;
    const std::size_t block = probe.block();
    const int top = static_cast<int>(std::min<float>(reach, largest_input(unit)));
    Floats inputs(((reach + top) * steps + 1) * block);
    for (std::size_t row = 0; row * block < inputs.size(); ++row) {
        inputs[row * block] = static_cast<float>(row) / steps - reach;
    }
    Agreement agreement(5e-5);
    std::vector<double> values = probe.log_partition(inputs);
    for (int order = 1; order <= 3; ++order) {
        const Floats derivatives = probe.cumulant(order, inputs);
        for (std::size_t row = 1; row < values.size(); ++row) {
            const double growth =
                (static_cast<double>(derivatives[(row - 1) * block]) + derivatives[row * block]) / (2 * steps);
            agreement.compare(values[row], values[row - 1] + growth, "by its derivative and its last value, ",
                              names[order - 1], " at input ", inputs[row * block]);
        }
        for (std::size_t row = 0; row < values.size(); ++row) {
            values[row] = derivatives[row * block];
        }
    }
    return text(agreement.summary(), " for inputs from ", -reach, " to ", top);
}

std::string check_gradients(const Unit& unit, UnitProbe& probe) {
    constexpr float step = 1.0F / 128;
    const std::vector<UnitParameter> parameters = unit.parameters();
    const Floats middle = probe.parameters;
    Agreement agreement(3e-3);
    for (int index = 0; index < std::ssize(parameters); ++index) {
        const auto difference = [&](const auto& function) {
            float& parameter = probe.parameters[index * probe.block()];
            parameter += step;
            const double above = function();
            parameter -= 2 * step;
            const double below = function();
            probe.parameters = middle;
            return (above - below) / (2 * step);
        };
        for (const float level : levels) {
            const Floats inputs = inputs_at(probe, level);
            Floats state = probe.sample(inputs, 128);
            state.resize(probe.block());
            const double of_partition = difference([&] { return probe.log_partition(inputs)[0]; });
            const double of_weight = difference([&] {
                return std::inner_product(inputs.begin(), inputs.end(), probe.statistic(state).begin(),
                                          probe.log_weight(state)[0]);
            });
            const std::string where = text(" by ", parameters[index].name, " at input ", level);
            agreement.compare(
                (unit.bias_only() ? probe.cumulant(1, inputs) : probe.log_partition_derivative(index, inputs))[0],
                of_partition, "the derivative of A", where);
            agreement.compare((unit.bias_only() ? state : probe.log_weight_derivative(index, state, inputs))[0],
                              of_weight, "the derivative of f(x) + t(x) I", where);
            agreement.compare(probe.statistic(state)[0], state[0] / std::pow(probe.scale()[0], 2),
                              "t(x), which must be x over the square of the scale,");
        }
    }
    return agreement.summary() + " against finite differences";
}

/// f at β is β f + (1 - β) f_base, up to a constant that vanishes at the base.
std::string check_tempering(const Unit& /*unit*/, UnitProbe& probe) {
    const Floats states = probe.sample(inputs_at(probe, 0), 128);
    const std::vector<double> cold = probe.log_weight(states);
    std::swap(probe.parameters, probe.base);
    const std::vector<double> hot = probe.log_weight(states);
    std::swap(probe.parameters, probe.base);
    Agreement agreement(1e-4);
    for (const float beta : {0.0F, 0.4F, 0.9F}) {
        probe.beta = beta;
        const std::vector<double> mixed = probe.log_weight(states);
        const auto expected = [&](std::size_t state) { return beta * cold[state] + (1 - beta) * hot[state]; };
        const double constant = beta == 0 ? 0 : mixed[0] - expected(0);
        for (std::size_t state = 0; state < mixed.size(); ++state) {
            agreement.compare(mixed[state] - constant, expected(state), "f(x) at β = ", beta);
        }
    }
    return agreement.summary() + " against the mix of the two energies";
}

std::string check_matching(const Unit& unit, UnitProbe& probe) {
    const Floats zeros(probe.block());
    const Density target(probe, inputs_at(probe, 0.8F));
    Moments moments(probe.block());
    moments.count = 1'000'000'000;
    for (int k = 0; k < probe.block(); ++k) {
        moments.mean[k] = target.moment(probe.states(), k, 1);
        moments.variance[k] = target.moment(probe.states(), k, 2);
        moments.minimum[k] = std::ranges::min(probe.states());
        moments.maximum[k] = std::ranges::max(probe.states());
    }
    unit.match(moments, view_of(probe.parameters, static_cast<int>(unit.parameters().size()), probe.block()));
    const Density matched(probe, zeros);
    Agreement agreement(1e-2);
    for (int k = 0; k < probe.block(); ++k) {
        agreement.compare(matched.moment(probe.states(), k, 1), moments.mean[k], "the mean after `match`");
        agreement.compare(matched.moment(probe.states(), k, 2), moments.variance[k], "the variance after `match`");
    }
    return agreement.summary() + " in the mean and variance";
}

void expect_finite_at(const UnitProbe& probe, float level) {
    const Floats inputs = inputs_at(probe, level);
    const std::string where = text(" at input ", level, " and β = ", probe.beta);
    expect(std::isfinite(probe.log_partition(inputs)[0]), "A is not finite", where);
    for (int order = 1; order <= 3; ++order) {
        for (const float value : probe.cumulant(order, inputs)) {
            expect(std::isfinite(value), "derivative ", order, " of A is not finite", where);
            expect(order != 2 || value > -1e-6F, "the variance is negative", where);
        }
    }
    const Floats samples = probe.sample(inputs, 128);
    for (std::size_t first = 0; first < samples.size(); first += probe.block()) {
        expect(probe.state_of(&samples[first]) >= 0, "a sample is off the support", where);
    }
    expect(std::isfinite(mean_of(probe.log_weight(samples))), "f of a sample is not finite", where);
}

/// With no bias, so that the input itself meets each cut-off; and with the base's scales at their floors.
std::string check_extremes(const Unit& unit, UnitProbe& probe) {
    const std::vector<UnitParameter> parameters = unit.parameters();
    std::fill_n(probe.parameters.begin(), probe.block(), 0.0F);
    for (std::size_t index = 0; index < probe.base.size(); ++index) {
        const float floor = parameters[index / probe.block()].floor;
        probe.base[index] = floor > 0 ? floor : probe.base[index];
    }
    for (const float beta : {1.0F, 0.999F, 0.5F, 0.0F}) {
        probe.beta = beta;
        for (const float size : {0.0F, 1e-30F, 1e-6F, 20.0F, 87.5F, 89.0F, 1e3F, 1e6F, 1e9F}) {
            expect_finite_at(probe, std::min(size, largest_input(unit)));
            expect_finite_at(probe, -size);
        }
    }
    return text("finite for inputs from -1e9 to ", unit.support().whole ? text(largest_input(unit)) : "1e9");
}

} // namespace

void examine_unit(Exam& exam) {
    const auto unit = exam.make<Unit>();
    const auto run = [&](const char* name, const auto& check) {
        exam.run(name, [&] {
            UnitProbe probe(exam.session.backend(), *unit, exam.seed);
            return check(*unit, probe);
        });
    };
    run("log-partition", check_log_partition);
    run("moments", check_moments);
    run("derivatives", check_derivatives);
    run("samples", [&](const Unit& own, UnitProbe& probe) { return check_samples(own, probe, exam.effort); });
    run("gradients", check_gradients);
    run("tempering", check_tempering);
    run("matching", check_matching);
    run("extremes", check_extremes);
}

} // namespace harmonium::check
