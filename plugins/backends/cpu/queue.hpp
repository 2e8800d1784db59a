#pragma once

#include "prepared.hpp"

namespace harmonium::cpu {

/// Work that has been asked for and has not run yet: a *stage*, whose operations run one after the other on each tile,
/// in one round of the threads. An operation joins the stage if its footprint allows, and otherwise begins the next.
///
/// A tile of whole rows takes any number of products, so a thread keeps its chains for many sweeps. A product with
/// large weights is shared out by columns. Its tile then goes through the kernels that follow it, and leaves its bits
/// for the next product. No result depends on any of this.
class Queue {
  public:
    Queue(ThreadPool& pool, CpuVariant variant, bool has_amx);

    void add(const Kernel& kernel, const void* body, const Grid& grid);
    /// No product has the depth 0.
    void add(Matrix out, std::span<const Product> products, bool add_to_out, bool rounds);
    void run();

    PreparedFactors& factors() { return factors_; }

  private:
    enum class Type : std::uint8_t { kernel, scan, product };

    struct Operation {
        Type type;
        /// A scan's are those of its term's left factor, and a product's those of its output.
        Grid grid;
        const Kernel* kernel = nullptr;
        /// Of a kernel's body in `bodies_`, or of the terms in `terms_`.
        std::size_t first = 0;
        std::size_t count = 0;
        Matrix out{};
        bool add = false;
        ConstMatrix scanned{};
        Pattern* pattern = nullptr;
    };

    struct alignas(std::max_align_t) Chunk {
        std::array<std::byte, alignof(std::max_align_t)> bytes;
    };

    /// Runs the stage unless work of this shape and footprint can join it.
    void make_way(const Grid& grid, std::span<const Access> accesses, bool needs_whole_rows);
    void push(const Operation& operation, std::span<const Access> accesses);
    void take_far_steps(Matrix out, const Tiling& tiling, bool add_to_out);
    void scan_transposed(std::span<const Product> products, std::span<Pattern> patterns);
    Tiling kernel_tiling(const Grid& grid, bool whole_rows, double work) const;
    void run_tile(const Tiling& tiling, int index, Workspace& space) const;

    ThreadPool& pool_;
    CpuVariant variant_;
    std::vector<Workspace> spaces_;
    PreparedFactors factors_;
    /// A stage may scan for the next product while it multiplies, so products take turns with two banks.
    std::array<std::vector<Pattern>, 2> patterns_;
    std::size_t bank_ = 0;

    std::vector<Operation> operations_;
    std::vector<Chunk> bodies_;
    std::vector<Term> terms_;
    Hazards hazards_;
    double work_ = 0;
    bool whole_rows_ = false;
    /// What its products ask for; 0 without any.
    int strips_ = 0;
    int bands_ = 0;
    int strip_step_ = 0;
};

} // namespace harmonium::cpu
