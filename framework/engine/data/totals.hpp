#pragma once

#include "engine/data/named_dataset.hpp"

namespace harmonium {

/// Leaves out the rows that sum up others: sums at the top or the bottom, and sums or means beside a word such as
/// "Total". `known` are the columns of the training rows, if these are later ones.
void leave_out_totals(Host& host, NamedDataset& named, const Columns& known);

} // namespace harmonium
