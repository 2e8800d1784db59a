#pragma once

#include <cstdint>
#include <harmonium/input_file.hpp>
#include <harmonium/source.hpp>
#include <vector>

namespace harmonium {

/// How a file stores an array of numbers, as its header says.
struct ArrayLayout {
    /// 'u'nsigned, 'i'nteger or 'f'loating point.
    char kind = 'u';
    int bytes = 1;
    bool big_endian = false;
    bool column_major = false;
    /// The first axis counts rows, and the others are flattened, last fastest.
    std::vector<std::uint64_t> shape{};
};

/// Reads the array that follows a header. The header's claims are checked against the file and the memory first.
Dataset read_array(InputFile& file, const ArrayLayout& layout);

} // namespace harmonium
