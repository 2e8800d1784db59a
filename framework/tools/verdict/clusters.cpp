#include "tools/verdict/clusters.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/math.hpp>
#include <harmonium/inference/partition.hpp>
#include <harmonium/machine/batch_loader.hpp>

namespace harmonium {
namespace {

Rows members_of(int cluster, const std::vector<int>& clusters, const Rows& rows) {
    std::vector<int> own;
    for (int row = 0; row < rows.count(); ++row) {
        own.insert(own.end(), clusters[row] == cluster ? 1 : 0, row);
    }
    return rows.select(own);
}

/// Each sample is worth `worth` exact ones. A small model blurs a cluster, which moves the samples' mean toward the
/// `centre` of all rows, and by stray samples. Neither counts: a share ε of strays at a distance d adds ε² d² to the
/// squared distance and ε (1 - ε) d² to the variance, which is more unless they are the majority.
void compare_within(ClusterShare& share, const Rows& rows, const Rows& samples, double worth,
                    const std::vector<double>& centre) {
    constexpr double fewest = 20;
    if (rows.count() < fewest || worth * samples.count() < fewest) {
        return;
    }
    const Moments wanted(rows);
    const Moments found(samples);
    double distance = 0;
    double variance = 0;
    double chance = 0;
    double along = 0;
    double widening = 0;
    double way = 0;
    for (int col = 0; col < rows.width(); ++col) {
        distance += math::square(found.mean[col] - wanted.mean[col]);
        along += (found.mean[col] - wanted.mean[col]) * (centre[col] - wanted.mean[col]);
        way += math::square(centre[col] - wanted.mean[col]);
        widening += found.variance[col] - wanted.variance[col];
        variance += (wanted.variance[col] + found.variance[col]) / 2;
        chance += wanted.variance[col] / rows.count() + found.variance[col] / (worth * samples.count());
    }
    if (variance > 0 && way > 0) {
        share.offset = (distance - along * along / way - std::max(widening, 0.0) - chance) / variance;
        share.chance = chance / variance;
    }
}

/// The Kullback-Leibler divergence between two coins.
double divergence(double share, double from) {
    const auto term = [](double own, double other) { return own > 0 ? own * std::log(own / other) : 0; };
    return term(share, from) + term(1 - share, 1 - from);
}

bool is_misplaced(const ClusterShare& share, double rows, double samples, Miss least) {
    const auto [low, high] = std::minmax(share.of_rows, share.of_samples);
    const double pooled = (share.of_rows * rows + share.of_samples * samples) / (rows + samples);
    const double deviance =
        2 * (rows * divergence(share.of_rows, pooled) + samples * divergence(share.of_samples, pooled));
    return (high - low > least.gap || (high > 3 * low && high > 0.04)) && deviance > math::square(least.errors);
}

} // namespace

ClusterShares::ClusterShares(const Rows& rows, const Rows& samples, double effective) : effective_(effective) {
    const Rows few = rows.select(evenly_spaced(2000, rows.count()));
    rows_ = few.count();
    const std::vector<double> centre = Moments(few).mean;
    Partition partition(few);
    while (partition.can_grow()) {
        if (partition.add_cluster() < Partition::least_drop && partition.count() > 2) {
            continue;
        }
        const std::vector<int> of_rows = partition.assign(few);
        const std::vector<int> of_samples = partition.assign(samples);
        for (int cluster = 0; cluster < partition.count(); ++cluster) {
            const Rows own = members_of(cluster, of_rows, few);
            const Rows drawn = members_of(cluster, of_samples, samples);
            shares_.push_back({static_cast<double>(own.count()) / few.count(),
                               static_cast<double>(drawn.count()) / samples.count(), partition.count()});
            compare_within(shares_.back(), own, drawn, effective / samples.count(), centre);
        }
    }
}

std::optional<ClusterShare> ClusterShares::misplaced(Miss least) const {
    std::optional<ClusterShare> worst;
    for (const ClusterShare& share : shares_) {
        if (worst && share.clusters > worst->clusters) {
            break;
        }
        if (is_misplaced(share, rows_, effective_, least) &&
            (!worst || std::abs(share.of_rows - share.of_samples) > std::abs(worst->of_rows - worst->of_samples))) {
            worst = share;
        }
    }
    return worst;
}

std::optional<ClusterShare> ClusterShares::distorted() const {
    constexpr double least_offset = 0.25;
    // In one dimension chance gives nine times its mean, or three standard errors, once in 370 clusters.
    constexpr double times_chance = 9;
    std::optional<ClusterShare> worst;
    for (const ClusterShare& share : shares_) {
        if (share.offset > std::max({least_offset, times_chance * share.chance, worst ? worst->offset : 0})) {
            worst = share;
        }
    }
    return worst;
}

} // namespace harmonium
