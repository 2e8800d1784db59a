#pragma once

#include <harmonium/source.hpp>

namespace harmonium {

/// Leaves out the rows that lack one of these columns, or have a word there that is too rare to learn from. A column is
/// excused where that would take most training rows, or nearly all with one word or bit of another.
void keep_rows_with_covariates(Host& host, std::span<const int> columns, std::vector<Table>& tables);

} // namespace harmonium
