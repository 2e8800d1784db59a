#pragma once

#include <functional>
#include <harmonium/machine/rbm.hpp>
#include <harmonium/machine/rows.hpp>
#include <span>

/// An anchor is what a ladder keeps of a base inside one of its model's far modes: the visible units' parameters.
namespace harmonium {

/// The visible parameters of an anchor for each cluster of these visible states, if some lie far apart; or none.
std::vector<Array<float>> find_anchors(const Rbm& rbm, const Rows& states, Random& random);

/// The first of an anchor's chains.
inline int anchor_begin(int anchor, int anchors, int chains) {
    return static_cast<int>(std::int64_t{anchor} * chains / anchors);
}

/// Each anchor's share of the anchors' densities, as a mean over these states.
std::vector<double> anchor_shares(const Rbm& rbm, std::span<const Array<float>> anchors, const Batch& states);

/// Anneals `Legs` with an equal share of the chains from each anchor to the model. It gives their log-weights, anchor
/// by anchor, whose exponentials sum to an estimate of Z. There are at least as many chains as anchors.
std::vector<double> anneal_from_anchors(const Rbm& rbm, std::span<const Array<float>> anchors, Batch& chains, int steps,
                                        Random& random, const std::function<void(int done)>& progress = {});

} // namespace harmonium
