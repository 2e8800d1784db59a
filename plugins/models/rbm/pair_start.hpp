#pragma once

#include <harmonium/machine/batch_loader.hpp>

namespace harmonium {

/// Gives up to `most` hidden units of a new machine a pair of visible bits or categories each: those that are on
/// together far more often than chance lets any of so many pairs be. In a table that is wider than long, noise
/// outweighs such a pair in every direction of many units, so training from random weights seldom finds it.
void start_at_pairs(Rbm& rbm, const Split& training, int most, Random random);

} // namespace harmonium
