#pragma once

#include <harmonium/machine/rows.hpp>
#include <harmonium/source.hpp>
#include <string>

namespace harmonium {

enum class Shading : std::uint8_t {
    /// From black at the smallest value of all rows to white at the largest.
    shared_range,
    /// Grey is 0, and each row's largest magnitude is black or white.
    signed_each,
};

/// Rows as a PNG picture. Each is a tile of the given shape or, if there is none, a square where the width
/// allows it and otherwise one line of a heat map. Tiles come in runs of `together`, which stand apart and which no
/// line end splits.
std::string mosaic_png(const Rows& rows, ImageShape shape, Shading shading, int together = 1);

} // namespace harmonium
