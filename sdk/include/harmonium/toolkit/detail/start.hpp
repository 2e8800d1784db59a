#pragma once

#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/machine/rbm.hpp>

namespace harmonium {

/// The moments of all visible units on a split, by its rows' weights. A deep machine's upper units count as even odds.
Moments visible_moments(const Rbm& rbm, const Split& split);

struct StartSettings {
    /// The weights' standard deviation, in the units' own scales.
    double weights = 0.01;
    /// For visible units on all reals: the mixture weight of one active hidden unit, relative to none.
    double tau = 0.1;
};

/// Gives a new model its first parameters, from the moments of its training rows.
void initialize(Rbm& rbm, const Moments& training, const StartSettings& settings, Random random);

/// Matches the base's visible units to the data.
void match_visible_base(Rbm& rbm, const Moments& training);

/// Matches the base's hidden units, in every layer, to their states on at most `rows` evenly spaced rows of a loader.
void match_hidden_base(Rbm& rbm, BatchLoader& training, int rows, Random random);

} // namespace harmonium
