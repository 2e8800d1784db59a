#include "multiplier.hpp"

#include "vectors.hpp"

namespace harmonium::cpu {
namespace {

/// A product adds a share of the rows of its right factor, and much faster than a kernel treats an element.
double work_of(Matrix out, std::span<const Product> products) {
    double steps = 0;
    for (const Product& product : products) {
        steps += (out.rows / 4.0 + 1) * product.depth() + out.rows;
    }
    return steps * out.cols / 16;
}

} // namespace

void Multiplier::multiply(Matrix out, std::span<const Product> products, bool add, ConstMatrix fixed) {
    const bool is_shared = work_of(out, products) >= least_shared_work;
    const Tiling tiling = product_tiling(out, products, is_shared ? pool_.threads() : 1);
    const bool takes_census = std::ranges::any_of(products, &Product::transpose_left) || !has_small_weights(products);
    patterns_.resize(std::max(patterns_.size(), products.size()));
    terms_.clear();
    for (const Product& product : products) {
        Pattern& pattern = patterns_[terms_.size()];
        pattern.reserve(out.rows, product.depth());
        scan(product, pattern);
        Term& term = terms_.emplace_back(Term{product, &pattern});
        if (takes_census) {
            term.census = pattern.census(variant_, product);
        }
        // Many rows pay for transposing each panel as they come to it, which keeps a copy out of the caches.
        constexpr int many_rows = 64;
        if (product.transpose_right && out.rows < many_rows && is_same(product.right, fixed)) {
            if (const ConstMatrix copy = transposed(fixed); !copy.empty()) {
                term.product.right = copy;
                term.product.transpose_right = false;
            }
        }
    }
    if (is_better_crosswise(out, products)) {
        terms_.front().steps = Steps::far;
        pool_.run(tiling.count(), true, [&](int index, int thread) {
            multiply_tile(variant_, out, terms_, add, tiling[tiling.count() - 1 - index], spaces_[thread]);
        });
        terms_.front().steps = Steps::near;
        add = true;
    }
    pool_.run(tiling.count(), is_shared, [&](int index, int thread) {
        multiply_tile(variant_, out, terms_, add, tiling[index], spaces_[thread]);
    });
}

void Multiplier::scan(const Product& product, Pattern& pattern) {
    const ConstMatrix left = product.left;
    if (product.transpose_left) {
        pool_.run(divide_up(left.cols, Pattern::word_bits), left.size() > 10'000,
                  [&](int word, int /*thread*/) { pattern.scan_transposed(variant_, left, word); });
        return;
    }
    const Tiling tiling = kernel_tiling({.rows = left.rows, .cols = left.cols}, false, pool_.threads());
    pool_.run(tiling.count(), true, [&](int index, int /*thread*/) { pattern.scan(variant_, left, tiling[index]); });
}

ConstMatrix Multiplier::transposed(ConstMatrix weights) {
    transposed_uses_ = std::min(transposed_uses_ + 1, 3);
    if (transposed_uses_ == 1) {
        return {};
    }
    constexpr int height = 64;
    const Matrix out = transposed_.shaped(weights.cols, weights.rows);
    const int tasks = transposed_uses_ == 2 ? divide_up(weights.rows, height) : 0;
    pool_.run(tasks, weights.size() > 20'000, [&](int index, int /*thread*/) {
        const int count = std::min(height, weights.rows - index * height);
        with_set(variant_, [&]<class Set>(Set) {
            write_transposed<Set>(out.col_range(index * height, count), weights.row_range(index * height, count), 1);
        });
    });
    return out;
}

} // namespace harmonium::cpu
