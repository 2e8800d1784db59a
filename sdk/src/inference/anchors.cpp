#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/anchors.hpp>
#include <harmonium/inference/legs.hpp>
#include <harmonium/inference/partition.hpp>

namespace harmonium {
namespace {

/// log p of each state under independent visible units with these parameters.
std::vector<double> independent_log_densities(const Rbm& rbm, ConstMatrix parameters, const Batch& states) {
    Array<double> sums(rbm.backend(), states.rows());
    Array<float> zeros(rbm.backend(), rbm.visible().size());
    fill(rbm.backend(), zeros, 0);
    rbm.visible().log_weight({parameters}, states.visible, {sums});
    rbm.visible().log_partition({parameters}, zeros.view().repeated(states.rows()),
                                {.out = sums, .scale = -1, .add = true});
    return sums.to_host();
}

} // namespace

std::vector<Array<float>> find_anchors(const Rbm& rbm, const Rows& states, Random& random) {
    std::vector<Rows> clusters = far_clusters(states);
    constexpr int fewest_rows = 5;
    std::erase_if(clusters, [](const Rows& cluster) { return cluster.count() < fewest_rows; });
    const Bases bases(rbm, clusters, random);
    std::vector<Array<float>> anchors;
    for (int index = 0; index < bases.count(); ++index) {
        const ConstMatrix parameters = bases[index].visible;
        copy(rbm.backend(), anchors.emplace_back(rbm.backend(), parameters.rows, parameters.cols), parameters);
    }
    return anchors;
}

std::vector<double> anchor_shares(const Rbm& rbm, std::span<const Array<float>> anchors, const Batch& states) {
    std::vector<std::vector<double>> by_state(states.rows());
    for (const Array<float>& anchor : anchors) {
        const std::vector<double> densities = independent_log_densities(rbm, anchor, states);
        for (int row = 0; row < states.rows(); ++row) {
            by_state[row].push_back(densities[row]);
        }
    }
    std::vector<double> means(anchors.size());
    for (const std::vector<double>& own : by_state) {
        std::ranges::transform(means, own, means.begin(), [&, total = log_sum_exp(own)](double sum, double density) {
            return sum + std::exp(density - total) / states.rows();
        });
    }
    return means;
}

std::vector<double> anneal_from_anchors(const Rbm& rbm, std::span<const Array<float>> anchors, Batch& chains, int steps,
                                        Random& random, const std::function<void(int)>& progress) {
    const auto count = static_cast<int>(anchors.size());
    Rbm model = rbm.clone();
    std::vector<Rows> draws;
    std::vector<int> sizes;
    for (const Array<float>& anchor : anchors) {
        const auto index = static_cast<int>(sizes.size());
        Batch own(rbm, sizes.emplace_back(anchor_begin(index + 1, count, chains.rows()) -
                                          anchor_begin(index, count, chains.rows())));
        copy(rbm.backend(), model.base.visible, anchor);
        model.draw_base(own, random);
        draws.push_back(to_rows(rbm.backend(), own.visible));
    }
    const Bases bases(rbm, draws, random);
    Legs legs(rbm, bases, {.steps = steps, .schedule = Path::linear, .progress = progress},
              std::vector(count, 1.0 / count));
    const Pooled found = legs.add(sizes, random);
    std::vector<int> order = evenly_spaced(0, chains.rows());
    std::ranges::stable_sort(order, {}, [&](int chain) { return legs.ends[chain].leg; });
    chains = batch_of(rbm, legs.states.select(order));
    std::vector<double> log_weights(order.size());
    std::ranges::transform(order, log_weights.begin(), [&](int chain) { return found.log_weights[chain]; });
    return log_weights;
}

} // namespace harmonium
