#pragma once

#include <harmonium/toolkit/dense.hpp>

namespace harmonium {

/// The lower triangle of the correlations of standardised columns, which may have missing cells. `weights` has one for
/// each row, or none.
algebra::Dense correlations_of(const Rows& scores, std::span<const float> weights);

} // namespace harmonium
