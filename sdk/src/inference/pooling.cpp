#include <algorithm>
#include <cmath>
#include <harmonium/compute/math.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/pooling.hpp>

namespace harmonium {
namespace {

using Numbers = std::vector<double>;

double squared_deviations(const Numbers& values) {
    const double mean = values.empty() ? 0 : mean_of(values);
    double sum = 0;
    for (const double value : values) {
        sum += math::square(value - mean);
    }
    return sum;
}

/// Some of the chains, by leg and region.
class Tally {
  public:
    /// Without those whose fold is `left_out`.
    Tally(std::span<const ChainEnd> chains, const std::vector<int>& folds, int bases, int left_out)
        : cells_(bases, std::vector<Numbers>(bases)), sizes_(bases), variances_(bases) {
        for (std::size_t index = 0; index < chains.size(); ++index) {
            const ChainEnd& chain = chains[index];
            sizes_[chain.leg] += folds[index] != left_out ? 1 : 0;
            if (folds[index] != left_out && std::isfinite(chain.log_weight)) {
                cells_[chain.leg][chain.region].push_back(chain.log_weight);
            }
        }
        for (int leg = 0; leg < bases; ++leg) {
            double squares = 0;
            double freedom = 0;
            for (const Numbers& cell : cells_[leg]) {
                squares += squared_deviations(cell);
                freedom += std::max(static_cast<double>(cell.size()) - 1, 0.0);
            }
            variances_[leg] = freedom > 0 ? squares / freedom : 1;
        }
    }

    /// Of a cell's log-weights. A cell of few chains leans on the rest of its leg.
    double variance(int leg, int region) const {
        constexpr double leaning = 2;
        const Numbers& cell = cells_[leg][region];
        return (squared_deviations(cell) + leaning * variances_[leg]) /
               (std::max(static_cast<double>(cell.size()) - 1, 0.0) + leaning);
    }

    /// Empty if no chain has ended in the region.
    Numbers shares_in(int region) const {
        // An annealed mass tends to be low, so a leg that lies clearly under another has missed something.
        constexpr double clear_gap = 0.2;
        double least_mass = -HUGE_VAL;
        for (int leg = 0; leg < std::ssize(sizes_); ++leg) {
            least_mass = std::max(least_mass, log_mass(leg, region, -2));
        }
        // A log-normal weight has the relative variance exp(σ²) - 1.
        Numbers merits(sizes_.size(), -HUGE_VAL);
        for (int leg = 0; leg < std::ssize(sizes_); ++leg) {
            if (log_mass(leg, region, 2) + clear_gap > least_mass) {
                merits[leg] = std::log(static_cast<double>(cells_[leg][region].size())) - variance(leg, region);
            }
        }
        const double log_total = log_sum_exp(merits);
        std::ranges::transform(merits, merits.begin(), [&](double merit) { return std::exp(merit - log_total); });
        return std::isfinite(log_total) ? merits : Numbers();
    }

  private:
    /// A leg's estimate for a region, plus so many standard errors.
    double log_mass(int leg, int region, double errors) const {
        const Numbers& cell = cells_[leg][region];
        const auto count = static_cast<double>(cell.size());
        if (cell.empty() || (errors < 0 && count < 4)) {
            return -HUGE_VAL;
        }
        const double relative = std::exp(std::min(variance(leg, region), 50.0)) - count / sizes_[leg];
        return log_sum_exp(cell) - std::log(sizes_[leg]) + errors * std::sqrt(std::max(relative, 0.0) / count);
    }

    std::vector<std::vector<Numbers>> cells_;
    std::vector<int> sizes_;
    Numbers variances_;
};

} // namespace

Pooled::Pooled(std::span<const ChainEnd> chains, int bases) : log_weights(chains.size()), leg_shares(bases) {
    std::vector<int> sizes(bases);
    std::vector<int> fold_of;
    fold_of.reserve(chains.size());
    for (const ChainEnd& chain : chains) {
        fold_of.push_back(sizes[chain.leg]++ % folds);
    }
    for (int fold = 0; fold < folds; ++fold) {
        const Tally others(chains, fold_of, bases, fold);
        std::vector<Numbers> shares(bases);
        for (int region = 0; region < bases; ++region) {
            shares[region] = others.shares_in(region);
        }
        for (std::size_t index = 0; index < chains.size(); ++index) {
            const auto& [leg, region, log_weight] = chains[index];
            if (fold_of[index] == fold) {
                const double each =
                    shares[region].empty() ? 1 / static_cast<double>(chains.size()) : shares[region][leg] / sizes[leg];
                log_weights[index] = log_weight + std::log(each);
            }
        }
    }
    log_z = log_sum_exp(log_weights);

    std::vector<Numbers> strata(static_cast<std::size_t>(bases) * folds);
    std::vector<Numbers> by_region(bases, Numbers{-HUGE_VAL});
    for (std::size_t index = 0; index < chains.size(); ++index) {
        strata[chains[index].leg * folds + fold_of[index]].push_back(std::exp(log_weights[index] - log_z));
        leg_shares[chains[index].leg] += std::exp(log_weights[index] - log_z);
        by_region[chains[index].region].push_back(log_weights[index]);
    }
    double variance = 0;
    for (const Numbers& stratum : strata) {
        const auto count = static_cast<double>(stratum.size());
        variance += count > 1 ? squared_deviations(stratum) * count / (count - 1) : 0;
    }
    error = std::sqrt(variance);

    const Tally all(chains, fold_of, bases, -1);
    for (int region = 0; region < bases; ++region) {
        Region& own = regions.emplace_back(Region{log_sum_exp(by_region[region]), 0, all.shares_in(region)});
        own.shares.resize(bases);
        for (int leg = 0; leg < bases; ++leg) {
            own.scatter += own.shares[leg] * all.variance(leg, region);
        }
    }
}

double Pooled::log_promise(int region) const {
    const Region& own = regions[region];
    return std::min(own.log_mass + own.scatter / 2 + 2 * std::sqrt(own.scatter) - log_z, 0.0);
}

bool Pooled::scatters(int region, double log_promise, double slack) const {
    return log_promise > std::log(0.01) && regions[region].scatter > slack * (1 - log_promise / 2);
}

bool Pooled::serves(int leg, int region) const {
    constexpr double least_share = 0.2;
    const Numbers& shares = regions[region].shares;
    return shares[leg] > 0 && (shares[leg] >= std::min(least_share, std::ranges::max(shares)) || leg == region);
}

std::vector<int> Pooled::useful_legs() const {
    std::vector<int> legs;
    for (int leg = 0; leg < std::ssize(leg_shares); ++leg) {
        for (int region = 0; region < std::ssize(regions); ++region) {
            if (log_promise(region) > std::log(1e-4) && serves(leg, region)) {
                legs.push_back(leg);
                break;
            }
        }
    }
    return legs;
}

std::vector<int> Pooled::share_out(double count) const {
    std::vector<int> sizes(leg_shares.size());
    std::ranges::transform(leg_shares, sizes.begin(), [&](double share) {
        return folds * static_cast<int>(std::max(count, 0.0) * share / folds);
    });
    return sizes;
}

} // namespace harmonium
