#pragma once

#include "memory.hpp"

namespace harmonium::cuda {

/// Collects launches and products, and sends them to the device together. A sequence that comes a second time is
/// captured as a graph. Its kernels read their arguments from device memory, and its products their scales, so one
/// upload gives a replay the new step counter, rate and batch, whichever plugin holds them.
class Recorder {
  public:
    Recorder(Device& device, MemoryPool& pool, Copier& copier);
    Recorder(const Recorder&) = delete;
    Recorder& operator=(const Recorder&) = delete;
    ~Recorder() { pool_.release(stored_); }

    /// Makes room on the device. Call it before anything is recorded.
    void prepare();
    void add(const Launch& launch);
    void add(const Gemm& gemm);
    void submit();

  private:
    /// All of a launch or product that a graph holds fixed.
    struct Step {
        /// Null for a product.
        void* entry = nullptr;
        std::size_t body_size = 0;
        unsigned blocks = 0;
        unsigned threads_per_block = 0;
        /// In the arguments.
        std::size_t offset = 0;
        /// Without its scales.
        Gemm gemm{};

        bool operator==(const Step&) const = default;
    };

    struct Sequence {
        std::vector<Step> steps;
        std::unique_ptr<Graph> graph;
        std::uint64_t last_use = 0;
    };

    /// Gives the offset of so many more bytes of arguments.
    std::size_t make_room(std::size_t bytes);
    void send();
    void issue(const std::byte* stored);

    Device& device_;
    MemoryPool& pool_;
    Copier& copier_;
    std::vector<Step> steps_;
    std::vector<std::byte> arguments_;
    std::byte* stored_ = nullptr;
    std::array<Sequence, 16> sequences_;
    std::uint64_t uses_ = 0;
};

} // namespace harmonium::cuda
