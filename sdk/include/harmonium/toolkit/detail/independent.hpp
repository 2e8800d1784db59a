#pragma once

#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/machine/rbm.hpp>

namespace harmonium {

/// Gives a machine without hidden or label units, and its base, the parameters under which the rows are likeliest.
/// Matching moments does that for most unit types, and is only the start for one with further parameters.
void fit_independent(Rbm& rbm, const Split& training);

} // namespace harmonium
