#include "memory.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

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

void copy_on_host(const Transfer& transfer) {
    for (std::size_t row = 0; row < transfer.rows; ++row) {
        std::memcpy(static_cast<std::byte*>(transfer.to) + row * transfer.to_stride,
                    static_cast<const std::byte*>(transfer.from) + row * transfer.from_stride, transfer.bytes);
    }
}

} // namespace

MemoryPool::~MemoryPool() {
    while (!taken_.empty()) {
        release(taken_.begin()->first);
    }
    free_idle();
}

void* MemoryPool::allocate(std::size_t bytes) {
    bytes = std::max<std::size_t>(bytes, 1);
    auto block = idle_.lower_bound({bytes, nullptr});
    if (block == idle_.end() || block->first != bytes) {
        block = idle_.emplace(bytes, allocate_anew(bytes)).first;
        idle_bytes_ += bytes;
    }
    void* memory = block->second;
    Blocks::node_type& node = taken_[memory];
    node = idle_.extract(block);
    idle_bytes_ -= bytes;
    return memory;
}

void* MemoryPool::allocate_anew(std::size_t bytes) {
    constexpr std::uint64_t most_idle = 256 << 20;
    if (idle_bytes_ > most_idle) {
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
    return memory;
}

void MemoryPool::release(void* memory) noexcept {
    if (const auto block = taken_.find(memory); block != taken_.end()) {
        idle_bytes_ += block->second.value().first;
        idle_.insert(std::move(block->second));
        taken_.erase(block);
    }
}

void MemoryPool::free_idle() {
    std::vector<void*> blocks;
    std::ranges::transform(idle_, std::back_inserter(blocks), &Blocks::value_type::second);
    if (!blocks.empty()) {
        device_.release(blocks);
    }
    idle_.clear();
    idle_bytes_ = 0;
}

Copier::Copier(Device& device, std::size_t segment_bytes)
    : device_(device), segment_bytes_(segment_bytes), ring_(device.allocate_pinned(Device::marks * segment_bytes)),
      landing_(device.allocate_pinned(segment_bytes)) {}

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
    copy_on_host({staged, piece.bytes, piece.from, piece.from_stride, piece.bytes, piece.rows});
    used_ += piece.rows * piece.bytes;
    device_.copy_to_device({piece.to, piece.to_stride, staged, piece.bytes, piece.bytes, piece.rows});
}

void Copier::queue_download(const Transfer& transfer, const std::function<void()>& arrived) {
    Transfer first = transfer;
    Transfer rest{};
    if (const std::size_t bytes = transfer.rows * transfer.bytes; bytes <= segment_bytes_) {
        if (landed_ + bytes > segment_bytes_) {
            wait();
        }
        first.to = landing_ + landed_;
        first.to_stride = transfer.bytes;
        rest = {transfer.to, transfer.to_stride, first.to, first.to_stride, transfer.bytes, transfer.rows};
        landed_ += bytes;
    }
    for_each_piece(first, Device::longest_stride, [this](const Transfer& piece) { device_.copy_to_host(piece); });
    awaited_.push_back({rest, arrived});
}

// After a failure the downloads are dropped, since their targets may be gone by the next wait.
void Copier::wait() {
    const std::vector<Awaited> awaited = std::exchange(awaited_, {});
    device_.synchronize();
    landed_ = 0;
    for (const auto& [rest, arrived] : awaited) {
        copy_on_host(rest);
        arrived();
    }
}

} // namespace harmonium::cuda
