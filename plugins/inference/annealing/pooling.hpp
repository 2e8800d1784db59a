#pragma once

#include <span>
#include <vector>

namespace harmonium::annealing {

/// The end of one annealed chain. The chains from one base are a leg.
struct Chain {
    int leg;
    int region;
    /// Its exponential is an unbiased estimate of Z.
    double log_weight;
};

/// Every leg estimates the mass of every region, from its chains that end there. This averages the legs, region by
/// region, by how many of their chains do and how little those scatter. Each quarter of the chains takes these shares
/// from the other three, so the estimate of Z stays unbiased.
struct Pooled {
    static constexpr int folds = 4;

    /// Each leg has a multiple of `folds` chains, and at least twice that many, or none.
    Pooled(std::span<const Chain> chains, int bases);

    /// Their exponentials sum to the estimate of Z.
    std::vector<double> log_weights;
    double log_z;
    double error;

    struct Region {
        double log_mass;
        /// The variance of the log-weights, in the legs that count there.
        double scatter;
        /// How much each leg counts there. They sum to 1, or to 0 if no chain has come.
        std::vector<double> shares;
    };
    std::vector<Region> regions;
};

} // namespace harmonium::annealing
