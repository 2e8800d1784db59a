#pragma once

#include "lanes.hpp"
#include "lists.hpp"
#include "tiling.hpp"

// The one inner loop of the native products: sums of listed rows of 14-bit integers.
namespace harmonium::cpu {

inline constexpr int word_bits = Pattern::word_bits;
inline constexpr int largest_entry = 8191;
/// Rows are listed by 16-bit numbers, and one more holds zeros.
inline constexpr int most_panel_rows = (1 << 16) - word_bits;

inline int words_for(int units) { return divide_up(units, word_bits); }
inline int padded(int units) { return words_for(units) * word_bits; }

/// A *panel* is a strip of a matrix that stays in the cache while many lists pass over it. Its words hold two entries
/// each, a vector's width apart. The lower one is raised above 0, so that four rows add up without a carry from one
/// half into the other.
inline constexpr std::uint32_t raised_zero = largest_entry + 1;

template <class Bits> HM_FN Bits paired(const Bits& lower, const Bits& upper) {
    return (upper << 16U) + (lower + raised_zero);
}

/// Numbers of rows, which the row of zeros fills up to a multiple of four.
struct RowList {
    /// What a list may write beyond its rows.
    static constexpr int slack = 16;

    const std::uint16_t* rows = nullptr;
    int fours = 0;

    RowList() = default;
    /// Lists the ones of `word_of(index)` at `memory`, and moves that on.
    template <class Words>
    HM_FN RowList(std::uint16_t*& memory, int words, int zero_row, const Words& word_of) : rows(memory) {
        std::uint16_t* end = memory;
        for (int word = 0; word < words; ++word) {
            end = append_ones(end, word, word_of(word));
        }
        std::fill_n(end, 4, static_cast<std::uint16_t>(zero_row));
        fours = static_cast<int>(end - rows + 3) / 4;
        memory += 4 * static_cast<std::ptrdiff_t>(fours);
    }
};

/// The sums of the first 2 `Pairs` vectors of a panel's `Cols` columns. They are exact, and cannot overflow.
template <class Set, int Cols, int Pairs = Cols / Set::width / 2> class PanelSums {
    using S = Simd<Set>;
    using Bits = typename S::Bits;

  public:
    template <int Sign> HM_FN void add(const std::uint32_t* panel, const RowList& list) {
        raised_ += Sign * list.fours;
        for (const std::uint16_t *at = list.rows, *end = at + 4 * std::ptrdiff_t{list.fours}; at != end; at += 4) {
            const auto row = [&](int index) { return panel + at[index] * std::size_t{Cols / 2}; };
            const std::array rows{row(0), row(1), row(2), row(3)};
#pragma GCC unroll 8
            for (int pair = 0; pair < Pairs; ++pair) {
                const int word = pair * S::width;
                const Bits four = (S::load(rows[0] + word) + S::load(rows[1] + word)) +
                                  (S::load(rows[2] + word) + S::load(rows[3] + word));
                words_[pair] = Sign > 0 ? words_[pair] + four : words_[pair] - four;
                uppers_[pair] =
                    Sign > 0 ? uppers_[pair] + S::shift_down(four, 16) : uppers_[pair] - S::shift_down(four, 16);
            }
        }
    }

    /// In two's complement.
    HM_FN Bits operator[](int vector) const {
        const int pair = vector / 2;
        return vector % 2 == 1
                   ? uppers_[pair]
                   : words_[pair] - (uppers_[pair] << 16U) - static_cast<std::uint32_t>(raised_) * 4 * raised_zero;
    }

  private:
    std::array<Bits, Pairs> words_{};
    std::array<Bits, Pairs> uppers_{};
    int raised_ = 0;
};

/// Calls `loop(pairs)`, as a function of its own, with a constant number of pairs of vectors that covers the columns.
template <class Set, int Cols, int Pairs = Cols / Set::width / 2, class Loop>
HM_FN void with_pairs(int cols, const Loop& loop) {
    if constexpr (Pairs > 1) {
        if (cols <= Pairs * Set::width) {
            with_pairs<Set, Cols, Pairs / 2>(cols, loop);
            return;
        }
    }
    Set::apart([&] { loop(std::integral_constant<int, Pairs>()); });
}

} // namespace harmonium::cpu
