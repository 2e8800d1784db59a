#pragma once

#include "engine/data/named_dataset.hpp"

namespace harmonium {

/// Leaves out the rows that sum up others: sums at the top or the bottom, and sums or means beside a word such as
/// "Total".
void leave_out_totals(Host& host, NamedDataset& named);

} // namespace harmonium
