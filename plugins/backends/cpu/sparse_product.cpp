#include "sparse_product.hpp"

#include "tiling.hpp"
#include "vectors.hpp"

#include <bit>

namespace harmonium::cpu {
namespace {

/// A panel is 64 rows of the right factor, eight vectors wide: at most 32 KiB, so it stays in the first
/// cache while every row of the output passes over it, with its sums in eight registers.
constexpr int panel_rows = Pattern::word_bits;
constexpr int panel_vectors = 8;

template <class Set> struct Panel {
    static constexpr int width = Set::width;
    static constexpr int stride = panel_vectors * width;

    alignas(64) std::array<float, static_cast<std::size_t>(panel_rows) * stride> values;

    /// Copies the rows that are `needed` of a block, times `scale`, and pads them with zeros to whole vectors.
    HM_FN void pack(ConstMatrix block, float scale, std::uint64_t needed) {
        const int whole = block.cols / width * width;
        for (; needed != 0; needed &= needed - 1) {
            const int k = std::countr_zero(needed);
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

/// One panel's share of a tile of the output.
struct Pass {
    Matrix out;
    const std::uint64_t* selections;
    /// The left factor's entry for row r and panel row k is factors[r * row_step + k * depth_step].
    const float* factors;
    std::int64_t row_step;
    std::int64_t depth_step;
    bool overwrite;
};

template <class Set, int Vectors, bool Binary> HM_FN void add_selected_rows(const Pass pass, const Panel<Set>& panel) {
    constexpr int width = Set::width;
    constexpr int last = (Vectors - 1) * width;
    const int rest = pass.out.cols - last;
    for (int row = 0; row < pass.out.rows; ++row) {
        std::uint64_t selected = pass.selections[row];
        if (selected == 0 && !pass.overwrite) {
            continue;
        }
        float* out = &pass.out(row, 0);
        std::array<Lanes<Set>, Vectors> sums{};
        if (!pass.overwrite) {
#pragma GCC unroll 8
            for (int vector = 0; vector < Vectors - 1; ++vector) {
                sums[vector].load(out + vector * width);
            }
            Set::load_first(out + last, rest, sums[Vectors - 1].values);
        }
        for (; selected != 0; selected &= selected - 1) {
            const std::int64_t k = std::countr_zero(selected);
            const float* values = &panel.values[k * Panel<Set>::stride];
            const float factor = Binary ? 1 : pass.factors[row * pass.row_step + k * pass.depth_step];
#pragma GCC unroll 8
            for (int vector = 0; vector < Vectors; ++vector) {
                Lanes<Set> lanes;
                lanes.load(values + vector * width);
                sums[vector].values += factor * lanes.values;
            }
        }
#pragma GCC unroll 8
        for (int vector = 0; vector < Vectors - 1; ++vector) {
            sums[vector].store(out + vector * width);
        }
        Set::store_first(out + last, rest, sums[Vectors - 1].values);
    }
}

template <class Set, int Vectors = panel_vectors>
HM_FN void run_pass(const Pass& pass, const Panel<Set>& panel, bool binary) {
    if constexpr (Vectors > 1) {
        if (pass.out.cols <= (Vectors - 1) * Set::width) {
            run_pass<Set, Vectors - 1>(pass, panel, binary);
            return;
        }
    }
    binary ? add_selected_rows<Set, Vectors, true>(pass, panel) : add_selected_rows<Set, Vectors, false>(pass, panel);
}

struct Job {
    Matrix out;
    std::span<const SparseProduct> terms;
    bool add;

    template <class Set> HM_FN void strip(const Tile& tile) const {
        Panel<Set> panel;
        const int rows = tile.end_row - tile.first_row;
        const int cols = tile.end_col - tile.first_col;
        bool overwrite = !add;
        for (const auto& [product, pattern] : terms) {
            const std::int64_t row_step = product.transpose_left ? 1 : product.left.stride;
            const std::int64_t depth_step = product.transpose_left ? product.left.stride : 1;
            for (int first = 0; first < product.depth(); first += panel_rows) {
                const int depth = std::min(panel_rows, product.depth() - first);
                const std::uint64_t* selections = pattern.words(first / panel_rows) + tile.first_row;
                std::uint64_t needed = 0;
                for (int row = 0; row < rows; ++row) {
                    needed |= selections[row];
                }
                if (!product.transpose_right) {
                    panel.pack(product.right.row_range(first, depth).col_range(tile.first_col, cols), product.scale,
                               needed);
                } else if (needed != 0) {
                    panel.pack_transposed(product.right.row_range(tile.first_col, cols).col_range(first, depth),
                                          product.scale);
                }
                run_pass<Set>({out.row_range(tile.first_row, rows).col_range(tile.first_col, cols), selections,
                               product.left.data + tile.first_row * row_step + first * depth_step, row_step, depth_step,
                               overwrite},
                              panel, pattern.binary());
                overwrite = false;
            }
        }
    }

    template <class Set> HM_FN void run(const Tile& tile) const {
        for (int col = tile.first_col; col < tile.end_col; col += Panel<Set>::stride) {
            strip<Set>({tile.first_row, tile.end_row, col, std::min(col + Panel<Set>::stride, tile.end_col)});
        }
    }

    HARMONIUM_BASELINE void baseline(const Tile& tile) const { run<Baseline>(tile); }
    HARMONIUM_AVX2 void avx2(const Tile& tile) const { run<Avx2>(tile); }
    HARMONIUM_AVX512 void avx512(const Tile& tile) const { run<Avx512>(tile); }
};

} // namespace

void multiply_sparse(ThreadPool& pool, CpuVariant variant, Matrix out, std::span<const SparseProduct> terms, bool add) {
    std::int64_t steps = 0;
    for (const SparseProduct& term : terms) {
        steps += term.pattern.nonzeros() + term.product.depth() + out.rows;
    }
    const bool parallel = steps * out.cols > 200'000;
    const int threads = parallel ? pool.threads() : 1;
    // Whole panels where they share out evenly, and otherwise narrower strips; rows are cut last, since
    // each band packs the panels again. A band's part of the output should still fit the second cache.
    constexpr int widest = Panel<Avx512>::stride;
    constexpr int tallest = 1024;
    const int panels = std::max(1, (out.cols + widest * 3 / 4) / widest);
    const int strips = std::min(divide_up(panels, threads) * threads, divide_up(out.cols, widest / 2));
    const int bands = std::min(out.rows, std::max(divide_up(threads, strips), divide_up(out.rows, tallest)));
    const Tiling tiling{out.rows, out.cols, strips, bands};
    const Job job{out, terms, add};
    const auto run = std::array{&Job::baseline, &Job::avx2, &Job::avx512}[static_cast<int>(variant)];
    pool.run(tiling.count(), parallel, [&](int index) { (job.*run)(tiling[index]); });
}

} // namespace harmonium::cpu
