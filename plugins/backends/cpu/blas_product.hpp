#pragma once

#include "thread_pool.hpp"

#include <harmonium/backend.hpp>

namespace harmonium::cpu {

/// OpenBLAS's version, and the processor core that it chose its kernels for.
std::string blas_description();

/// BLAS cannot read rows that overlap, such as those of View::repeated.
bool suits_blas(const Product& product);

/// out = product, or += with `add`, through OpenBLAS, in tiles that do not depend on the thread count.
void multiply_by_blas(ThreadPool& pool, Matrix out, const Product& product, bool add);

} // namespace harmonium::cpu
