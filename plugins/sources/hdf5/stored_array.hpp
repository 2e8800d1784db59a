#pragma once

#include "library.hpp"

#include <harmonium/toolkit/binary_array.hpp>

namespace harmonium::hdf5 {

/// What HDF5 calls a dataset.
class StoredArray {
  public:
    /// `name` is its path through the groups of the file at `path`. If it `unpacks`, its attributes say what
    /// its numbers stand for.
    StoredArray(hid_t file, const std::string& path, const std::string& name, bool unpacks);

    const std::string& origin() const { return origin_; }
    const std::vector<std::uint64_t>& shape() const { return shape_; }
    bool holds_numbers() const;
    bool holds_words() const;

    /// The first axis counts the rows, or with `transpose` the last.
    Table numbers(bool transpose) const;
    std::vector<std::string> words() const;
    /// All its numbers as they are stored, in float64.
    std::vector<double> list() const;

  private:
    class Slabs;

    void require_own_storage() const;
    void read(hid_t type, hid_t memory_space, hid_t file_space, void* out) const;

    std::string origin_;
    Handle id_;
    Handle type_;
    Handle space_;
    Handle creation_;
    std::vector<std::uint64_t> shape_;
    bool unpacks_;
};

} // namespace harmonium::hdf5
