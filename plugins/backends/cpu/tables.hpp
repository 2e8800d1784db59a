#pragma once

#include "loops.hpp"

// The method of four Russians: rows share tables of the sums of four steps, and each takes one addition for the four,
// and no branch. The right factor's rows are padded to whole vectors.
namespace harmonium::cpu {

/// All 16 sums of each four of one word's rows, in 32 KiB at most.
template <class Set, int Vectors> struct Table {
    static constexpr int groups = Pattern::word_bits / 4;
    static constexpr int entry = Vectors * Set::width;

    alignas(64) std::array<float, std::size_t{groups} * 16 * entry> values;

    HM_FN void fill(ConstMatrix rows) {
        for (int group = 0; group < groups; ++group) {
            for (int col = 0; col < entry; col += Set::width) {
                std::array<Lanes<Set>, 16> sums;
                sums[0] = Lanes<Set>{};
#pragma GCC unroll 4
                for (int bit = 0; bit < 4; ++bit) {
                    Lanes<Set> term{};
                    if (4 * group + bit < rows.rows) {
                        term.load(&rows(4 * group + bit, col));
                    }
                    const int known = 1 << bit;
#pragma GCC unroll 8
                    for (int lower = 0; lower < known; ++lower) {
                        sums[known + lower].values = sums[lower].values + term.values;
                    }
                }
#pragma GCC unroll 16
                for (int index = 0; index < 16; ++index) {
                    sums[index].store(&values[(group * 16 + index) * entry + col]);
                }
            }
        }
    }

    HM_FN void add_to(Sums<Set, Vectors>& sums, std::uint64_t bits) const {
#pragma GCC unroll 16
        for (int group = 0; group < groups; ++group) {
            sums.add(in_one_register(values.data() + (bits >> 4 * group & 15U) * entry) + group * 16 * entry,
                     Set::width);
        }
    }
};

/// The part's right factor has the rows of one word, and `words` is that word of each of the tile's rows.
template <class Set> HM_FN void add_grouped_rows(const Part<Set>& whole, const std::uint64_t* words) {
    constexpr int widest = std::min<int>(128 / sizeof(Lanes<Set>), 4);
    in_parts<widest>(whole, [words]<int Vectors>(Count<Vectors>, const Part<Set> part) {
        Table<Set, Vectors> table;
        table.fill(part.right);
        for (int index = 0, count = part.set->count; index < count; ++index) {
            const int row = part.set->rows[index];
            Sums<Set, Vectors> sums;
            sums.start(part, row, part.add);
            table.add_to(sums, words[row]);
            sums.store(part, row);
        }
    });
}

} // namespace harmonium::cpu
