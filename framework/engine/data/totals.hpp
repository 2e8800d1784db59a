#pragma once

#include <harmonium/source.hpp>

namespace harmonium {

/// Leaves out the rows that sum up others: sums at the top or the bottom, and sums or means beside a word such as
/// "Total". `known` are the columns of the training rows, if these are later ones.
void leave_out_totals(Host& host, Table& data, const Schema& known);

} // namespace harmonium
