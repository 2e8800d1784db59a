#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/bases.hpp>
#include <harmonium/inference/narrow_modes.hpp>
#include <harmonium/inference/partition.hpp>
#include <harmonium/inference/path.hpp>

namespace harmonium {
namespace {

/// Chains of unbounded units can run away, and those show no mode.
void append_finite(Rows& rows, const Download<float>& states) {
    const ConstMatrix all =
        view_of(states.get(), static_cast<int>(std::ssize(states.get()) / std::max(rows.width(), 1)), rows.width());
    for (int row = 0; row < all.rows; ++row) {
        const ConstMatrix state = all.row(row);
        if (std::all_of(state.data, state.data + state.cols, [](float value) { return std::abs(value) < 1e15F; })) {
            rows.append(state);
        }
    }
}

Download<float> after_sweeps(const Rbm& rbm, Batch& batch, int sweeps, Random& random) {
    rbm.sweeps(sweeps, batch, random);
    return batch.visible.queue_to_host();
}

} // namespace

// Half of the chains fall from random hidden states, and the others cool quickly.
Rows quenched_states(const Rbm& rbm, int count, Random& random) {
    constexpr int sweeps = 50;
    Batch chains(rbm, count / 2);
    queue_annealing(rbm, {sweeps}, chains, random);
    Rows ends(rbm.visible().size());
    std::optional<Download<float>> cooled = after_sweeps(rbm, chains, sweeps, random);
    if (cooled->has_arrived()) {
        append_finite(ends, *cooled);
        cooled.reset();
    }

    Base uniform{Array<float>(rbm.backend()), Array<float>(rbm.backend())};
    uniform.make_uniform(rbm.parameters);
    InverseTemperature hot = 0.0F;
    hot.base = &uniform;
    fill(rbm.backend(), chains.inputs, 0);
    rbm.draw_hidden(chains, random, hot);
    rbm.draw_visible(chains, random);
    const Download<float> fallen = after_sweeps(rbm, chains, 2 * sweeps, random);
    if (cooled) {
        append_finite(ends, *cooled);
    }
    append_finite(ends, fallen);
    return ends;
}

Bases::Bases(const Rbm& rbm, const std::vector<Rows>& clusters, Random& random) : rbm_(rbm) {
    add_all(clusters, random);
}

Bases::Bases(const Target& target, int most_clusters, Random& random)
    : rbm_(target.rbm), seeds_(rbm_.visible().size()) {
    constexpr int many_hints = 200;
    if (target.hints.count() > 0) {
        // One sweep puts every unit on its support, and stays in the mode.
        Batch hints = batch_of(rbm_, target.hints);
        append_finite(seeds_, after_sweeps(rbm_, hints, 1, random));
    }
    const Rows hinted = seeds_;
    const bool has_many = hinted.count() >= many_hints;
    const Rows found =
        quenched_states(rbm_, std::clamp(2'000'000 / seeds_.width(), 32, most_clusters * (has_many ? 25 : 50)), random);
    seeds_.append_all(found);
    if (seeds_.count() == 0) {
        throw RunError(
            "the chains ran off to infinity, so this model is no distribution; use bounded units on one side");
    }

    std::vector<Rows> clusters{seeds_};
    std::ranges::move(clusters_of(hinted, most_clusters), std::back_inserter(clusters));
    hinted_ = static_cast<int>(clusters.size()) - 1;
    std::ranges::move(clusters_of(found, most_clusters / (has_many ? 2 : 1)), std::back_inserter(clusters));
    const NarrowModes narrow(rbm_, target.hints, most_clusters * NarrowModes::most_modes / Partition::most_clusters);
    std::ranges::copy(narrow.members(), std::back_inserter(clusters));
    add_all(clusters, random);
}

void Bases::add(const Rows& states, Random& random) { bases_.push_back(queue_base(states, random)()); }

void Bases::add_all(const std::vector<Rows>& clusters, Random& random) {
    std::vector<std::function<Base()>> queued;
    queued.reserve(clusters.size());
    for (const Rows& cluster : clusters) {
        // What waits takes memory, and only a device gains by it.
        rbm_.backend().shares_host_memory() ? add(cluster, random) : queued.push_back(queue_base(cluster, random));
    }
    for (const auto& base : queued) {
        bases_.push_back(base());
    }
}

// A few states would give a base narrower than their mode, so copies of them wander first. Conditional means have far
// less noise than states.
std::function<Base()> Bases::queue_base(const Rows& states, Random& random) const {
    constexpr int fewest_states = 32;
    constexpr int wandering = 10;
    std::vector<int> copies(std::max(states.count(), fewest_states));
    for (std::size_t copy = 0; copy < copies.size(); ++copy) {
        copies[copy] = static_cast<int>(copy) % states.count();
    }
    Batch batch = batch_of(rbm_, states.select(copies));
    rbm_.sweeps(states.count() < fewest_states ? wandering : 0, batch, random);
    const Download<float> visible = batch.visible.queue_to_host();
    rbm_.draw_hidden(batch, random);
    const Download<float> hidden = batch.hidden.queue_to_host();
    Download<float> hidden_means = hidden;
    if (rbm_.hidden().bias_only()) {
        rbm_.update_means(batch);
        hidden_means = batch.means.queue_to_host();
    }
    rbm_.hidden().statistic(rbm_.parameters.hidden, batch.hidden, batch.means);
    rbm_.visible_means(batch.means, batch.visible);
    const Download<float> visible_means = batch.visible.queue_to_host();

    return [=, &rbm = rbm_, rows = batch.rows()] {
        const auto matched = [&](const Layer& layer, const Download<float>& drawn, const Download<float>& means,
                                 int worth) {
            Moments moments(Rows(view_of(drawn.get(), rows, layer.size())));
            moments.mean = Moments(Rows(view_of(means.get(), rows, layer.size()))).mean;
            moments.count *= worth;
            const std::vector<float> values = layer.match(moments);
            Array<float> parameters(rbm.backend());
            parameters.assign(view_of(values, layer.parameter_rows(), layer.size()));
            return parameters;
        };
        return Base{matched(rbm.visible(), visible, visible_means, 10), matched(rbm.hidden(), hidden, hidden_means, 1)};
    };
}

} // namespace harmonium
