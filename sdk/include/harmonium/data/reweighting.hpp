#pragma once

#include <harmonium/core/plugin.hpp>
#include <harmonium/machine/rows.hpp>
#include <vector>

namespace harmonium {

/// For each row, 1 / the number of rows, itself included, that equal it in at least the share `identity` of the
/// columns. NaN equals NaN. It compares all pairs, on the host's threads and in linear memory.
std::vector<float> neighbour_weights(Host& host, const Rows& rows, double identity);

/// For each row, the first one to which a chain of such neighbours links it.
std::vector<int> neighbour_groups(Host& host, const Rows& rows, double identity);

} // namespace harmonium
