#include "memory.hpp"

#include <harmonium/core/error.hpp>
#include <utility>

namespace harmonium::mock {

std::uint64_t Memory::allocate(std::size_t bytes) {
    blocks_.push_back({bytes});
    return origin + ((blocks_.size() - 1) << place_bits);
}

std::size_t Memory::release(std::uint64_t address) {
    const std::uint64_t number = (address - origin) >> place_bits;
    if (number >= blocks_.size() || (address & largest_block) != 0 || blocks_[number].size == 0) {
        throw RunError("no block of the device's memory starts at this address");
    }
    return std::exchange(blocks_[number], Block{0}).size;
}

std::byte* Memory::reach(std::uint64_t address, std::size_t bytes) {
    const std::span<std::byte> block = block_at(address);
    const std::uint64_t place = address & largest_block;
    if (block.empty()) {
        throw RunError("an address lies outside the device's memory");
    }
    if (place + bytes > block.size()) {
        throw RunError(text(bytes), " bytes at ", place, " lie outside their block of ", block.size());
    }
    return &block[place];
}

} // namespace harmonium::mock
