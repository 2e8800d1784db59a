#pragma once

#include "pattern.hpp"
#include "thread_pool.hpp"

#include <harmonium/backend.hpp>

namespace harmonium::cpu {

struct ScannedProduct {
    Product product;
    Pattern pattern;
};

/// out = the sum of the products, or += with `add`, skipping the zeros of sparse left factors. No
/// element depends on its tile, so the tiles may follow the thread count.
void multiply_by_panels(ThreadPool& pool, CpuVariant variant, Matrix out, std::span<const ScannedProduct> terms,
                        bool add);

} // namespace harmonium::cpu
