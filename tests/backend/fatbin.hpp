#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace harmonium::test {

/// What a driver would find in the bytes that nvcc wrote.
struct Fatbin {
    /// Such as "sm_80" for machine code and "compute_75" for PTX.
    std::vector<std::string> targets;
    /// The sizes of each entry point's parameters, by its mangled name.
    std::map<std::string, std::vector<std::size_t>> entries;
};

/// Throws a RunError if the bytes are no fatbin.
Fatbin read_fatbin(std::span<const unsigned char> bytes);

} // namespace harmonium::test
