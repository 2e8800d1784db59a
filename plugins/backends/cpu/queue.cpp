#include "queue.hpp"

#include <cstring>

namespace harmonium::cpu {
namespace {

/// In elements of a simple kernel.
constexpr double least_shared_work = 12'000;
constexpr std::size_t longest_stage = 512;

double work_of(const Grid& grid) { return static_cast<double>(grid.rows) * grid.cols * grid.depth; }

/// A product adds a share of the rows of its right factor, and much faster than a kernel treats an element.
double work_of(Matrix out, std::span<const Product> products) {
    double steps = 0;
    for (const Product& product : products) {
        steps += (out.rows / 4.0 + 1) * product.depth() + out.rows;
    }
    return steps * out.cols / 16;
}

} // namespace

Queue::Queue(ThreadPool& pool, CpuVariant variant, bool has_amx)
    : pool_(pool), variant_(variant), spaces_(pool.threads()), factors_(pool, variant, has_amx) {}

void Queue::make_way(const Grid& grid, std::span<const Access> accesses, bool needs_whole_rows) {
    if (!operations_.empty()) {
        const Grid& first = operations_.front().grid;
        const Order order = hazards_.order_of(accesses);
        const bool by_rows = whole_rows_ || needs_whole_rows || order == Order::rows || grid.cols != first.cols;
        // A few long rows are better shared out by columns.
        const bool has_rows_for_all = grid.rows >= pool_.threads() || work_ + work_of(grid) < least_shared_work;
        if (grid.rows == first.rows && order != Order::whole && operations_.size() < longest_stage &&
            (!by_rows || (strips_ <= 1 && has_rows_for_all))) {
            whole_rows_ = by_rows;
            return;
        }
        run();
    }
    whole_rows_ = needs_whole_rows;
}

void Queue::push(const Operation& operation, std::span<const Access> accesses) {
    hazards_.add(accesses);
    operations_.push_back(operation);
    factors_.forget(accesses);
}

void Queue::add(const Kernel& kernel, const void* body, const Grid& grid) {
    Footprint footprint;
    if (kernel.touches != nullptr) {
        kernel.touches(body, footprint.row(View<double>{grid.sums.out.data, kernel.sums_rows ? grid.rows : 0, 1, 1}));
    }
    const bool is_known = kernel.touches != nullptr && footprint.is_complete();
    // A vector that has nothing to do with the stage, such as a bias, goes ahead of it.
    if (!is_known || (grid.rows == 1 && !operations_.empty() && operations_.front().grid.rows > 1 &&
                      hazards_.order_of(footprint.accesses()) == Order::any)) {
        if (is_known) {
            factors_.forget(footprint.accesses());
        } else {
            run();
            factors_.forget_all();
        }
        const Tiling tiling = kernel_tiling(grid, kernel.sums_rows, work_of(grid));
        const auto run_one = kernel.run_tile[static_cast<int>(variant_)];
        pool_.run(tiling.count(), true, [&](int index, int /*thread*/) { run_one(body, grid, tiling[index]); });
        return;
    }
    make_way(grid, footprint.accesses(), kernel.sums_rows);
    const std::size_t first = bodies_.size();
    bodies_.resize(first + kernel.body_size / sizeof(Chunk) + 1);
    std::memcpy(&bodies_[first], body, kernel.body_size);
    push({.type = Type::kernel, .grid = grid, .kernel = &kernel, .first = first}, footprint.accesses());
    work_ += work_of(grid);
}

void Queue::add(Matrix out, std::span<const Product> products, bool add_to_out, bool rounds) {
    const double work = work_of(out, products);
    const bool is_shared = work >= least_shared_work;
    const Tiling tiling =
        product_tiling(out, products, is_shared ? pool_.threads() : 1, rounds && products.front().may_round);
    Footprint footprint;
    footprint.element(out);
    for (const Product& product : products) {
        product.transpose_left ? footprint.any(product.left, product.right)
                               : footprint.row(product.left).any(product.right);
    }
    const bool has_transposed = std::ranges::any_of(products, &Product::transpose_left);
    bank_ = 1 - bank_;
    std::vector<Pattern>& patterns = patterns_[bank_];
    if (has_transposed || !footprint.is_complete() || patterns.size() < products.size() || factors_.is_full()) {
        run();
        patterns.resize(std::max(patterns.size(), products.size()));
        if (factors_.is_full() || !footprint.is_complete()) {
            factors_.forget_all();
        }
    }

    for (std::size_t index = 0; index < products.size(); ++index) {
        const Product& product = products[index];
        patterns[index].reserve(out.rows, product.depth());
        if (!product.transpose_left) {
            const Grid grid{.rows = out.rows, .cols = product.depth()};
            const Footprint read = Footprint().element(product.left);
            make_way(grid, read.accesses(), false);
            push({.type = Type::scan, .grid = grid, .scanned = product.left, .pattern = &patterns[index]},
                 read.accesses());
            work_ += work_of(grid);
        }
    }
    const Grid grid{.rows = out.rows, .cols = out.cols};
    const bool is_scanned_whole = has_transposed || !has_small_weights(products);
    if (tiling.strips > 1 || is_scanned_whole) {
        run();
    }
    make_way(grid, footprint.accesses(), !operations_.empty());
    if (has_transposed) {
        scan_transposed(products, patterns);
    }

    const std::size_t first = terms_.size();
    for (std::size_t index = 0; index < products.size(); ++index) {
        Term term{products[index], &patterns[index]};
        factors_.prepare(term, tiling, rounds);
        if (is_scanned_whole) {
            term.census = term.pattern->census(variant_, term.product);
        }
        terms_.push_back(term);
    }
    if (is_better_crosswise(out, products) && terms_.back().rounded.values.empty()) {
        take_far_steps(out, tiling, add_to_out);
        add_to_out = true;
    }
    push({.type = Type::product, .grid = grid, .first = first, .count = products.size(), .out = out, .add = add_to_out},
         footprint.accesses());
    work_ += work;
    strips_ = tiling.strips;
    strip_step_ = tiling.step;
    bands_ = std::max(bands_, tiling.bands);
    if (!footprint.is_complete()) {
        run();
    }
}

// The stage is empty, and its one term is the last.
void Queue::take_far_steps(Matrix out, const Tiling& tiling, bool add_to_out) {
    terms_.back().steps = Steps::far;
    pool_.run(tiling.count(), true, [&](int index, int thread) {
        multiply_tile(variant_, out, std::span(terms_).last(1), add_to_out, tiling[tiling.count() - 1 - index], 0,
                      spaces_[thread]);
    });
    terms_.back().steps = Steps::near;
}

void Queue::scan_transposed(std::span<const Product> products, std::span<Pattern> patterns) {
    const auto first = std::ranges::find_if(products, &Product::transpose_left);
    pool_.run(divide_up(first->left.cols, Pattern::word_bits), first->left.size() > 10'000,
              [&](int word, int /*thread*/) {
                  for (std::size_t index = 0; index < products.size(); ++index) {
                      if (products[index].transpose_left) {
                          patterns[index].scan_transposed(variant_, products[index].left, word);
                      }
                  }
              });
}

// An element's result depends on neither its tile nor its thread, so the tiles may follow the thread count.
Tiling Queue::kernel_tiling(const Grid& grid, bool whole_rows, double work) const {
    const int threads = work >= least_shared_work ? pool_.threads() : 1;
    const int narrowest = grid.rows < threads ? philox::block : 3 * philox::block / 2;
    const int strips =
        whole_rows || goes_by_rows(grid.rows, grid.cols) ? 1 : std::clamp(grid.cols / narrowest, 1, threads);
    // The kernels of a stage should find a tile of each array in the cache.
    constexpr int most_cols_times_rows = 1 << 14;
    const int cached_bands =
        divide_up(grid.rows, std::max(most_cols_times_rows / divide_up(std::max(grid.cols, 1), strips), 1));
    const int bands = std::min(grid.rows, std::max(threads == 1 ? 1 : divide_up(2 * threads, strips), cached_bands));
    return {grid.rows, grid.cols, strips, bands};
}

void Queue::run_tile(const Tiling& tiling, int index, Workspace& space) const {
    Tile tile = tiling[index];
    for (const Operation& operation : operations_) {
        tile.end_col = tiling.strips == 1 ? operation.grid.cols : tile.end_col;
        if (operation.type == Type::kernel) {
            operation.kernel->run_tile[static_cast<int>(variant_)](&bodies_[operation.first], operation.grid, tile);
        } else if (operation.type == Type::scan) {
            operation.pattern->scan(variant_, operation.scanned, tile);
        } else {
            multiply_tile(variant_, operation.out, std::span(terms_).subspan(operation.first, operation.count),
                          operation.add, tile, tiling.strip_of(index), space);
        }
    }
}

void Queue::run() {
    if (operations_.empty()) {
        return;
    }
    const Grid& grid = operations_.front().grid;
    const bool is_shared = work_ >= least_shared_work;
    const int least_bands = is_shared && strips_ == 1 ? std::min(pool_.threads(), grid.rows) : 1;
    const Tiling tiling = strips_ == 0
                              ? kernel_tiling(grid, whole_rows_, work_)
                              : Tiling{grid.rows, grid.cols, strips_, std::max(bands_, least_bands), strip_step_};
    pool_.run(tiling.count(), is_shared, [&](int index, int thread) { run_tile(tiling, index, spaces_[thread]); });
    operations_.clear();
    bodies_.clear();
    terms_.clear();
    hazards_.clear();
    work_ = 0;
    strips_ = bands_ = 0;
}

} // namespace harmonium::cpu
