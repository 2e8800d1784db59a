#pragma once

#include "device.hpp"

#include <set>
#include <unordered_map>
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
    std::uint64_t idle_bytes() const { return idle_bytes_; }
    void free_idle();

  private:
    /// Sizes and addresses. In this order, work that repeats gets the same blocks, and so can be replayed.
    using Blocks = std::set<std::pair<std::size_t, void*>>;

    void* allocate_anew(std::size_t bytes);

    Device& device_;
    std::unordered_map<void*, Blocks::node_type> taken_;
    /// A block's node passes between the two, so that a release allocates nothing.
    Blocks idle_;
    std::uint64_t idle_bytes_ = 0;
};

/// Copies between host and device. Uploads pass through a ring of pinned segments, so they return at once
/// unless the host is a whole ring ahead of the device, and then they wait only for the oldest segment.
/// Downloads gather in pinned memory as large as a segment, so that many share one wait.
class Copier {
  public:
    Copier(Device& device, std::size_t segment_bytes);

    void upload(const Transfer& transfer);
    /// The next `wait` writes the target, and then calls `arrived`.
    void queue_download(const Transfer& transfer, const std::function<void()>& arrived);
    /// For all that the device has been given.
    void wait();

  private:
    struct Awaited {
        /// From the pinned memory to the target; or no rows.
        Transfer rest;
        std::function<void()> arrived;
    };

    void stage(const Transfer& piece);

    Device& device_;
    std::size_t segment_bytes_;
    std::byte* ring_;
    int segment_ = 0;
    std::size_t used_ = 0;
    std::byte* landing_;
    std::size_t landed_ = 0;
    std::vector<Awaited> awaited_;
};

} // namespace harmonium::cuda
