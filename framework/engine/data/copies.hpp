#pragma once

#include <harmonium/source.hpp>

namespace harmonium {

/// For each row, the first row that it is a copy of, which is mostly itself.
///
/// Equal rows are copies unless chance explains them. It does where the table also holds a row that differs in just
/// one cell, since such rows lie where rows are dense; and in a table that is drawn from few patterns, all seen often.
std::vector<int> originals_of(const Dataset& data);

} // namespace harmonium
