#include "rounding.hpp"

#include "amx.hpp"
#include "tiling.hpp"
#include "vectors.hpp"

#include <cmath>

namespace harmonium::cpu {
namespace {

/// Under 2^15 by what a sum of floats may be off.
constexpr float largest_sum = 32'700;
constexpr int padding = 64;
constexpr std::int64_t least_shared = 20'000;

/// The tiles follow from the shape alone, since sums are taken tile by tile.
Tiling tiling_of(ConstMatrix matrix) {
    constexpr int side = 256;
    return {matrix.rows, matrix.cols, divide_up(matrix.cols, side), divide_up(matrix.rows, side)};
}

/// The sum and the sum of the magnitudes. Half of |sum| + magnitudes is the furthest that any subset gets from 0.
template <class Set> struct Reach {
    Lanes<Set> sums{};
    Lanes<Set> magnitudes{};

    HM_FN void add(const Lanes<Set>& lanes) {
        using Words = typename Set::Words;
        sums.values += lanes.values;
        magnitudes.values += reinterpret_cast<typename Set::Vector>(reinterpret_cast<Words>(lanes.values) & 0x7fffffff);
    }
};

template <class Set> HM_FN void store_rounded(const Lanes<Set>& lanes, std::int16_t* to) {
    using Few = typename Set::FewShorts;
    *reinterpret_cast<Few*>(to) = __builtin_convertvector(reinterpret_cast<typename Set::Words>(lanes.values), Few);
}

/// Two rows of `columns` and of `rows` take the sums and the magnitudes of a block.
template <class Set> HM_FN void sum_block(ConstMatrix block, Matrix columns, Matrix rows) {
    constexpr int width = Set::width;
    constexpr int height = width / 2;
    std::fill_n(&columns(0, 0), divide_up(block.cols, width) * width, 0.0F);
    std::fill_n(&columns(1, 0), divide_up(block.cols, width) * width, 0.0F);
    for (int first = 0; first < block.rows; first += height) {
        std::array<Reach<Set>, height> along;
        for (int col = 0; col < block.cols; col += width) {
            const bool whole = first + height <= block.rows && col + width <= block.cols;
            Reach<Set> down;
            down.sums.load(&columns(0, col));
            down.magnitudes.load(&columns(1, col));
#pragma GCC unroll 8
            for (int line = 0; line < height; ++line) {
                Lanes<Set> lanes;
                whole ? lanes.load(&block(first + line, col)) : load_padded(block, first + line, col, lanes);
                down.add(lanes);
                along[line].add(lanes);
            }
            down.sums.store(&columns(0, col));
            down.magnitudes.store(&columns(1, col));
        }
        std::array<Lanes<Set>, width> square;
#pragma GCC unroll 8
        for (int line = 0; line < height; ++line) {
            square[line] = along[line].sums;
            square[height + line] = along[line].magnitudes;
        }
        transpose<Set>(square);
#pragma GCC unroll 16
        for (int line = 1; line < width; ++line) {
            square[0].values += square[line].values;
        }
        for (int line = 0; line < std::min(height, block.rows - first); ++line) {
            rows(0, first + line) = square[0].values[line];
            rows(1, first + line) = square[0].values[height + line];
        }
    }
}

/// The furthest reach of any column, from pairs of rows with partial sums and magnitudes. NaN gives infinity.
float furthest(Matrix partials) {
    for (int row = 2; row < partials.rows; ++row) {
        std::transform(&partials(row, 0), &partials(row, partials.cols), &partials(row % 2, 0), &partials(row % 2, 0),
                       std::plus());
    }
    float most = 0;
#pragma omp simd reduction(max : most)
    for (int col = 0; col < partials.cols; ++col) {
        const float reach = (std::abs(partials(0, col)) + partials(1, col)) / 2;
        most = std::max(most, reach < math::infinity ? reach : math::infinity);
    }
    return most;
}

/// Two rows share each 32-bit lane on their way through the transposition.
template <class Set>
HM_FN void round_block(ConstMatrix block, float scale, View<std::int16_t> straight, View<std::int16_t> transposed) {
    using Words = typename Set::Words;
    constexpr int width = Set::width;
    const Lanes<Set> scales{typename Set::Vector{} + scale};
    for (int first = 0; first < block.rows; first += 2 * width) {
        for (int col = 0; col < block.cols; col += width) {
            const bool whole = first + 2 * width <= block.rows && col + width <= block.cols;
            std::array<Lanes<Set>, width> square;
#pragma GCC unroll 16
            for (int line = 0; line < width; ++line) {
                std::array<Lanes<Set>, 2> pair;
                for (int half = 0; half < 2; ++half) {
                    const int row = first + 2 * line + half;
                    whole ? pair[half].load(&block(row, col)) : load_padded(block, row, col, pair[half]);
                    round_lanes(pair[half], scales);
                    store_rounded(pair[half], &straight(row, col));
                }
                const Words low = reinterpret_cast<Words>(pair[0].values) & 0xffff;
                square[line].values =
                    reinterpret_cast<typename Set::Vector>(low | reinterpret_cast<Words>(pair[1].values) << 16);
            }
            transpose<Set>(square);
#pragma GCC unroll 16
            for (int line = 0; line < width; ++line) {
                *reinterpret_cast<typename Set::Shorts*>(&transposed(col + line, first)) =
                    reinterpret_cast<typename Set::Shorts>(square[line].values);
            }
        }
    }
}

/// Without `out`, it only finds the steps.
template <class Set> HM_FN bool round_strip(ConstMatrix strip, View<std::int16_t> out, float* steps) {
    bool is_finite = true;
    for (int col = 0; col < strip.cols; col += Set::width) {
        const int count = std::min(Set::width, strip.cols - col);
        Lanes<Set> lanes;
        Reach<Set> reach;
        for (int row = 0; row < strip.rows; ++row) {
            Set::load_first(&strip(row, col), count, lanes.values);
            reach.add(lanes);
        }
        Lanes<Set> scales;
        for (int lane = 0; lane < Set::width; ++lane) {
            const float most = (std::abs(reach.sums.values[lane]) + reach.magnitudes.values[lane]) / 2;
            is_finite = is_finite && most < math::infinity;
            steps[col + lane] = std::max(most, 1e-30F) / (largest_sum - Rounding::longest_column / 2.0F);
        }
        scales.load(steps + col);
        scales.values = 1 / scales.values;
        for (int row = 0; row < out.rows; ++row) {
            Set::load_first(&strip(row, col), count, lanes.values);
            round_lanes(lanes, scales);
            store_rounded(lanes, &out(row, col));
        }
    }
    return is_finite;
}

/// The tile with both ends of its rows on a multiple of the padding, as its columns are.
Tile aligned(Tile tile, int rows) {
    tile.first_row = tile.first_row / padding * padding;
    tile.end_row = tile.end_row == rows ? rows : tile.end_row / padding * padding;
    return tile;
}

template <class T> View<T> block_of(View<T> whole, const Tile& tile) {
    return whole.row_range(tile.first_row, tile.end_row - tile.first_row)
        .col_range(tile.first_col, tile.end_col - tile.first_col);
}

int padded(int count) { return divide_up(count, padding) * padding; }

} // namespace

float Rounding::finest_scale(ConstMatrix weights, float slack) {
    const Tiling tiling = tiling_of(weights);
    const Matrix columns = column_sums_.shaped(2 * tiling.bands, weights.cols);
    const Matrix rows = row_sums_.shaped(2 * tiling.strips, weights.rows);
    pool_->run(tiling.count(), weights.size() > least_shared, [&](int index, int /*thread*/) {
        const Tile tile = tiling[index];
        with_set(variant_, [&]<class Set>(Set) {
            sum_block<Set>(block_of(weights, tile),
                           columns.row_range(2 * tiling.band_of(index), 2).col_range(tile.first_col, 0),
                           rows.row_range(2 * tiling.strip_of(index), 2).col_range(tile.first_row, 0));
        });
    });
    const auto longest = static_cast<float>(std::max(weights.rows, weights.cols));
    const float room = (largest_sum - slack * longest) / std::max({furthest(columns), furthest(rows), 1e-6F});
    // At the least scale, rounding moves an input by 0.05 nats, as the root of its mean square with half the units on.
    const float scale = room > 0 ? std::ldexp(1.0F, std::ilogb(room)) : 0;
    return scale >= 4 * std::sqrt(longest) ? scale : 0;
}

// Rounding adds at most a half for each entry.
bool Rounding::round_weights(ConstMatrix weights) {
    const float scale = finest_scale(weights, 0.5F);
    if (scale == 0) {
        return false;
    }
    is_for_amx_ = has_amx_ && std::max(weights.rows, weights.cols) <= amx::most_depth;
    const auto shaped = [&](Buffer<std::int16_t>& memory, int depth, int cols) {
        return is_for_amx_ ? amx::shaped(memory, depth, cols) : memory.shaped(padded(depth), cols).row_range(0, depth);
    };
    straight_ = shaped(straight_memory_, weights.rows, weights.cols);
    transposed_ = shaped(transposed_memory_, weights.cols, weights.rows);
    steps_.assign(padded(std::max(weights.rows, weights.cols)), 1 / scale);
    const Tiling tiling = tiling_of(weights);
    pool_->run(tiling.count(), weights.size() > least_shared, [&](int index, int /*thread*/) {
        const Tile tile = aligned(tiling[index], weights.rows);
        if (is_for_amx_) {
            amx::round(weights, tile, steps_.data(), straight_, transposed_);
            return;
        }
        with_set(variant_, [&]<class Set>(Set) {
            round_block<Set>(block_of(weights, tile), scale, block_of(straight_, tile),
                             block_of(transposed_, {tile.first_col, tile.end_col, tile.first_row, tile.end_row}));
        });
    });
    return true;
}

// With room for rounding twice, the rounded weights allow at least this scale.
bool Rounding::snap(Matrix weights) {
    const float scale = finest_scale(weights, 1.1F);
    for (int row = 0; scale > 0 && row < weights.rows; ++row) {
        std::transform(&weights(row, 0), &weights(row, weights.cols), &weights(row, 0), [scale](float weight) {
            return (weight * scale + math::detail::round_by_adding - math::detail::round_by_adding) / scale;
        });
    }
    return scale > 0;
}

bool Rounding::round_columns(ConstMatrix matrix) {
    is_for_amx_ = has_amx_;
    straight_ = is_for_amx_ ? amx::shaped(straight_memory_, matrix.rows, matrix.cols)
                            : straight_memory_.shaped(matrix.rows, matrix.cols);
    steps_.resize(padded(matrix.cols));
    const Tiling tiling{matrix.rows, matrix.cols, divide_up(matrix.cols, padding), 1};
    std::atomic<bool> is_finite = true;
    pool_->run(tiling.count(), matrix.size() > least_shared, [&](int index, int /*thread*/) {
        const Tile tile = tiling[index];
        const auto out = is_for_amx_ ? View<std::int16_t>() : block_of(straight_, tile);
        with_set(variant_, [&]<class Set>(Set) {
            if (!round_strip<Set>(block_of(matrix, tile), out, &steps_[tile.first_col])) {
                is_finite = false;
            }
        });
        if (is_for_amx_) {
            amx::round(matrix, tile, steps_.data(), straight_, {});
        }
    });
    return is_finite;
}

} // namespace harmonium::cpu
