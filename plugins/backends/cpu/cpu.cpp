#include "amx.hpp"
#include "blas_product.hpp"
#include "queue.hpp"

#include <cstdlib>
#include <cstring>
#include <harmonium/backend.hpp>
#include <utility>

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
        Option::choice("precision", "float32", "float32 fixed16",
                       "with fixed16, binary units sum 16-bit copies of the weights in training and annealing"),
        Option::flag("amx", true, "sum fixed16 on Intel's matrix unit, if there is one; no result depends on it"),
        Option::flag("fuse", true, "run a product and the kernels after it in one pass; no result depends on it"),
    };

    explicit Cpu(const Context& context)
        : host_(context.host), pool_(context.host.threads()), variant_(choose_variant(context.options)),
          uses_blas_(context.options.text("dense") == "auto" ? variant_ == CpuVariant::baseline
                                                             : context.options.text("dense") == "openblas"),
          is_fixed_(context.options.text("precision") == "fixed16"), fuses_(context.options.flag("fuse")),
          has_amx_(is_fixed_ && variant_ == CpuVariant::avx512 && context.options.flag("amx") && amx::claim()),
          queue_(pool_, variant_, has_amx_) {}

    std::string description() const override {
        return text("cpu (", variant_names[static_cast<int>(variant_)], is_fixed_ ? ", fixed16" : "",
                    has_amx_ ? " on AMX" : "", "; ", blas_description(), uses_blas_ ? ")" : ", not in use)");
    }
    bool shares_host_memory() const override { return true; }
    std::uint64_t free_bytes() const override { return available_memory(); }

    void* allocate(std::size_t bytes) override {
        require_memory(static_cast<double>(bytes), "an array of the model or its chains");
        return operator new(bytes, alignment);
    }
    void release(void* memory) noexcept override {
        queue_.run();
        operator delete(memory, alignment);
    }
    void upload(const Transfer& transfer) override {
        finish();
        copy_rows(transfer);
    }
    void download(const Transfer& transfer) override {
        queue_.run();
        copy_rows(transfer);
    }
    void synchronize() override { finish(); }

    void multiply(Matrix out, std::span<const Product> products, bool add) override {
        if (out.empty()) {
            return;
        }
        own_.clear();
        for (const Product& product : products) {
            if (product.depth() == 0) {
                continue;
            }
            if (uses_blas_) {
                queue_.run();
            }
            if (uses_blas_ && suits_blas(product)) {
                queue_.factors().forget(Footprint().any(out).accesses());
                multiply_by_blas(pool_, out, product, add);
                add = true;
            } else {
                own_.push_back(product);
            }
        }
        if (!own_.empty()) {
            queue_.add(out, own_, add, is_fixed_ && passes_.back().rounded);
            settle();
            tell_if_coarse();
        } else if (!add) {
            finish();
            for (int row = 0; row < out.rows; ++row) {
                std::fill_n(&out(row, 0), out.cols, 0.0F);
            }
        }
    }

    void launch(const Kernel& kernel, const void* body, const Grid& grid) override {
        queue_.add(kernel, body, grid);
        settle();
    }

    void begin_pass(Pass pass) override {
        passes_.push_back({pass.deferred && fuses_, pass.rounded || passes_.back().rounded, pass.repeated});
        settle();
    }

    void end_pass() override {
        if (passes_.back().repeated) {
            queue_.run();
        }
        passes_.pop_back();
        settle();
    }

    bool round_weights(Matrix weights) override {
        finish();
        const bool is_rounded = is_fixed_ && !weights.empty() && queue_.factors().snap(weights);
        tell_if_coarse();
        return is_rounded;
    }

  private:
    static constexpr std::align_val_t alignment{64};

    /// After this, the host may read and change any memory.
    void finish() {
        queue_.run();
        queue_.factors().forget_all();
    }

    void settle() {
        if (!passes_.back().deferred) {
            finish();
        }
    }

    void tell_if_coarse() {
        if (queue_.factors().met_coarse_weights() && !std::exchange(has_told_, true)) {
            host_.warn(
                "fixed16 would round these weights too coarsely, since a unit has too many or they add up to too "
                "much, so their products use float32");
        }
    }

    Host& host_;
    ThreadPool pool_;
    CpuVariant variant_;
    bool uses_blas_;
    bool is_fixed_;
    bool fuses_;
    bool has_amx_;
    bool has_told_ = false;
    Queue queue_;
    /// The open ones, after one that allows nothing.
    std::vector<Pass> passes_{Pass{}};
    std::vector<Product> own_;
};

} // namespace
} // namespace harmonium::cpu

HARMONIUM_PLUGIN(harmonium::cpu::Cpu)
