#pragma once

#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/machine/rbm.hpp>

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

/// The hidden states of chains that have cooled from the base to the model in `sweeps` sweeps, and then
/// run a quarter as long again. They reach more modes than chains that start cold, so they suit a picture.
Rows annealed_hidden_states(const Rbm& rbm, int chains, int sweeps, Random& random);

/// A matrix in a back end's memory as rows on the host.
Rows to_rows(Backend& backend, ConstMatrix values);

} // namespace harmonium
