#pragma once

#include <span>
#include <vector>

namespace harmonium {

/// The end of one annealed chain. The chains from one base are a leg.
struct ChainEnd {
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
    Pooled(std::span<const ChainEnd> chains, int bases);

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
    /// Each leg's share of the weight.
    std::vector<double> leg_shares;

    /// The logarithm of the share of Z that a region may yet turn out to have.
    double log_promise(int region) const;
    /// Whether the log-weights in a region that has this promise scatter by more than about √slack. A light region
    /// counts for less in the error, and one that cannot reach 1% for nothing.
    bool scatters(int region, double log_promise, double slack) const;
    /// Whether a leg is worth its work for the sake of a region.
    bool serves(int leg, int region) const;
    /// The legs that serve a region that may matter.
    std::vector<int> useful_legs() const;
    /// About `count` further chains, for each leg by its share of the weight.
    std::vector<int> share_out(double count) const;
};

} // namespace harmonium
