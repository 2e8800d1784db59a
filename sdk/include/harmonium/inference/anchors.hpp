#pragma once

#include <functional>
#include <harmonium/machine/rbm.hpp>
#include <harmonium/machine/rows.hpp>
#include <span>

/// Annealing from one base fails where a far mode gains its weight too late for any chain to reach it. An anchor is a
/// base inside one mode: independent units with its moments. From there the way is short, and crosses no gap.
namespace harmonium {

/// The visible parameters of an anchor for each cluster of these visible states, if some lie far apart; or none.
std::vector<Array<float>> find_anchors(const Rbm& rbm, const Rows& states, Random& random);

/// The first of an anchor's chains.
inline int anchor_begin(int anchor, int anchors, int chains) {
    return static_cast<int>(std::int64_t{anchor} * chains / anchors);
}

/// Each anchor's share of the anchors' densities, as a mean over these states.
std::vector<double> anchor_shares(const Rbm& rbm, std::span<const Array<float>> anchors, const Batch& states);

/// Anneals an equal share of the chains from each anchor to the model, and gives their log-weights, whose exponentials
/// sum to an unbiased estimate of Z. A chain's weight has its own anchor's share of the anchors' densities at its
/// last state as a factor, so no state counts twice. There are at least as many chains as anchors.
std::vector<double> anneal_from_anchors(const Rbm& rbm, std::span<const Array<float>> anchors, Batch& chains, int steps,
                                        Random& random, const std::function<void(int done)>& progress = {});

} // namespace harmonium
