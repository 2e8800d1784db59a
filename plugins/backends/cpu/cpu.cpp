#include "blas_product.hpp"
#include "panel_product.hpp"
#include "thread_pool.hpp"
#include "tiling.hpp"

#include <cstdlib>
#include <cstring>
#include <harmonium/backend.hpp>

namespace harmonium::cpu {
namespace {

constexpr std::array variant_names{"baseline", "avx2", "avx512"};

CpuVariant choose_variant(const Options& options) {
    const char* from_environment = std::getenv("HARMONIUM_CPU");
    const bool overridden = options.text("variant") == "auto" && from_environment != nullptr && *from_environment != 0;
    const std::string wanted = overridden ? from_environment : options.text("variant");
    const int best = static_cast<int>(best_cpu_variant());
    if (wanted == "auto") {
        return best_cpu_variant();
    }
    const auto index = std::ranges::find(variant_names, wanted) - variant_names.begin();
    if (index > best) {
        throw options.error("variant", "this processor has no variant ", in_quotes(wanted),
                            overridden ? " (from HARMONIUM_CPU)" : "", "; use auto, or ", variant_names[best]);
    }
    return static_cast<CpuVariant>(index);
}

void copy_rows(const Transfer& transfer) {
    for (std::size_t row = 0; row < transfer.rows; ++row) {
        std::memcpy(static_cast<char*>(transfer.to) + row * transfer.to_stride,
                    static_cast<const char*>(transfer.from) + row * transfer.from_stride, transfer.bytes);
    }
}

class Cpu final : public Backend {
  public:
    static constexpr auto name = "cpu";
    static constexpr auto summary = "Threads and vector instructions; products skip zeros where that pays";
    static constexpr std::array options{
        Option::choice("variant", "auto", "auto baseline avx2 avx512",
                       "the instruction set; auto takes HARMONIUM_CPU if that is set, and otherwise the best"),
        Option::choice("dense", "auto", "auto openblas own",
                       "what multiplies dense factors; auto is OpenBLAS on the baseline variant, and otherwise the "
                       "back end's own kernels"),
    };

    explicit Cpu(const Context& context)
        : pool_(context.host.threads()), variant_(choose_variant(context.options)),
          uses_blas_(context.options.text("dense") == "auto" ? variant_ == CpuVariant::baseline
                                                             : context.options.text("dense") == "openblas") {
        prepare_blas();
    }

    std::string description() const override {
        return text("cpu (", variant_names[static_cast<int>(variant_)], "; ", blas_description(),
                    uses_blas_ ? ")" : ", not in use)");
    }
    bool shares_host_memory() const override { return true; }
    std::uint64_t free_bytes() const override { return available_memory(); }

    void* allocate(std::size_t bytes) override {
        require_memory(static_cast<double>(bytes), "an array of the model or its chains");
        return operator new(bytes, alignment);
    }
    void release(void* memory) noexcept override { operator delete(memory, alignment); }
    void upload(const Transfer& transfer) override { copy_rows(transfer); }
    void download(const Transfer& transfer) override { copy_rows(transfer); }
    void synchronize() override {}

    void multiply(Matrix out, std::span<const Product> products, bool add) override {
        if (out.empty()) {
            return;
        }
        terms_.resize(std::max(terms_.size(), products.size()));
        std::size_t term_count = 0;
        for (const Product& product : products) {
            if (product.depth() == 0) {
                continue;
            }
            ScannedProduct& term = terms_[term_count];
            term.product = product;
            term.pattern.scan(pool_, variant_, product);
            if (uses_blas_ && term.pattern.method() == Method::dense && suits_blas(product)) {
                multiply_by_blas(pool_, out, product, add);
                add = true;
            } else {
                ++term_count;
            }
        }
        if (term_count > 0) {
            multiply_by_panels(pool_, variant_, out, std::span(terms_).first(term_count), add);
        } else if (!add) {
            for (int row = 0; row < out.rows; ++row) {
                std::fill_n(&out(row, 0), out.cols, 0.0F);
            }
        }
    }

    // An element's result depends on neither its tile nor its thread, so the tiles may follow the thread count.
    void launch(const Kernel& kernel, const void* body, const Grid& grid) override {
        constexpr double least_shared_work = 12'000;
        const bool parallel = static_cast<double>(grid.rows) * grid.cols * grid.depth >= least_shared_work;
        const int threads = parallel ? pool_.threads() : 1;
        const int narrowest = grid.rows < threads ? philox::block : 3 * philox::block / 2;
        const bool whole_rows = kernel.sums_rows || goes_by_rows(grid.rows, grid.cols);
        const int strips = whole_rows ? 1 : std::clamp(grid.cols / narrowest, 1, threads);
        const int bands = threads == 1 ? 1 : std::min(grid.rows, divide_up(2 * threads, strips));
        const Tiling tiling{grid.rows, grid.cols, strips, bands};
        const auto run_tile = kernel.run_tile[static_cast<int>(variant_)];
        pool_.run(tiling.count(), parallel, [&](int index) { run_tile(body, grid, tiling[index]); });
    }

  private:
    static constexpr std::align_val_t alignment{64};

    ThreadPool pool_;
    CpuVariant variant_;
    bool uses_blas_;
    std::vector<ScannedProduct> terms_;
};

} // namespace
} // namespace harmonium::cpu

HARMONIUM_PLUGIN(harmonium::cpu::Cpu)
