#pragma once

#include "zip.hpp"

#include <harmonium/toolkit/binary_array.hpp>

namespace harmonium::npy {

/// Whether these are the arrays that scipy.sparse.save_npz writes.
bool is_sparse_matrix(std::span<const Variable> variables);

Table read_sparse_matrix(const ZipFile& archive, const std::string& path);

} // namespace harmonium::npy
