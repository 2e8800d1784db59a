#pragma once

#include <harmonium/inference/target.hpp>

/// Whole sets of rows through a trained model, from the host and back to it.
namespace harmonium {

/// The hidden units' means given each row; with labels, averaged over p(y | x).
Rows hidden_means(const Rbm& rbm, BatchLoader& rows);

/// One draw of the hidden units given each row, for a model without labels.
Rows hidden_samples(const Rbm& rbm, BatchLoader& rows, Random& random);

/// The data units given rows of hidden states or means: their means, or with `random` one draw.
Rows visible_given(const Rbm& rbm, const Rows& hidden, Random* random = nullptr);

/// The model of p(x, h | y): it has no label units, and the class's weights are in its hidden biases. The same
/// holds for each rung of its ladder.
Rbm given_label(const Rbm& rbm, int label);

/// Divides the energy by `temperature`. The part of a unit's density that has no parameter, such as a count's 1 / x!,
/// is the measure that the energy weighs, and stays. Throws an InputError for a unit type that cannot express the
/// result.
void set_temperature(Rbm& rbm, float temperature);

/// The weights of each hidden unit as a row; where units share theirs, those of the one at this place in each run.
Rows shared_weights(const Rbm& rbm, int place = 0);

} // namespace harmonium
