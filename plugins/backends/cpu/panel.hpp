#pragma once

#include "loops.hpp"

// Products in floats. Every way but that of the tables adds a row's steps one by one and in order, so all give the same
// bytes, and a tile may choose among them.
namespace harmonium::cpu {

/// One word's rows of a right factor, times the product's scale. It stays in the first cache while all rows pass over
/// it.
template <class Set> struct Panel {
    static constexpr int width = Set::width;
    static constexpr int stride = widest_part * width;

    alignas(64) std::array<float, std::size_t{Pattern::word_bits} * stride> values;

    HM_FN ConstMatrix view(int steps, int cols) const { return {values.data(), steps, cols, stride}; }

    /// Copies the rows that are `needed`, and pads them with zeros to whole vectors.
    HM_FN void pack(ConstMatrix block, float scale, std::uint64_t needed) {
        const int whole = block.cols / width * width;
        for (; needed != 0; needed &= needed - 1) {
            const int step = std::countr_zero(needed);
            Lanes<Set> lanes;
#pragma GCC unroll 8
            for (int col = 0; col < whole; col += width) {
                lanes.load(&block(step, col));
                lanes.values *= scale;
                lanes.store(&values[step * stride + col]);
            }
            if (whole < block.cols) {
                Set::load_first(&block(step, whole), block.cols - whole, lanes.values);
                lanes.values *= scale;
                lanes.store(&values[step * stride + whole]);
            }
        }
    }

    HM_FN void pack_transposed(ConstMatrix stored, float scale) {
        write_transposed<Set>({values.data(), stored.cols, stored.rows, stride}, stored, scale);
    }
};

/// The left factor's entry for a tile's row r and the step k is at r * row_step + k * depth_step.
struct Factors {
    const float* data;
    std::int64_t row_step;
    std::int64_t depth_step;

    HM_FN Factors from(int step) const { return {data + step * depth_step, row_step, depth_step}; }
};

/// Asks for a row of the output, into the first cache, where a tile has no room beside a panel.
template <int Vectors, class Set> HM_FN void prefetch_sums(const Part<Set>& part, int row) {
    constexpr int line = Buffer<float>::line;
#pragma GCC unroll 8
    for (int col = 0; col < Vectors * Set::width; col += line) {
        __builtin_prefetch(&part.out(row, col));
    }
}

/// The rows that have work in a panel, with their words. A test in the loop over them would often be mispredicted.
struct Visits {
    struct Visit {
        std::uint64_t bits;
        int row;
    };
    /// With an empty one after the last, which the loop looks ahead to.
    std::array<Visit, most_tile_rows + 1> list;
    int count = 0;

    HM_FN Visits(const RowSet& set, const std::uint64_t* words, bool skips_empty) {
        int found = 0;
        for (int index = 0, end = set.count; index < end; ++index) {
            const int row = set.rows[index];
            list[found] = {words[row], row};
            found += static_cast<int>(words[row] != 0) | static_cast<int>(!skips_empty);
        }
        list[found] = {};
        count = found;
    }
};

/// Adds the rows of a panel that each row's word names, times their factors if there are any.
template <class Set, class... Given>
HM_FN void add_selected_rows(const Part<Set>& whole, const std::uint64_t* words, Given... factors) {
    with_width<widest_part>(whole, [words, factors...]<int Vectors>(Count<Vectors>, const Part<Set> part) {
        const Visits visits(*part.set, words, part.add);
        Visits::Visit next = visits.list[0];
        for (int index = 0, count = visits.count; index < count; ++index) {
            const int row = next.row;
            std::uint64_t bits = next.bits;
            next = visits.list[index + 1];
            Sums<Set, Vectors> sums;
            sums.start(part, row, part.add);
            prefetch_sums<Vectors>(part, next.row);
            for (; bits != 0; bits &= bits - 1) {
                const std::int64_t step = std::countr_zero(bits);
                const float* values = in_one_register(part.right.data + step * Panel<Set>::stride);
                if constexpr (sizeof...(factors) == 0) {
                    sums.add(values, Set::width);
                } else {
                    Sums<Set, Vectors> term;
                    term.load(values, Set::width);
                    (sums.add(factors.data[row * factors.row_step + step * factors.depth_step], term), ...);
                }
            }
            sums.store(part, row);
        }
    });
}

/// Several rows at once, so that each vector of the panel is loaded once for all of them.
template <int Vectors, int Rows, class Set>
HM_FN void add_all_from(int index, const Part<Set>& part, const Factors& factors) {
    for (; index + Rows <= part.set->count; index += Rows) {
        std::array<Sums<Set, Vectors>, Rows> sums;
        std::array<const float*, Rows> lefts;
#pragma GCC unroll 8
        for (int line = 0; line < Rows; ++line) {
            lefts[line] = factors.data + part.set->rows[index + line] * factors.row_step;
            sums[line].start(part, part.set->rows[index + line], part.add);
        }
        const float* values = part.right.data;
        for (std::int64_t k = 0, at = 0; k < part.right.rows;
             ++k, at += factors.depth_step, values += Panel<Set>::stride) {
            Sums<Set, Vectors> term;
            term.load(values, Set::width);
#pragma GCC unroll 8
            for (int line = 0; line < Rows; ++line) {
                sums[line].add(lefts[line][at], term);
            }
        }
#pragma GCC unroll 8
        for (int line = 0; line < Rows; ++line) {
            sums[line].store(part, part.set->rows[index + line]);
        }
    }
    if constexpr (Rows > 1) {
        add_all_from<Vectors, Rows / 2>(index, part, factors);
    }
}

template <class Set> HM_FN void add_all_rows(const Part<Set>& whole, Factors factors) {
    // A register stays free for each vector of a row of the panel.
    in_parts<Set::registers / 8>(whole, [factors]<int Vectors>(Count<Vectors>, const Part<Set> part) {
        add_all_from<Vectors, std::min(Set::registers * 3 / 4 / Vectors, 8)>(0, part, factors);
    });
}

} // namespace harmonium::cpu
