#pragma once

#include <cmath>
#include <harmonium/compute/random.hpp>
#include <harmonium/machine/rows.hpp>
#include <span>
#include <string>

namespace harmonium {

/// A log Z, and how far to trust it.
struct Estimate {
    double value = NAN;
    /// Its standard error; 0 if it is exact.
    double error = 0;
    /// Such as "exact".
    std::string method{};
    /// Why it has not settled; empty if it has.
    std::string doubt{};
    /// How far above `value` log Z may lie if it has not. Annealing errs on the low side.
    double shortfall = 0;
    /// The shape of the weights' upper tail. Above 0.7 their mean is not to be trusted.
    double pareto_k = NAN;

    bool settled() const { return doubt.empty(); }
    /// The doubt, with the bracket and a cure.
    std::string warning() const;
    double lowest() const { return value - 3 * error; }
    double highest() const { return value + std::max(3 * error, shortfall); }
};

/// States of all of a machine's visible units that stand for its distribution by their weights.
struct Particles {
    Rows states{};
    /// One for each state, up to a constant.
    std::vector<double> log_weights{};
    Estimate log_z{};
};

/// (Σ w)² / Σ w²: how many independent samples weighted ones are worth.
double effective_count(std::span<const double> log_weights);

/// The share of the weight that each of `count` labels has. Without log-weights, all states count alike.
std::vector<double> shares_of(std::span<const int> labels, int count, std::span<const double> log_weights = {});

enum class Resampling : std::uint8_t {
    /// From evenly spaced points on the weights' running sum, which keeps each share as nearly as it can.
    systematic,
    independent
};

/// `count` indices in random order, each with a chance in proportion to its weight.
std::vector<int> resample(std::span<const double> log_weights, int count, Random& random,
                          Resampling how = Resampling::systematic);

/// The shape k of a generalised Pareto distribution that is fitted to the largest weights (Zhang, Stephens 2009). It is
/// NaN for under 25 weights, or if those are all alike.
double pareto_k(std::span<const double> log_weights);

} // namespace harmonium
