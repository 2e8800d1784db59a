#pragma once

#include "operations.hpp"
#include "ptx.hpp"

namespace harmonium::mock {

/// A kernel as operations on numbered registers, in blocks without jumps.
struct Code {
    static constexpr int none = -1;

    /// What a register holds before the first instruction.
    enum class Start : std::uint8_t { nothing, constant, parameter, local, thread, block, block_size };

    struct Register {
        /// The bytes in each lane.
        int width;
        Start start = Start::nothing;
        /// The constant, or the offset among the parameters or in a thread's local memory.
        std::uint64_t value = 0;
    };

    struct Step {
        const Operation* operation;
        int out;
        std::vector<int> in;
        int offset = 0;
        int alignment = 1;
    };

    struct Block {
        std::vector<Step> steps{};
        /// It begins with a shuffle, so the threads wait there for each other.
        bool needs_whole_warp = false;
        /// Where the threads go for which the guard holds, or all if there is none; the others go on to the next block.
        /// They end at the number of blocks.
        int target = none;
        int guard = none;
        bool is_guard_negated = false;
    };

    std::vector<Register> registers;
    std::vector<Block> blocks;
    std::size_t local_bytes = 0;
};

/// Where each parameter starts among the bytes of all, and then where the last one ends.
std::vector<std::size_t> parameter_offsets(const Function& function);

/// Throws a RunError that names what the mock cannot run.
Code decode(const Function& function);

} // namespace harmonium::mock
