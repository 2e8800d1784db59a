#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <harmonium/compute/philox.hpp>
#include <harmonium/compute/view.hpp>
#include <harmonium/core/plugin.hpp>
#include <span>
#include <string>

namespace harmonium {

class NativeSteps;
class NativeSweeps;

/// The instruction sets that every kernel is compiled for.
enum class CpuVariant : std::uint8_t { baseline, avx2, avx512 };

/// The best one that this processor runs.
CpuVariant best_cpu_variant();

/// Where a row-sum kernel puts its results: out[row] = scale * sum, or += with `add`.
struct RowSums {
    View<double> out;
    double scale = 1;
    bool add = false;
};

/// The index space of one launch.
struct Grid {
    /// The threads of a device that can pass numbers to each other. A launch has whole warps.
    static constexpr int warp = 32;

    int rows = 0;
    int cols = 0;
    int depth = 1; ///< the length of the loop inside each element
    /// On a device, so many threads share each sum. The back end chooses a power of two, up to a warp.
    int lanes = 1;
    RandomKey key{};
    RowSums sums{};
    /// A launch in a graph takes its arguments from this StoredLaunch, which changes from one replay to the next.
    const std::byte* stored = nullptr;
};

/// A launch's arguments in a device's memory: the grid, and then the body.
struct StoredLaunch {
    static constexpr std::size_t alignment = 16;
    static constexpr std::size_t body_offset = (sizeof(Grid) + alignment - 1) / alignment * alignment;
};

/// A part of a grid. `first_col` is a multiple of philox::block, and a row sum's tiles hold whole rows.
struct Tile {
    int first_row, end_row, first_col, end_col;
};

/// One kernel, compiled for every back end. kernel.hpp makes these.
struct Kernel {
    /// The mangled name of a type T. The device entry point is `harmonium_entry<T>(body, grid)`.
    const char* type_name;
    /// A device needs rows x lanes threads for a row sum, and otherwise rows x cols x lanes; any more do nothing.
    bool sums_rows;
    /// Whether it is a fold whose steps the lanes may share. Any other kernel but a row sum has one lane.
    bool sums_steps;
    std::size_t body_size;
    /// Runs a tile, for each CpuVariant.
    std::array<void (*)(const void* body, const Grid&, const Tile&), 3> run_tile;
    /// The fatbin that holds the entry point; empty where the library was built without nvcc.
    std::span<const unsigned char> device_code;
};

/// scale * left * right, with either factor read as its transpose.
struct Product {
    ConstMatrix left;
    ConstMatrix right;
    bool transpose_left = false;
    bool transpose_right = false;
    float scale = 1;

    int depth() const { return transpose_left ? left.rows : left.cols; }
};

/// `rows` runs of `bytes` bytes each, between two strided blocks of memory.
struct Transfer {
    void* to;
    std::size_t to_stride;
    const void* from;
    std::size_t from_stride;
    std::size_t bytes;
    std::size_t rows;
};

/// What a back end may do with a stretch of work, such as a sweep or an update. Passes may nest.
struct Pass {
    /// Nothing in it touches the back end's memory but through the back end, so even a CPU may put work off.
    bool deferred = false;
    /// By about how many nats rounded weights may move a free energy, in its sweeps and those of the passes in it.
    float tolerance = 0;
    /// The same work will come again, with other numbers.
    bool repeated = false;
    /// Weights that nothing changes before it ends, so that copies of them in other forms may be kept; or empty.
    ConstMatrix fixed{};

    /// For samples that are handed on as they are.
    static constexpr float for_samples = 0.05F;
    /// For samples that only steer training, or that are weighed against the true model in the end.
    static constexpr float for_proposals = 0.2F;
};

/// Memory, matrix products and kernel launches. Work takes effect in the order of the calls, but may
/// run later; only `download` and `synchronize` wait for it. One thread at a time uses a back end.
class Backend : public Plugin {
  public:
    static constexpr Kind kind = Kind::backend;

    /// One line on the hardware and libraries in use.
    virtual std::string description() const = 0;
    /// Whether kernels can read the host's own memory.
    virtual bool shares_host_memory() const = 0;
    virtual std::uint64_t free_bytes() const = 0;

    /// Uninitialised, and aligned to 64 bytes.
    virtual void* allocate(std::size_t bytes) = 0;
    virtual void release(void* memory) noexcept = 0;
    /// The host's memory may be reused as soon as this returns.
    virtual void upload(const Transfer& transfer) = 0;
    virtual void download(const Transfer& transfer) = 0;
    /// Need not wait: it writes the target and then calls `arrived`, by the end of the next `download` or
    /// `synchronize`. Call it through the class Download.
    virtual void queue_download(const Transfer& transfer, const std::function<void()>& arrived) {
        download(transfer);
        arrived();
    }
    virtual void synchronize() = 0;

    /// out = the sum of the products, or += with `add`. No factor may overlap `out`. Any size may be 0.
    virtual void multiply(Matrix out, std::span<const Product> products, bool add) = 0;
    /// Copies `body`, and runs it over a grid of at least one row.
    virtual void launch(const Kernel& kernel, const void* body, const Grid& grid) = 0;

    /// Call these through `in_pass`.
    virtual void begin_pass(Pass /*pass*/) {}
    virtual void end_pass() {}
    /// Ends the promise of every open pass's `fixed`.
    virtual void release_weights() {}
    /// Each is null unless the back end has that ability, and an open pass has a tolerance.
    virtual NativeSweeps* native() { return nullptr; }
    virtual NativeSteps* native_steps() { return nullptr; }
};

template <class Work> void in_pass(Backend& backend, Pass pass, const Work& work) {
    backend.begin_pass(pass);
    try {
        work();
    } catch (...) {
        backend.end_pass();
        throw;
    }
    backend.end_pass();
}

inline void multiply(Backend& backend, Matrix out, const Product& product, bool add = false) {
    backend.multiply(out, {&product, 1}, add);
}

} // namespace harmonium
