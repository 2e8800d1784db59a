#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/bases.hpp>
#include <harmonium/inference/partition.hpp>
#include <harmonium/inference/path.hpp>

namespace harmonium {
namespace {

/// Chains of unbounded units can run away, and those show no mode.
void append_finite(Rows& rows, const Batch& batch) {
    const std::vector<float> values = batch.visible.to_host();
    for (int row = 0; row < batch.rows(); ++row) {
        const ConstMatrix state = view_of(values, batch.rows(), rows.width()).row(row);
        if (std::all_of(state.data, state.data + state.cols, [](float value) { return std::abs(value) < 1e15F; })) {
            rows.append(state);
        }
    }
}

void sweep_and_append(Rows& rows, const Rbm& rbm, Batch& batch, int sweeps, Random& random) {
    rbm.sweeps(sweeps, batch, random);
    append_finite(rows, batch);
}

} // namespace

// Half of the chains fall from random hidden states, and the others cool quickly.
Rows quenched_states(const Rbm& rbm, int count, Random& random) {
    constexpr int sweeps = 50;
    Rows ends(rbm.visible().size());
    Batch chains(rbm, count / 2);
    anneal(rbm, {sweeps}, chains, random);
    sweep_and_append(ends, rbm, chains, sweeps, random);

    Base uniform{Array<float>(rbm.backend()), Array<float>(rbm.backend())};
    uniform.make_uniform(rbm.parameters);
    InverseTemperature hot = 0.0F;
    hot.base = &uniform;
    fill(rbm.backend(), chains.inputs, 0);
    rbm.draw_hidden(chains, random, hot);
    rbm.draw_visible(chains, random);
    sweep_and_append(ends, rbm, chains, 2 * sweeps, random);
    return ends;
}

Bases::Bases(const Rbm& rbm, const std::vector<Rows>& clusters, Random& random) : rbm_(rbm) {
    for (const Rows& cluster : clusters) {
        add(cluster, random);
    }
}

Bases::Bases(const Target& target, int most_clusters, Random& random)
    : rbm_(target.rbm), seeds_(rbm_.visible().size()) {
    constexpr int many_hints = 200;
    if (target.hints.count() > 0) {
        // One sweep puts every unit on its support, and stays in the mode.
        Batch hints = batch_of(rbm_, target.hints);
        sweep_and_append(seeds_, rbm_, hints, 1, random);
    }
    const Rows hinted = seeds_;
    const bool has_many = hinted.count() >= many_hints;
    const Rows found =
        quenched_states(rbm_, std::clamp(2'000'000 / seeds_.width(), 32, most_clusters * (has_many ? 25 : 50)), random);
    found.for_each_block([this](int /*first*/, ConstMatrix block) { seeds_.append(block); });
    if (seeds_.count() == 0) {
        throw RunError(
            "the chains ran off to infinity, so this model is no distribution; use bounded units on one side");
    }

    add(seeds_, random);
    for (const Rows& cluster : clusters_of(hinted, most_clusters)) {
        add(cluster, random);
    }
    hinted_ = count() - 1;
    for (const Rows& cluster : clusters_of(found, most_clusters / (has_many ? 2 : 1))) {
        add(cluster, random);
    }
}

// A few states would give a base narrower than their mode, so copies of them wander first. Conditional means have far
// less noise than states.
void Bases::add(const Rows& states, Random& random) {
    constexpr int fewest_states = 32;
    constexpr int wandering = 10;
    std::vector<int> copies(std::max(states.count(), fewest_states));
    for (std::size_t copy = 0; copy < copies.size(); ++copy) {
        copies[copy] = static_cast<int>(copy) % states.count();
    }
    Batch batch = batch_of(rbm_, states.select(copies));
    rbm_.sweeps(states.count() < fewest_states ? wandering : 0, batch, random);
    const auto moments_of = [this](ConstMatrix values) { return Moments(to_rows(rbm_.backend(), values)); };
    Moments visible = moments_of(batch.visible);
    rbm_.draw_hidden(batch, random);
    Moments hidden = moments_of(batch.hidden);
    if (rbm_.hidden().bias_only()) {
        rbm_.update_means(batch);
        hidden.mean = moments_of(batch.means).mean;
    }
    rbm_.hidden().statistic(rbm_.parameters.hidden, batch.hidden, batch.means);
    rbm_.visible_means(batch.means, batch.visible);
    visible.mean = moments_of(batch.visible).mean;
    visible.count *= 10;

    const auto matched = [this](const Layer& layer, const Moments& moments) {
        const std::vector<float> values = layer.match(moments);
        Array<float> parameters(rbm_.backend());
        parameters.assign(view_of(values, layer.parameter_rows(), layer.size()));
        return parameters;
    };
    bases_.push_back({matched(rbm_.visible(), visible), matched(rbm_.hidden(), hidden)});
}

} // namespace harmonium
