#include "bases.hpp"

#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/path.hpp>
#include <harmonium/toolkit/inference.hpp>
#include <harmonium/toolkit/partition.hpp>

namespace harmonium::annealing {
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

/// Half of the chains fall from random hidden states, and the others cool quickly.
Rows quenched(const Rbm& rbm, int count, Random& random) {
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

} // namespace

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
        quenched(rbm_, std::clamp(2'000'000 / seeds_.width(), 32, most_clusters * (has_many ? 25 : 50)), random);
    found.for_each_block([this](int /*first*/, ConstMatrix block) { seeds_.append(block); });
    if (seeds_.count() == 0) {
        throw RunError(
            "the chains ran off to infinity, so this model is no distribution; use bounded units on one side");
    }

    add(seeds_, random);
    add_clusters(hinted, most_clusters, random);
    hinted_ = count() - 1;
    add_clusters(found, most_clusters / (has_many ? 2 : 1), random);
}

void Bases::add_clusters(const Rows& states, int most, Random& random) {
    if (states.count() == 0) {
        return;
    }
    Partition partition(states);
    while (partition.can_grow() && partition.count() < std::min(most, states.count())) {
        partition.add_cluster();
    }
    std::vector<std::vector<int>> members(partition.count());
    int row = 0;
    for (const int cluster : partition.assign(states)) {
        members[cluster].push_back(row++);
    }
    for (const std::vector<int>& own : members) {
        if (!own.empty()) {
            add(states.select(own), random);
        }
    }
}

void Bases::add_around(const Rows& state, Random& random) { add(state, random); }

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

std::vector<int> Bases::regions_of(const Batch& states) const {
    Array<double> table(rbm_.backend(), count(), states.rows());
    Array<float> zeros(rbm_.backend(), rbm_.visible().size());
    fill(rbm_.backend(), zeros, 0);
    for (int index = 0; index < count(); ++index) {
        const View<double> out = table.view().row(index);
        rbm_.visible().log_weight({bases_[index].visible}, states.visible, {out});
        rbm_.visible().log_partition({bases_[index].visible}, zeros.view().repeated(states.rows()),
                                     {.out = out, .scale = -1, .add = true});
    }
    const std::vector<double> values = table.to_host();
    const View<const double> densities = view_of(values, count(), states.rows());
    std::vector<int> regions(states.rows(), 1);
    for (int index = 2; index < count(); ++index) {
        for (int row = 0; row < states.rows(); ++row) {
            regions[row] = densities(index, row) > densities(regions[row], row) ? index : regions[row];
        }
    }
    return regions;
}

} // namespace harmonium::annealing
