#pragma once

#include "stored_array.hpp"

namespace harmonium::hdf5 {

struct SparseLayout {
    std::uint64_t rows = 0;
    std::uint64_t columns = 0;
    /// CSC, and otherwise CSR.
    bool is_by_column = false;
};

/// The matrix that SciPy has as `data`, `indices` and `indptr`. `origin` names it in messages.
Table read_sparse(const StoredArray& values, const StoredArray& indices, const StoredArray& starts, SparseLayout layout,
                  const std::string& origin);

} // namespace harmonium::hdf5
