#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace harmonium::mock {

/// The device's memory. Its addresses are none of the host's, which faults if it follows one. New blocks hold NaNs, and
/// no address is used twice.
class Memory {
  public:
    /// An address is a block's number and, in these low bits, a place in that block.
    static constexpr int place_bits = 32;
    static constexpr std::uint64_t largest_block = (std::uint64_t{1} << place_bits) - 1;

    std::uint64_t allocate(std::size_t bytes);
    /// Gives its size. Throws a RunError unless a block starts there.
    std::size_t release(std::uint64_t address);

    /// All of the block that an address belongs to; or nothing.
    std::span<std::byte> block_at(std::uint64_t address) {
        const std::uint64_t number = (address - origin) >> place_bits;
        if (number >= blocks_.size()) {
            return {};
        }
        Block& block = blocks_[number];
        if (block.bytes.empty()) {
            block.bytes.assign(block.size, std::byte{0xFF});
        }
        return block.bytes;
    }

    /// Where the host finds these bytes. Throws a RunError unless they lie within one block.
    std::byte* reach(std::uint64_t address, std::size_t bytes);
    std::byte* reach(const void* address, std::size_t bytes) {
        return reach(reinterpret_cast<std::uint64_t>(address), bytes);
    }

  private:
    static constexpr std::uint64_t origin = std::uint64_t{1} << 55U;

    struct Block {
        /// 0 once it is released.
        std::size_t size;
        /// Empty until it is first used.
        std::vector<std::byte> bytes{};
    };

    std::vector<Block> blocks_;
};

} // namespace harmonium::mock
