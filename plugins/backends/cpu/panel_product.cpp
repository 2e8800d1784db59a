#include "panel_product.hpp"

#include "passes.hpp"
#include "tiling.hpp"

#include <functional>
#include <limits>
#include <numeric>

namespace harmonium::cpu {
namespace {

struct Job {
    Matrix out;
    std::span<const ScannedProduct> terms;
    bool add;
    /// The steps k to take; the first is a multiple of a panel's rows.
    int first_step = 0;
    int end_step = std::numeric_limits<int>::max();

    template <class Set> HM_FN void strip(const Tile& tile) const {
        Panel<Set> panel;
        const int rows = tile.end_row - tile.first_row;
        const int cols = tile.end_col - tile.first_col;
        bool overwrite = !add;
        for (const ScannedProduct& term : terms) {
            const Product& product = term.product;
            const Pattern& pattern = term.pattern;
            const std::int64_t row_step = product.transpose_left ? 1 : product.left.stride;
            const std::int64_t depth_step = product.transpose_left ? product.left.stride : 1;
            for (int first = first_step; first < std::min(end_step, product.depth()); first += panel_rows) {
                const int depth = std::min(panel_rows, product.depth() - first);
                const Method method = pattern.method();
                const std::uint64_t* selections =
                    method == Method::dense ? nullptr : pattern.words(first / panel_rows) + tile.first_row;
                const std::uint64_t needed =
                    method == Method::dense || method == Method::tabulated
                        ? ~std::uint64_t{0} >> (panel_rows - depth)
                        : std::accumulate(selections, selections + rows, std::uint64_t{0}, std::bit_or());
                Set::apart([&] {
                    if (!product.transpose_right) {
                        panel.pack(product.right.row_range(first, depth).col_range(tile.first_col, cols), product.scale,
                                   needed);
                    } else if (needed != 0) {
                        panel.pack_transposed(product.right.row_range(tile.first_col, cols).col_range(first, depth),
                                              product.scale);
                    }
                });
                const Pass pass{.out = out.row_range(tile.first_row, rows).col_range(tile.first_col, cols),
                                .panel = panel.values.data(),
                                .depth = depth,
                                .selections = selections,
                                .factors = product.left.data + tile.first_row * row_step + first * depth_step,
                                .row_step = row_step,
                                .depth_step = depth_step,
                                .overwrite = overwrite};
                run_pass<Set>(pass, method);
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

/// Even strips of at most a panel's width. Bands are few, since each packs the panels again, but a band's part
/// of the output should fit the second cache.
Tiling panel_tiling(int rows, int cols, int threads) {
    constexpr int widest = Panel<Avx512>::stride;
    constexpr int tallest = 1024;
    const int shortest = is_tall(rows) ? 96 : 32;
    const int owners = goes_by_rows(rows, cols) ? std::min(threads, rows / shortest) : 1;
    const int sharers = divide_up(threads, owners);
    const int strips = std::min(divide_up(divide_up(cols, widest), sharers) * sharers, divide_up(cols, widest / 2));
    const int bands = std::max(divide_up(threads, strips), divide_up(rows, tallest));
    return {rows, cols, strips, std::min(rows, divide_up(bands, owners) * owners), Avx512::width};
}

/// The rows of a tall right factor run along k. If each thread read all of them, it would pull the weights out
/// of the other threads' caches in every update.
bool is_better_crosswise(Matrix out, std::span<const ScannedProduct> terms) {
    const Product& product = terms.front().product;
    return terms.size() == 1 && !product.transpose_right && !product.transpose_left && is_tall(product.depth()) &&
           out.cols >= 2 * panel_rows && product.depth() >= 3 * out.rows;
}

int middle_of(int size) { return divide_up(size, panel_rows) / 2 * panel_rows; }

} // namespace

void multiply_by_panels(ThreadPool& pool, CpuVariant variant, Matrix out, std::span<const ScannedProduct> terms,
                        bool add) {
    std::int64_t steps = 0;
    for (const ScannedProduct& term : terms) {
        steps += term.pattern.nonzeros() + term.product.depth() + out.rows;
    }
    const bool parallel = steps * out.cols > 200'000;
    const int threads = parallel ? pool.threads() : 1;
    const auto run = std::array{&Job::baseline, &Job::avx2, &Job::avx512}[static_cast<int>(variant)];
    if (!is_better_crosswise(out, terms)) {
        const Tiling tiling = panel_tiling(out.rows, out.cols, threads);
        const Job job{out, terms, add};
        pool.run(tiling.count(), parallel, [&](int index) { (job.*run)(tiling[index]); });
        return;
    }
    // Each half of the threads keeps to its half of k: first on the far half of the output, then on the near.
    const std::array col_ends{0, middle_of(out.cols), out.cols};
    const std::array step_ends{0, middle_of(terms.front().product.depth()), terms.front().product.depth()};
    const std::array tilings{panel_tiling(out.rows, col_ends[1], divide_up(threads, 2)),
                             panel_tiling(out.rows, out.cols - col_ends[1], divide_up(threads, 2))};
    const int share = std::max(tilings[0].count(), tilings[1].count());
    for (const bool is_near : {false, true}) {
        pool.run(2 * share, parallel, [&](int index) {
            const int team = index / share;
            const int half = is_near ? team : 1 - team;
            if (index % share < tilings[half].count()) {
                Tile tile = tilings[half][index % share];
                tile.first_col += col_ends[half];
                tile.end_col += col_ends[half];
                (Job{out, terms, add || is_near, step_ends[team], step_ends[team + 1]}.*run)(tile);
            }
        });
    }
}

} // namespace harmonium::cpu
