#pragma once

#include <harmonium/inference/target.hpp>
#include <optional>

/// The ways to sum out the free units of one row where their states are too many to list. `machine` has only those
/// units, and `starts` are some of their states from each mode of the whole machine.
namespace harmonium::detail {

struct WeightedStates {
    /// With their `inputs`.
    Batch states;
    /// Their exponentials sum to Z.
    std::vector<double> log_weights;
    bool is_settled = true;
};

/// The nodes of a quadrature, if the machine has one unit, which holds a real value or a count, and a finite Z.
std::optional<WeightedStates> integrate(const Rbm& machine);

/// Importance sampling from a mixture of p(x | h), over the hidden states of short chains. It suits a few variables,
/// and gives nothing unless the draws are worth `samples` independent ones.
std::optional<WeightedStates> draw_near_chains(const Rbm& machine, const std::vector<Rows>& starts, double samples,
                                               Random& random);

/// The states that short chains reach from each set of starts, and from the base.
std::vector<Rows> settle_starts(const Rbm& machine, const std::vector<Rows>& starts, Random& random);

/// Annealing from a base for each of these clusters, with legs that are as short as their weights allow.
WeightedStates anneal_briefly(const Rbm& machine, const std::vector<Rows>& clusters, const GapEffort& effort,
                              Random& random);

} // namespace harmonium::detail
