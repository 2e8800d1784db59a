#pragma once

#include <cstdint>
#include <harmonium/layer.hpp>

namespace harmonium {

/// log2 of the number of a layer's states; infinite if any unit is continuous.
double log2_state_count(const Layer& layer);

/// Writes the states with the numbers from `first` on, one in each row of `out`. The first unit changes fastest.
void write_states(Backend& backend, const Layer& layer, std::int64_t first, Matrix out);

} // namespace harmonium
