#pragma once

#include "device.hpp"

#include <vector>

namespace harmonium::cuda {

/// Keeps released blocks for the next request of the same size, since to free one waits for the device.
/// With one stream, a block may pass to a new owner while the old owner's work is still queued.
/// Sizes are not rounded up, so a memory checker sees every overrun.
class MemoryPool {
  public:
    explicit MemoryPool(Device& device) : device_(device) {}
    MemoryPool(const MemoryPool&) = delete;
    MemoryPool& operator=(const MemoryPool&) = delete;
    ~MemoryPool();

    /// Throws an InputError that names the size if the device is full.
    void* allocate(std::size_t bytes);
    void release(void* memory) noexcept;
    std::uint64_t idle_bytes() const;

  private:
    struct Block {
        void* memory;
        std::size_t bytes;
        bool idle;
    };

    void free_idle();

    Device& device_;
    std::vector<Block> blocks_;
};

/// Copies between host and device. Uploads pass through a ring of pinned segments, so they return at once
/// unless the host is a whole ring ahead of the device, and then they wait only for the oldest segment.
class Copier {
  public:
    Copier(Device& device, std::size_t segment_bytes);

    void upload(const Transfer& transfer);
    void download(const Transfer& transfer);

  private:
    void stage(const Transfer& piece);

    Device& device_;
    std::size_t segment_bytes_;
    std::byte* ring_;
    int segment_ = 0;
    std::size_t used_ = 0;
};

} // namespace harmonium::cuda
