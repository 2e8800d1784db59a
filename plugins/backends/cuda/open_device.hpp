#pragma once

#include "entries.hpp"
#include "memory.hpp"

namespace harmonium::cuda {

/// A device with all that takes long to set up on it: cuBLAS, pinned memory, and the kernels that it has loaded.
struct OpenDevice {
    /// `segment_bytes` is the size of each of the pinned segments that copies pass through.
    explicit OpenDevice(std::unique_ptr<Device> made, std::size_t segment_bytes = 2 << 20)
        : device(std::move(made)), pool(*device), copier(*device, segment_bytes), entries(*device) {}

    std::unique_ptr<Device> device;
    MemoryPool pool;
    Copier copier;
    Entries entries;
};

/// The device that the options ask for, for one user at a time. When that lets go, the process keeps it for the next
/// with the same options, unless it has failed.
std::shared_ptr<OpenDevice> borrow_device(const Options& options);

} // namespace harmonium::cuda
