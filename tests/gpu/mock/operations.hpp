#pragma once

#include "memory.hpp"

#include <array>
#include <string>

/// What the instructions of PTX do, each to all threads of a warp at once.
namespace harmonium::mock {

inline constexpr int warp_size = 32;

/// A bit for each thread of a warp.
using Mask = std::uint32_t;

/// A register of every thread. One of under 32 bits, or a predicate, takes 32.
template <class T> using Lanes = std::array<T, warp_size>;

struct Warp {
    Memory& memory;
    /// Only these threads touch memory. An operation may spoil the others' result.
    Mask active;
    const std::byte* parameters;
};

struct Instruction {
    void (*run)(const Instruction&, const Warp&);
    void* out;
    std::array<const void*, 4> in;
    /// Of a load or a store: what it adds to its address, and what the sum must be a multiple of.
    std::int32_t offset;
    std::uint16_t alignment;
    /// The bytes in each lane of `out`, if the threads that are not active will read it again; otherwise 0.
    std::uint16_t kept_width;
};

struct Operation {
    void (*run)(const Instruction&, const Warp&);
    /// The bytes in each lane: 4 or 8, and 0 for no result.
    int out_width;
    std::vector<int> in_widths;
};

/// By its opcode, such as "mul.wide.s32". Loads and stores go by "ld", "ld.param" or "st", and their type; the one
/// from the parameters takes no address. Throws a RunError for what the mock lacks.
const Operation& operation(const std::string& opcode);

} // namespace harmonium::mock
