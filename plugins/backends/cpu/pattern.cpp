#include "pattern.hpp"

#include "tiling.hpp"
#include "vectors.hpp"

#include <bit>
#include <numeric>

namespace harmonium::cpu {
namespace {

constexpr int side = Pattern::word_bits;

/// x² - x is 0 only for 0 and 1.
template <class Set> struct Others {
    typename Set::Ints seen{};

    HM_FN void add(const Lanes<Set>& lanes) {
        seen |= reinterpret_cast<typename Set::Ints>(lanes.values * lanes.values - lanes.values);
    }
    HM_FN std::uint64_t lanes() const { return Set::nonzero(reinterpret_cast<typename Set::Vector>(seen)); }
};

/// `others(index)` collects the vector at that index.
template <class Set, class Collect>
HM_FN std::uint64_t scan_word(const float* values, int count, const Collect& others) {
    std::uint64_t bits = 0;
    Lanes<Set> lanes;
    if (count == side) {
#pragma GCC unroll 16
        for (int index = 0; index < side; index += Set::width) {
            lanes.load(values + index);
            bits |= Set::nonzero(lanes.values) << index;
            others(index / Set::width).add(lanes);
        }
        return bits;
    }
#pragma GCC unroll 16
    for (int index = 0; index < side; index += Set::width) {
        if (index < count) {
            Set::load_first(values + index, std::min(Set::width, count - index), lanes.values);
            bits |= Set::nonzero(lanes.values) << index;
            others(index / Set::width).add(lanes);
        }
    }
    return bits;
}

std::uint64_t first_bits(int count) { return ~std::uint64_t{0} >> (side - count); }

} // namespace

bool looks_dense(ConstMatrix matrix) {
    constexpr std::int64_t probes = 48;
    int others = 0;
    for (std::int64_t probe = 0; probe < probes; ++probe) {
        const float entry = matrix(static_cast<int>(probe * matrix.rows / probes),
                                   static_cast<int>(probe * 29 % probes * matrix.cols / probes));
        others += entry != 0 && entry != 1 ? 1 : 0;
    }
    return 3 * others > 2 * probes;
}

void Pattern::reserve(int rows, int depth) {
    const std::size_t size = std::max(bits_.size(), static_cast<std::size_t>(rows) * divide_up(depth, side));
    bits_.resize(size);
    others_.resize(size);
}

View<const std::uint64_t> Pattern::words(int rows, int depth) const {
    return {bits_.data(), divide_up(depth, side), rows, rows};
}

void Pattern::scan(CpuVariant variant, ConstMatrix left, const Tile& tile) {
    const auto bits = view_of(bits_, 0, left.rows);
    const auto flags = view_of(others_, 0, left.rows);
    with_set(variant, [=]<class Set>(Set) {
        for (int row = tile.first_row; row < tile.end_row; ++row) {
            Others<Set> others;
            bool is_real = false;
            for (int col = tile.first_col; col < tile.end_col; col += side) {
                const int count = std::min(side, tile.end_col - col);
                const std::uint64_t word =
                    is_real ? first_bits(count)
                            : scan_word<Set>(&left(row, col), count, [&](int) -> auto& { return others; });
                // Real-valued rows show at a glance, and are read no further.
                is_real = is_real || (col == tile.first_col && word == first_bits(count) && others.lanes() != 0);
                bits(col / side, row) = word;
                flags(col / side, row) = 0;
            }
            flags(tile.first_col / side, row) = others.lanes() != 0 ? 1 : 0;
        }
    });
}

void Pattern::scan_transposed(CpuVariant variant, ConstMatrix left, int word) {
    const int first_col = word * side;
    const int cols = std::min(side, left.cols - first_col);
    const auto bits = view_of(bits_, 0, left.cols).col_range(first_col, cols);
    const auto flags = view_of(others_, 0, left.cols).col_range(first_col, cols);
    with_set(variant, [&]<class Set>(Set) {
        std::uint64_t other_cols = 0;
        for (int first_row = 0; first_row < left.rows; first_row += side) {
            const int count = std::min(side, left.rows - first_row);
            std::array<Others<Set>, side / Set::width> others;
            std::array<std::uint64_t, side> words{};
            bool is_real = false;
            for (int row = 0; row < count && !is_real; ++row) {
                words[row] = scan_word<Set>(&left(first_row + row, first_col), cols,
                                            [&](int index) -> auto& { return others[index]; });
                if (row == 0 || row == count - 1) {
                    for (int index = 0; index < side / Set::width; ++index) {
                        other_cols |= others[index].lanes() << index * Set::width;
                    }
                    is_real = row == 0 && (other_cols & words[0]) == first_bits(cols);
                }
            }
            is_real ? words.fill(first_bits(count)) : transpose_bits(words);
            std::copy_n(words.data(), cols, &bits(first_row / side, 0));
            for (int col = 0; col < cols; ++col) {
                flags(first_row / side, col) = other_cols >> col & 1U;
            }
        }
    });
}

Census Pattern::census(CpuVariant variant, const Product& product) const {
    const int rows = product.transpose_left ? product.left.cols : product.left.rows;
    const std::int64_t words = std::int64_t{rows} * divide_up(product.depth(), side);
    // One word in so many tells the density well enough.
    const std::int64_t every = words / 128 | 1;
    std::int64_t ones = 0;
    std::uint8_t others = 0;
    with_set(variant, [&]<class Set>(Set) {
        for (std::int64_t at = 0; at < words; at += every) {
            ones += every * std::popcount(bits_[at]);
        }
        others = std::accumulate(others_.begin(), others_.begin() + words, others, std::bit_or<std::uint8_t>());
    });
    return {static_cast<double>(ones) / static_cast<double>(product.left.size()), others == 0,
            others == 0 && is_worth_tables(ones, product.left.size(), rows)};
}

void Pattern::describe(CpuVariant variant, const Product& product, const Tile& tile, Row* out) const {
    const int rows = product.transpose_left ? product.left.cols : product.left.rows;
    const int depth = product.depth();
    with_set(variant, [&]<class Set>(Set) {
        for (int row = tile.first_row; row < tile.end_row; ++row) {
            int ones = 0;
            unsigned others = 0;
            for (std::size_t at = row, word = 0; word * side < static_cast<std::size_t>(depth); ++word, at += rows) {
                ones += std::popcount(bits_[at]);
                others |= others_[at];
            }
            out[row - tile.first_row] = {ones, others == 0};
        }
    });
}

} // namespace harmonium::cpu
