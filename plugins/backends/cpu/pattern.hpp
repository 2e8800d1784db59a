#pragma once

#include "thread_pool.hpp"

#include <cstdint>
#include <harmonium/backend.hpp>
#include <vector>

namespace harmonium::cpu {

/// Whether a spread of the entries is mostly neither 0 nor 1.
bool looks_dense(ConstMatrix matrix);

/// What a left factor is like as a whole.
struct Census {
    /// The share of its entries that are not zero, roughly.
    double density;
    bool is_binary;
    /// It is binary, and its rows sum by groups of four steps. That rounds differently, so no tile has a say in it.
    bool is_grouped;
};

/// Where a product's left factor is not zero, as a bit for each row of the output and each step k of the sum. A row
/// that is not binary may have bits for some of its zeros too.
class Pattern {
  public:
    static constexpr int word_bits = 64;

    struct Row {
        int ones;
        /// All its entries are 0 or 1.
        bool is_binary;
    };

    /// Makes room for a scan.
    void reserve(int rows, int depth);

    /// Scans a tile of a left factor that is stored as it is used.
    void scan(CpuVariant variant, ConstMatrix left, const Tile& tile);
    /// Scans the stored columns from 64 `word` on, of one that is stored as its transpose.
    void scan_transposed(CpuVariant variant, ConstMatrix left, int word);

    /// The bits of the steps from 64 `word` on, as one word for each of the output's `rows` rows.
    View<const std::uint64_t> words(int rows, int depth) const;
    /// Describes the rows of a tile.
    void describe(CpuVariant variant, const Product& product, const Tile& tile, Row* out) const;
    /// Of a factor that has been scanned as a whole.
    Census census(CpuVariant variant, const Product& product) const;

  private:
    std::vector<std::uint64_t> bits_;
    /// Beside the bits: not 0 somewhere in each row that is not binary.
    std::vector<std::uint8_t> others_;
};

/// Exchanges the off-diagonal blocks of every square of side 2 Half along the diagonal, then their quarters.
template <int Half = 32> HM_FN void transpose_bits(std::array<std::uint64_t, Pattern::word_bits>& words) {
    constexpr std::uint64_t low_halves = ~std::uint64_t{0} / ((std::uint64_t{1} << Half) + 1);
    for (int first = 0; first < Pattern::word_bits; first += 2 * Half) {
        for (int index = first; index < first + Half; ++index) {
            const std::uint64_t differing = (words[index] >> Half ^ words[index + Half]) & low_halves;
            words[index] ^= differing << Half;
            words[index + Half] ^= differing;
        }
    }
    if constexpr (Half > 1) {
        transpose_bits<Half / 2>(words);
    }
}

/// From this share of ones on, tables of the sums of four rows are quicker than adding the rows one by one.
inline bool is_worth_tables(std::int64_t ones, std::int64_t entries, int rows) {
    constexpr int fewest_rows = 32;
    return rows >= fewest_rows && 16 * ones > 5 * entries;
}

} // namespace harmonium::cpu
