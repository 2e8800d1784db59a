#include <algorithm>
#include <cmath>
#include <harmonium/compute/math.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/pooling.hpp>
#include <numeric>

namespace harmonium {
namespace {

/// Beyond it, a leg needs longer chains and not more.
constexpr double widest_scatter = 4;

/// Of a log-normal weight.
double relative_variance(double scatter) { return std::expm1(std::min(scatter, widest_scatter)); }

} // namespace

Pooled::Pooled(std::span<const ChainEnd> chains, int bases) {
    std::vector<std::vector<double>> by_leg(bases);
    for (const ChainEnd& chain : chains) {
        by_leg[chain.leg].push_back(chain.log_weight);
    }
    for (const ChainEnd& chain : chains) {
        log_weights.push_back(chain.log_weight - std::log(static_cast<double>(by_leg[chain.leg].size())));
    }
    log_z = log_sum_exp(log_weights);

    double variance = 0;
    for (std::vector<double>& own : by_leg) {
        Leg& leg = legs.emplace_back(Leg{static_cast<int>(own.size()), -HUGE_VAL});
        std::erase(own, -HUGE_VAL);
        if (own.empty()) {
            continue;
        }
        leg.log_share = log_sum_exp(own) - std::log(leg.chains) - log_z;
        std::ranges::sort(own);
        leg.median = std::midpoint(own[own.size() / 2], own[(own.size() - 1) / 2]);
        const double share = std::exp(leg.log_share);
        double squares = 0;
        for (const double log_weight : own) {
            leg.scatter += 2 * math::square(std::max(log_weight - leg.median, 0.0)) / static_cast<double>(own.size());
            squares += std::exp(2 * (log_weight - log_z)) / leg.chains;
        }
        // A few chains seldom show the tail that a wide scatter implies.
        variance += std::max({squares - share * share, share * share * (relative_variance(leg.scatter) - 1), 0.0}) /
                    std::max(leg.chains - 1, 1);
    }
    error = std::sqrt(variance);
}

double Pooled::Leg::log_promise() const {
    return std::min(log_share + std::max(scatter / 2 + 2 * std::sqrt(scatter) - std::log(chains / 16.0 + 1), 0.0), 0.0);
}

bool Pooled::scatters(double slack) const {
    double mean = 0;
    for (const Leg& leg : legs) {
        mean += std::exp(leg.log_share) * leg.scatter;
        if (leg.log_promise() > std::log(0.01) && leg.scatter > slack * (widest_scatter - leg.log_share / 2)) {
            return true;
        }
    }
    return mean > slack;
}

std::vector<double> Pooled::next_shares() const {
    std::vector<double> shares(legs.size());
    std::ranges::transform(legs, shares.begin(), [](const Leg& leg) {
        const double merit = std::exp(leg.log_share - std::min(leg.scatter, 2 * widest_scatter) / 2);
        return leg.log_promise() > std::log(3e-4) ? std::max(merit, 1e-12) : 0;
    });
    const double total = std::reduce(shares.begin(), shares.end());
    std::ranges::for_each(shares, [total](double& share) { share /= total; });
    return shares;
}

std::vector<int> Pooled::share_out(double count) const {
    std::vector<double> needs;
    double all = std::max(count, 0.0);
    for (const Leg& leg : legs) {
        needs.push_back(std::exp(leg.log_share) * std::sqrt(1 + relative_variance(leg.scatter)));
        all += leg.chains;
    }
    double total = std::reduce(needs.begin(), needs.end());
    for (std::size_t leg = 0; leg < legs.size(); ++leg) {
        needs[leg] = std::max(all * needs[leg] / total - legs[leg].chains, 0.0);
    }
    total = std::max(std::reduce(needs.begin(), needs.end()), 1.0);
    std::vector<int> sizes(legs.size());
    std::ranges::transform(needs, sizes.begin(),
                           [&](double need) { return static_cast<int>(std::max(count, 0.0) * need / total); });
    return sizes;
}

} // namespace harmonium
