#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/anchors.hpp>
#include <harmonium/inference/partition.hpp>
#include <harmonium/inference/path.hpp>
#include <harmonium/inference/target.hpp>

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

/// The base's hidden units have the moments that the anchor's states give them.
void use_as_base(Rbm& model, const Array<float>& anchor, Batch& scratch, Random& random) {
    copy(model.backend(), model.base.visible, anchor);
    model.draw_base(scratch, random);
    model.draw_hidden(scratch, random);
    const std::vector<float> matched = model.hidden().match(Moments(to_rows(model.backend(), scratch.hidden)));
    model.base.hidden.assign(view_of(matched, model.hidden().parameter_rows(), model.hidden().size()));
}

/// The visible means after half a sweep. Their mean over a small cluster has far less noise than that of its states.
Rows smoothed(const Rbm& rbm, const Rows& states, Random& random) {
    Batch batch(rbm, 0);
    return states.mapped(states.width(), [&](ConstMatrix in, Matrix out) {
        batch.resize(in.rows);
        batch.visible.assign(in);
        rbm.update_inputs(batch);
        rbm.draw_hidden(batch, random);
        rbm.hidden().statistic(rbm.parameters.hidden, batch.hidden, batch.means);
        rbm.visible_means(batch.means, batch.visible);
        to_rows(rbm.backend(), batch.visible).read(0, out);
    });
}

/// The logarithm of each anchor's share of the anchors' densities, for each state.
std::vector<std::vector<double>> log_shares(const Rbm& rbm, std::span<const Array<float>> anchors,
                                            const Batch& states) {
    std::vector<std::vector<double>> shares(states.rows());
    for (const Array<float>& anchor : anchors) {
        const std::vector<double> densities = independent_log_densities(rbm, anchor, states);
        for (int row = 0; row < states.rows(); ++row) {
            shares[row].push_back(densities[row]);
        }
    }
    for (std::vector<double>& own : shares) {
        std::ranges::transform(own, own.begin(), [total = log_sum_exp(own)](double each) { return each - total; });
    }
    return shares;
}

} // namespace

std::vector<Array<float>> find_anchors(const Rbm& rbm, const Rows& states, Random& random) {
    const std::vector<int> clusters = far_clusters(states);
    const Rows means = clusters.empty() ? Rows() : smoothed(rbm, states, random);
    std::vector<Array<float>> anchors;
    for (int cluster = 0; cluster < Partition::most_clusters; ++cluster) {
        std::vector<int> own;
        for (int row = 0; row < std::ssize(clusters); ++row) {
            own.insert(own.end(), clusters[row] == cluster ? 1 : 0, row);
        }
        if (constexpr std::size_t fewest_rows = 5; own.size() >= fewest_rows) {
            Moments moments(states.select(own));
            moments.mean = Moments(means.select(own)).mean;
            moments.count = states.count();
            const std::vector<float> matched = rbm.visible().match(moments);
            anchors.emplace_back(rbm.backend())
                .assign(view_of(matched, rbm.visible().parameter_rows(), rbm.visible().size()));
        }
    }
    return anchors;
}

std::vector<double> anchor_shares(const Rbm& rbm, std::span<const Array<float>> anchors, const Batch& states) {
    std::vector<double> means(anchors.size());
    for (const std::vector<double>& own : log_shares(rbm, anchors, states)) {
        std::ranges::transform(means, own, means.begin(),
                               [&](double sum, double share) { return sum + std::exp(share) / states.rows(); });
    }
    return means;
}

std::vector<double> anneal_from_anchors(const Rbm& rbm, std::span<const Array<float>> anchors, Batch& chains, int steps,
                                        Random& random, const std::function<void(int)>& progress) {
    const auto count = static_cast<int>(anchors.size());
    Rbm model = rbm.clone();
    std::vector<double> log_weights;
    for (int index = 0; index < count; ++index) {
        const auto first = static_cast<int>(log_weights.size());
        Batch own(model, anchor_begin(index + 1, count, chains.rows()) - first);
        use_as_base(model, anchors[index], own, random);
        Path path{steps, Path::linear};
        if (progress) {
            path.progress = [&](int done) { progress(static_cast<int>((std::int64_t{index} * steps + done) / count)); };
        }
        const std::vector<double> estimates = anneal(model, path, own, random);
        chains.copy_rows(first, own, 0, own.rows());
        std::ranges::transform(estimates, log_shares(model, anchors, own), std::back_inserter(log_weights),
                               [&](double estimate, const std::vector<double>& shares) {
                                   return estimate - std::log(own.rows()) + shares[index];
                               });
    }
    return log_weights;
}

} // namespace harmonium
