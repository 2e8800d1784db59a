#include "pattern.hpp"

#include "tiling.hpp"
#include "vectors.hpp"

#include <bit>

namespace harmonium::cpu {
namespace {

constexpr int side = Pattern::word_bits;

struct Census {
    std::int64_t nonzeros = 0;
    /// Nonzero if any entry is neither 0 nor 1.
    std::uint64_t others = 0;
};

template <class Set> HM_FN std::uint64_t scan_word(const float* values, int count, Census& census) {
    std::uint64_t nonzero = 0;
    std::uint64_t not_one = 0;
    int index = 0;
#pragma GCC unroll 4
    for (; index + Set::width <= count; index += Set::width) {
        nonzero |= Set::unlike(values + index, 0) << index;
        not_one |= Set::unlike(values + index, 1) << index;
    }
    for (; index < count; ++index) {
        nonzero |= std::uint64_t{values[index] != 0} << index;
        not_one |= std::uint64_t{values[index] != 1} << index;
    }
    census.nonzeros += std::popcount(nonzero);
    census.others |= nonzero & not_one;
    return nonzero;
}

/// Exchanges the off-diagonal blocks of every square of side 2 Half along the diagonal, then their quarters.
template <int Half> HM_FN void transpose_bits(std::array<std::uint64_t, side>& words) {
    constexpr std::uint64_t low_halves = ~std::uint64_t{0} / ((std::uint64_t{1} << Half) + 1);
    for (int first = 0; first < side; first += 2 * Half) {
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

struct Scan {
    ConstMatrix left;
    bool transposed;
    std::uint64_t* bits;
    /// Of the output.
    std::size_t rows;

    /// The stored columns from 64 `word` on, of all stored rows.
    template <class Set> HM_FN void strip(int word, Census& total) const {
        const int first_col = word * side;
        const int cols = std::min(side, left.cols - first_col);
        Census census;
        for (int first_row = 0; first_row < left.rows; first_row += side) {
            const int count = std::min(side, left.rows - first_row);
            std::array<std::uint64_t, side> words{};
            for (int row = 0; row < count; ++row) {
                const float* values = &left(first_row + row, first_col);
                words[row] = cols == side ? scan_word<Set>(values, side, census) : scan_word<Set>(values, cols, census);
            }
            if (transposed) {
                transpose_bits<side / 2>(words);
                std::copy_n(words.data(), cols, &bits[first_row / side * rows + first_col]);
            } else {
                std::copy_n(words.data(), count, &bits[word * rows + first_row]);
            }
        }
        total = census;
    }

    HARMONIUM_BASELINE void baseline(int word, Census& census) const { strip<Baseline>(word, census); }
    HARMONIUM_AVX2 void avx2(int word, Census& census) const { strip<Avx2>(word, census); }
    HARMONIUM_AVX512 void avx512(int word, Census& census) const { strip<Avx512>(word, census); }
};

/// Real-valued rows show at a glance: a spread of entries has no zero, and is not all ones.
bool plainly_dense(ConstMatrix matrix) {
    constexpr std::int64_t probes = 48;
    bool all_ones = true;
    for (std::int64_t probe = 0; probe < probes; ++probe) {
        const float entry = matrix(static_cast<int>(probe * matrix.rows / probes),
                                   static_cast<int>(probe * 29 % probes * matrix.cols / probes));
        if (entry == 0) {
            return false;
        }
        all_ones = all_ones && entry == 1;
    }
    return !all_ones;
}

Method method_for(double density, bool binary, int rows) {
    // In rows of the right factor that are added for each row of the output and each 64 steps.
    constexpr double dense_cost = 40;
    const double table_cost = 14 + 600.0 / rows;
    const double selected_cost = side * density;
    if (binary && table_cost < std::min(selected_cost, dense_cost)) {
        return Method::tabulated;
    }
    if (selected_cost > dense_cost) {
        return Method::dense;
    }
    return binary ? Method::binary : Method::sparse;
}

} // namespace

void Pattern::scan(ThreadPool& pool, CpuVariant variant, const Product& product) {
    const ConstMatrix left = product.left;
    if (plainly_dense(left)) {
        method_ = Method::dense;
        nonzeros_ = left.size();
        return;
    }
    rows_ = product.transpose_left ? left.cols : left.rows;
    bits_.resize(std::max(bits_.size(), static_cast<std::size_t>(rows_) * divide_up(product.depth(), side)));
    const Scan scan{left, product.transpose_left, bits_.data(), static_cast<std::size_t>(rows_)};
    const auto strip = std::array{&Scan::baseline, &Scan::avx2, &Scan::avx512}[static_cast<int>(variant)];
    std::atomic<std::int64_t> nonzeros = 0;
    std::atomic<bool> binary = true;
    pool.run(divide_up(left.cols, side), left.size() > 20'000, [&](int word) {
        Census census;
        (scan.*strip)(word, census);
        nonzeros.fetch_add(census.nonzeros, std::memory_order_relaxed);
        if (census.others != 0) {
            binary.store(false, std::memory_order_relaxed);
        }
    });
    nonzeros_ = nonzeros;
    method_ = method_for(static_cast<double>(nonzeros_) / static_cast<double>(left.size()), binary, rows_);
}

} // namespace harmonium::cpu
