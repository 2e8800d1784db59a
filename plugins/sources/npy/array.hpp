#pragma once

#include <harmonium/toolkit/binary_array.hpp>

namespace harmonium::npy {

inline constexpr std::string_view magic = "\x93NUMPY";

/// Reads no more than the header.
Variable describe(Input& file, std::string name);

/// With `as_label`, the result has labels and no rows.
Table read_npy(Input& file, bool as_label);

struct Numbers {
    std::vector<std::uint64_t> shape;
    /// Unrounded, with the last axis fastest.
    std::vector<double> values;
};

Numbers read_numbers(Input& file);

/// An array that is a single string.
std::string read_word(Input& file);

} // namespace harmonium::npy
