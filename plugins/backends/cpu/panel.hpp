#pragma once

#include "pattern.hpp"
#include "vectors.hpp"

#include <algorithm>
#include <bit>

namespace harmonium::cpu {

/// A panel is 64 rows of the right factor, eight vectors wide: at most 32 KiB, so it stays in the first
/// cache while every row of the output passes over it.
inline constexpr int panel_rows = Pattern::word_bits;
inline constexpr int panel_vectors = 8;

template <class Set> struct Panel {
    static constexpr int width = Set::width;
    static constexpr int stride = panel_vectors * width;

    alignas(64) std::array<float, static_cast<std::size_t>(panel_rows) * stride> values;

    /// Copies the rows that are `needed` of a block, times `scale`, and pads them with zeros to whole vectors.
    HM_FN void pack(ConstMatrix block, float scale, std::uint64_t needed) {
        const int whole = block.cols / width * width;
        for (; needed != 0; needed &= needed - 1) {
            const int k = std::countr_zero(needed);
#pragma GCC unroll 8
            for (int col = 0; col < whole; col += width) {
                Lanes<Set> lanes;
                lanes.load(&block(k, col));
                lanes.values *= scale;
                lanes.store(&values[k * stride + col]);
            }
            if (whole < block.cols) {
                Lanes<Set> lanes;
                Set::load_first(&block(k, whole), block.cols - whole, lanes.values);
                lanes.values *= scale;
                lanes.store(&values[k * stride + whole]);
            }
        }
    }

    /// The same for a block that is stored as its transpose.
    HM_FN void pack_transposed(ConstMatrix block, float scale) {
        for (int col = 0; col < block.rows; col += width) {
            for (int k = 0; k < block.cols; k += width) {
                std::array<Lanes<Set>, width> square;
                const bool whole = col + width <= block.rows && k + width <= block.cols;
#pragma GCC unroll 16
                for (int line = 0; line < width; ++line) {
                    if (whole) {
                        square[line].load(&block(col + line, k));
                    } else {
                        const bool inside = col + line < block.rows;
                        Set::load_first(&block(inside ? col + line : col, k),
                                        inside ? std::min(width, block.cols - k) : 0, square[line].values);
                    }
                }
                transpose<Set>(square);
#pragma GCC unroll 16
                for (int line = 0; line < width; ++line) {
                    square[line].values *= scale;
                    square[line].store(&values[(k + line) * stride + col]);
                }
            }
        }
    }
};

} // namespace harmonium::cpu
