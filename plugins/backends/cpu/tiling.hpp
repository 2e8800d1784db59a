#pragma once

#include <algorithm>
#include <harmonium/backend.hpp>

namespace harmonium::cpu {

inline int divide_up(int count, int step) { return count / step + (count % step != 0 ? 1 : 0); }

inline bool is_same(ConstMatrix first, ConstMatrix second) {
    return first.data == second.data && first.rows == second.rows && first.cols == second.cols &&
           first.stride == second.stride;
}

/// In elements of a simple kernel.
inline constexpr double least_shared_work = 12'000;

inline bool is_tall(int rows) { return rows >= 256; }

/// Threads share out a tall or narrow matrix by its rows, which keeps a thread's part in one piece. Any other goes by
/// columns, so that a thread needs only its own share of the weights.
inline bool goes_by_rows(int rows, int cols) { return is_tall(rows) || (rows >= 64 && cols <= 256); }

/// Cuts a matrix into strips of columns and bands of rows. Tiles are numbered so that a thread's share of them
/// is a range of columns or of rows, and stays in its cache from one operation to the next.
struct Tiling {
    int rows;
    int cols;
    int strips;
    int bands;
    /// Strips begin at multiples of this.
    int step = philox::block;

    int count() const { return strips * bands; }
    int band_of(int index) const { return goes_by_rows(rows, cols) ? index / strips : index % bands; }
    int strip_of(int index) const { return goes_by_rows(rows, cols) ? index % strips : index / bands; }

    Tile operator[](int index) const {
        const std::int64_t steps = divide_up(cols, step);
        const auto col_at = [&](int strip) {
            return static_cast<int>(std::min<std::int64_t>(steps * strip / strips * step, cols));
        };
        const auto row_at = [&](int band) { return static_cast<int>(std::int64_t{rows} * band / bands); };
        const int band = band_of(index);
        const int strip = strip_of(index);
        return {row_at(band), row_at(band + 1), col_at(strip), col_at(strip + 1)};
    }
};

/// An element's result depends on neither its tile nor its thread, so the tiles may follow the thread count.
inline Tiling kernel_tiling(const Grid& grid, bool whole_rows, int threads) {
    if (threads == 1 || static_cast<double>(grid.rows) * grid.cols * grid.depth < least_shared_work) {
        return {grid.rows, grid.cols, 1, 1};
    }
    const int narrowest = grid.rows < threads ? philox::block : 3 * philox::block / 2;
    const int strips =
        whole_rows || goes_by_rows(grid.rows, grid.cols) ? 1 : std::clamp(grid.cols / narrowest, 1, threads);
    return {grid.rows, grid.cols, strips, std::min(grid.rows, divide_up(2 * threads, strips))};
}

} // namespace harmonium::cpu
