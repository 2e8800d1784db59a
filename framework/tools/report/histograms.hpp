#pragma once

#include "engine/model/stack.hpp"
#include "tools/report/sample_charts.hpp"

namespace harmonium {

inline constexpr std::string_view histogram_name = "histogram-";

/// Each column's distribution in the training rows and in samples, both in the table's own columns. Of a wide table it
/// shows those that differ most. `left_out` rises.
std::vector<Figure> histograms(const Schema& columns, const Rows& rows, std::span<const float> weights,
                               const Rows& samples, std::span<const int> left_out);

} // namespace harmonium
