#pragma once

#include <span>
#include <vector>

namespace harmonium {

/// The end of one annealed chain. The chains from one base are a leg.
struct ChainEnd {
    int leg;
    /// Its exponential estimates the leg's part of Z. The parts of all legs add up to Z.
    double log_weight;
};

/// What the legs' chains say together.
struct Pooled {
    Pooled(std::span<const ChainEnd> chains, int bases);

    /// Their exponentials sum to the estimate of Z.
    std::vector<double> log_weights;
    double log_z;
    double error;

    struct Leg {
        int chains = 0;
        /// Of Z.
        double log_share;
        double median = 0;
        /// The variance of the log-weights, as their upper half shows it. Chains that fall behind do no harm.
        double scatter = 0;

        /// The logarithm of the share that it may yet turn out to have.
        double log_promise() const;
    };
    std::vector<Leg> legs;

    /// Whether the log-weights scatter by more than about √slack, or by twice that in a leg that may reach 1% of Z.
    bool scatters(double slack) const;
    /// Each base's share in the mixtures of a further run: more where it has brought weight, and less where that
    /// scatters. It is 0 for one that cannot matter.
    std::vector<double> next_shares() const;
    /// About `count` further chains, for each leg by what it adds to the error.
    std::vector<int> share_out(double count) const;
};

} // namespace harmonium
