#pragma once

#include <algorithm>
#include <harmonium/backend.hpp>

namespace harmonium::cpu {

inline int divide_up(int count, int step) { return count / step + (count % step != 0 ? 1 : 0); }

/// Cuts a matrix into strips of columns, and each strip into bands of rows. Tiles are numbered strip by
/// strip, so a thread's share of them is a range of columns, and stays in its cache from one operation to the next.
struct Tiling {
    int rows;
    int cols;
    int strips;
    int bands;
    /// Strips begin at multiples of this.
    int step = philox::block;

    int count() const { return strips * bands; }

    Tile operator[](int index) const {
        const std::int64_t steps = divide_up(cols, step);
        const auto col_at = [&](int strip) {
            return static_cast<int>(std::min<std::int64_t>(steps * strip / strips * step, cols));
        };
        const auto row_at = [&](int band) { return static_cast<int>(std::int64_t{rows} * band / bands); };
        return {row_at(index % bands), row_at(index % bands + 1), col_at(index / bands), col_at(index / bands + 1)};
    }
};

} // namespace harmonium::cpu
