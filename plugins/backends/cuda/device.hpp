#pragma once

#include <functional>
#include <harmonium/backend.hpp>
#include <limits>
#include <memory>
#include <string>
#include <vector>

namespace harmonium::cuda {

/// C = alpha op(A) op(B) + beta C, column-major as in BLAS. C is m x n, and k is the length of the sum.
struct Gemm {
    struct Factor {
        const float* data;
        int leading;
        bool transposed;

        bool operator==(const Factor&) const = default;
    };

    int m, n, k;
    float alpha;
    Factor a, b;
    float beta;
    float* c;
    int c_leading;
    /// If not null, alpha and beta are read from these two floats of the device's memory when the product runs.
    const float* stored_scales = nullptr;

    bool operator==(const Gemm&) const = default;
};

/// A kernel in a loaded fatbin.
struct EntryPoint {
    /// As the compiler mangled it.
    std::string name;
    void* handle;
};

struct Launch {
    void* entry;
    unsigned blocks;
    unsigned threads_per_block;
    const void* body;
    std::size_t body_size;
    const Grid& grid;
};

/// Launches and products that were captured once, and can be queued again by one call.
class Graph {
  public:
    virtual ~Graph() = default;
    virtual void replay() = 0;
};

/// The seam: one GPU with one stream. Each function is a call or two of CUDA or cuBLAS, and throws a
/// RunError if that fails. Copies, launches and products are queued, and run in order.
class Device {
  public:
    static constexpr int marks = 8;
    static constexpr std::size_t longest_stride = std::numeric_limits<int>::max();

    virtual ~Device() = default;

    virtual std::string description() const = 0;
    virtual std::uint64_t free_bytes() const = 0;

    /// Null if the device is full.
    virtual void* allocate(std::size_t bytes) = 0;
    /// Waits for the queue.
    virtual void release(std::span<void* const> blocks) noexcept = 0;
    /// Host memory that a queued copy can read or write. It lasts as long as the device.
    virtual std::byte* allocate_pinned(std::size_t bytes) = 0;

    /// With several rows, both strides lie between `bytes` and `longest_stride`. The source is pinned.
    virtual void copy_to_device(const Transfer& transfer) = 0;
    /// The same limits hold. The target is written by the next `synchronize`. If it is not pinned, this call waits.
    virtual void copy_to_host(const Transfer& transfer) = 0;

    /// Moves one of the marks to the present end of the queue.
    virtual void set_mark(int mark) = 0;
    /// Waits for the work before a mark, if it was ever set.
    virtual void wait_for_mark(int mark) = 0;
    virtual void synchronize() = 0;

    /// The fatbin stays loaded as long as the device lasts.
    virtual std::vector<EntryPoint> load(std::span<const unsigned char> fatbin) = 0;
    virtual std::size_t parameter_size(void* entry, int index) = 0;
    virtual void launch(const Launch& launch) = 0;
    virtual void multiply(const Gemm& gemm) = 0;
    /// Queues nothing. `work` may only launch and multiply, and has run once before.
    virtual std::unique_ptr<Graph> capture(const std::function<void()>& work) = 0;
};

} // namespace harmonium::cuda
