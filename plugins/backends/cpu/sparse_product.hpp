#pragma once

#include "pattern.hpp"
#include "thread_pool.hpp"

#include <harmonium/backend.hpp>

namespace harmonium::cpu {

struct SparseProduct {
    Product product;
    Pattern pattern;
};

/// out = the sum of the products, or += with `add`, as sums of the rows of each right factor that its left
/// factor selects. Every element is summed in the order of k, so the tiles may follow the thread count.
void multiply_sparse(ThreadPool& pool, CpuVariant variant, Matrix out, std::span<const SparseProduct> terms, bool add);

} // namespace harmonium::cpu
