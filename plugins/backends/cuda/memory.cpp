#include "memory.hpp"

#include <algorithm>
#include <cstring>

namespace harmonium::cuda {
namespace {

/// Visits a transfer in pieces of at most `most` bytes whose strides a device accepts.
template <class Visit> void for_each_piece(const Transfer& whole, std::size_t most, const Visit& visit) {
    if (whole.bytes == 0) {
        return;
    }
    const auto suits = [&](std::size_t stride) { return stride >= whole.bytes && stride <= Device::longest_stride; };
    const std::size_t width = std::min(whole.bytes, most);
    const std::size_t height = suits(whole.to_stride) && suits(whole.from_stride) ? most / width : 1;
    for (std::size_t row = 0; row < whole.rows; row += height) {
        for (std::size_t first = 0; first < whole.bytes; first += width) {
            visit(Transfer{.to = static_cast<std::byte*>(whole.to) + row * whole.to_stride + first,
                           .to_stride = whole.to_stride,
                           .from = static_cast<const std::byte*>(whole.from) + row * whole.from_stride + first,
                           .from_stride = whole.from_stride,
                           .bytes = std::min(width, whole.bytes - first),
                           .rows = std::min(height, whole.rows - row)});
        }
    }
}

} // namespace

MemoryPool::~MemoryPool() {
    for (const Block& block : blocks_) {
        device_.release(block.memory);
    }
}

void* MemoryPool::allocate(std::size_t bytes) {
    constexpr std::uint64_t most_idle = 256 << 20;
    bytes = std::max<std::size_t>(bytes, 1);
    for (Block& block : blocks_) {
        if (block.idle && block.bytes == bytes) {
            block.idle = false;
            return block.memory;
        }
    }
    if (idle_bytes() > most_idle) {
        free_idle();
    }
    void* memory = device_.allocate(bytes);
    if (memory == nullptr) {
        free_idle();
        memory = device_.allocate(bytes);
    }
    if (memory == nullptr) {
        throw InputError("an array of the model or its chains would take ", bytes_text(static_cast<double>(bytes)),
                         " of device memory, but only ", bytes_text(static_cast<double>(device_.free_bytes())),
                         " is free; make it smaller, or use another backend.device or --backend cpu");
    }
    blocks_.push_back({memory, bytes, false});
    return memory;
}

void MemoryPool::release(void* memory) noexcept {
    if (const auto block = std::ranges::find(blocks_, memory, &Block::memory); block != blocks_.end()) {
        block->idle = true;
    }
}

std::uint64_t MemoryPool::idle_bytes() const {
    std::uint64_t total = 0;
    for (const Block& block : blocks_) {
        total += block.idle ? block.bytes : 0;
    }
    return total;
}

void MemoryPool::free_idle() {
    for (const Block& block : blocks_) {
        if (block.idle) {
            device_.release(block.memory);
        }
    }
    std::erase_if(blocks_, [](const Block& block) { return block.idle; });
}

Copier::Copier(Device& device, std::size_t segment_bytes)
    : device_(device), segment_bytes_(segment_bytes), ring_(device.allocate_pinned(Device::marks * segment_bytes)) {}

void Copier::upload(const Transfer& transfer) {
    for_each_piece(transfer, segment_bytes_, [this](const Transfer& piece) { stage(piece); });
}

void Copier::stage(const Transfer& piece) {
    if (used_ + piece.rows * piece.bytes > segment_bytes_) {
        const int next = (segment_ + 1) % Device::marks;
        device_.set_mark(segment_);
        device_.wait_for_mark(next);
        segment_ = next;
        used_ = 0;
    }
    std::byte* staged = ring_ + segment_ * segment_bytes_ + used_;
    for (std::size_t row = 0; row < piece.rows; ++row) {
        std::memcpy(staged + row * piece.bytes, static_cast<const std::byte*>(piece.from) + row * piece.from_stride,
                    piece.bytes);
    }
    used_ += piece.rows * piece.bytes;
    device_.copy_to_device({piece.to, piece.to_stride, staged, piece.bytes, piece.bytes, piece.rows});
}

void Copier::download(const Transfer& transfer) {
    for_each_piece(transfer, Device::longest_stride, [this](const Transfer& piece) { device_.copy_to_host(piece); });
    device_.synchronize();
}

} // namespace harmonium::cuda
