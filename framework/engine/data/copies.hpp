#pragma once

#include <harmonium/source.hpp>
#include <set>

namespace harmonium {

/// For each row, the first row that it is a copy of, which is mostly itself.
///
/// Equal rows are copies unless chance explains them. It does where the table also holds a row that differs in just
/// one cell, since such rows lie where rows are dense; and in a table that is drawn from few patterns, all seen often.
std::vector<int> originals_of(const Table& data);

/// For each column, the values that repeat only because their row does; only `columns` are searched. Chance explains
/// the repeat if a row with another value there has the same other cells. Each row stands for its `copies`.
std::vector<std::set<float>> values_of_copied_rows(const Rows& rows, std::span<const float> copies,
                                                   const std::vector<int>& columns);

} // namespace harmonium
