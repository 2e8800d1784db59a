#pragma once

#include "decoder.hpp"

#include <deque>

namespace harmonium::mock {

/// Runs a kernel as a device does: the threads of a warp go through the same instructions together, and where they part
/// at a jump, the ones that are behind go first. The warps run in a scrambled order.
class Program {
  public:
    Program(const Function& function, Memory& memory);
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;

    /// `parameters` are laid out by `parameter_offsets`. Throws a RunError where a device would fault.
    void run(unsigned blocks, unsigned threads_per_block, std::span<const std::byte> parameters);

  private:
    struct Block {
        std::vector<Instruction> instructions;
        bool needs_whole_warp;
        int target;
        /// Or null.
        const Lanes<std::uint32_t>* guard;
        Mask guard_flip;
    };

    template <class T> struct alignas(64) Slot {
        Lanes<T> lanes{};
    };

    void* start_slot(const Code::Register& own, std::size_t local_bytes);
    void run_warp(Mask alive, const std::byte* parameters);

    Memory& memory_;
    /// In the device's memory, for a kernel that takes their addresses.
    std::uint64_t parameters_;
    std::uint64_t locals_;
    std::deque<Slot<std::uint32_t>> narrow_;
    std::deque<Slot<std::uint64_t>> wide_;
    Slot<std::uint32_t> thread_;
    Slot<std::uint32_t> block_;
    Slot<std::uint32_t> block_size_;
    std::vector<Block> blocks_;
    /// The threads that stand before each block.
    std::vector<Mask> waiting_;
    std::uint64_t launches_ = 0;
};

} // namespace harmonium::mock
