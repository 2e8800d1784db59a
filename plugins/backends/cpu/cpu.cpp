#include "blas_product.hpp"
#include "gradient.hpp"
#include "multiplier.hpp"
#include "sweeps.hpp"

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

class Cpu final : public Backend, public NativeSweeps, public NativeSteps {
  public:
    static constexpr auto name = "cpu";
    static constexpr auto summary = "Threads and vector instructions; it sweeps discrete layers as bits";
    static constexpr std::array options{
        Option::choice("variant", "auto", "auto baseline avx2 avx512",
                       "the instruction set; auto takes HARMONIUM_CPU if that is set, and otherwise the best"),
        Option::choice("dense", "auto", "auto openblas own",
                       "what multiplies dense factors; auto is OpenBLAS on the baseline variant, and otherwise the "
                       "back end's own kernels"),
        Option::choice("precision", "fixed16", "fixed16 float32",
                       "with fixed16, discrete units are swept natively, on 16-bit copies of the weights; float32 "
                       "keeps to the general kernels"),
    };

    explicit Cpu(const Context& context)
        : pool_(context.host.threads()), variant_(choose_variant(context.options)),
          uses_blas_(context.options.text("dense") == "auto" ? variant_ == CpuVariant::baseline
                                                             : context.options.text("dense") == "openblas"),
          is_fixed_(context.options.text("precision") == "fixed16"), multiplier_(pool_, variant_),
          sweeps_(pool_, variant_), gradient_(pool_, variant_) {}

    std::string description() const override {
        return text("cpu (", variant_names[static_cast<int>(variant_)], is_fixed_ ? "" : ", float32", "; ",
                    blas_description(), uses_blas_ ? ")" : ", not in use)");
    }
    bool shares_host_memory() const override { return true; }
    std::uint64_t free_bytes() const override { return available_memory(); }

    void* allocate(std::size_t bytes) override {
        require_memory(static_cast<double>(bytes), "an array of the model or its chains");
        return operator new(bytes, alignment);
    }
    void release(void* memory) noexcept override {
        sweeps_.run();
        operator delete(memory, alignment);
    }
    void upload(const Transfer& transfer) override { download(transfer); }
    void download(const Transfer& transfer) override {
        sweeps_.run();
        copy_rows(transfer);
    }
    void synchronize() override { sweeps_.run(); }

    void multiply(Matrix out, std::span<const Product> products, bool add) override {
        sweeps_.run();
        if (out.empty()) {
            return;
        }
        own_.clear();
        for (const Product& product : products) {
            if (product.depth() > 0 && uses_blas_ && suits_blas(product)) {
                multiply_by_blas(pool_, out, product, add);
                add = true;
            } else if (product.depth() > 0) {
                own_.push_back(product);
            }
        }
        if (!own_.empty()) {
            multiplier_.multiply(out, own_, add, passes_.back().fixed);
        } else if (!add) {
            for (int row = 0; row < out.rows; ++row) {
                std::fill_n(&out(row, 0), out.cols, 0.0F);
            }
        }
    }

    void launch(const Kernel& kernel, const void* body, const Grid& grid) override {
        sweeps_.run();
        const Tiling tiling = kernel_tiling(grid, kernel.sums_rows, pool_.threads());
        const auto run_tile = kernel.run_tile[static_cast<int>(variant_)];
        pool_.run(tiling.count(), true, [&](int index, int /*thread*/) { run_tile(body, grid, tiling[index]); });
    }

    void begin_pass(Pass pass) override {
        const Pass outer = passes_.back();
        pass.tolerance = std::max(pass.tolerance, outer.tolerance);
        if (pass.repeated && !pass.fixed.empty()) {
            unpacked_rows_ = 0;
            update_depth_ = passes_.size() + 1;
        }
        pass.fixed = pass.fixed.empty() ? outer.fixed : pass.fixed;
        passes_.push_back(pass);
        settle(outer);
    }

    void end_pass() override {
        const Pass inner = passes_.back();
        update_depth_ = update_depth_ == passes_.size() ? 0 : update_depth_;
        passes_.pop_back();
        if (inner.repeated) {
            sweeps_.run();
        }
        settle(inner);
    }

    void release_weights() override {
        const Pass before = passes_.back();
        for (Pass& pass : passes_) {
            pass.fixed = {};
        }
        settle(before);
    }

    NativeSweeps* native() override { return is_fixed_ && passes_.back().tolerance > 0 ? this : nullptr; }
    NativeSteps* native_steps() override { return native() != nullptr ? this : nullptr; }

    bool advance(const DiscreteChains& chains, const NativeMove& move) override {
        const Pass& pass = passes_.back();
        const bool is_taken = !is_cheaper_unpacked(chains, move) &&
                              sweeps_.add(chains, move, is_same(chains.weights, pass.fixed), pass.tolerance);
        settle(pass);
        return is_taken;
    }

    bool gather(std::span<const DiscreteGroup> visible, std::span<const NativeTerm> terms, Matrix visible_gradient,
                Matrix hidden_gradient) override {
        sweeps_.run();
        return gradient_.gather(visible, terms, visible_gradient, hidden_gradient);
    }

    void step(const NativeStep& step) override {
        sweeps_.run();
        gradient_.step(step);
    }

  private:
    static constexpr std::align_val_t alignment{64};

    /// An update's weights are new, and packing them costs about as much as a few dozen rows of products save. So its
    /// first few rows go without.
    bool is_cheaper_unpacked(const DiscreteChains& chains, const NativeMove& move) {
        constexpr int few_rows = 48;
        if (update_depth_ == 0 || !multiplies(move.kind) || unpacked_rows_ > few_rows ||
            has_small_weights(std::array{Product{.left = {}, .right = chains.weights}})) {
            return false;
        }
        unpacked_rows_ += chains.inputs.rows;
        return unpacked_rows_ <= few_rows;
    }

    /// Keeps only what the present pass allows.
    void settle(const Pass& before) {
        const bool keeps_weights = is_same(before.fixed, passes_.back().fixed);
        if (!passes_.back().deferred || !keeps_weights) {
            sweeps_.run();
        }
        if (!keeps_weights) {
            sweeps_.forget_fixed();
            multiplier_.forget_fixed();
        }
    }

    ThreadPool pool_;
    CpuVariant variant_;
    bool uses_blas_;
    bool is_fixed_;
    Multiplier multiplier_;
    Sweeps sweeps_;
    FactoredGradient gradient_;
    /// The open ones, after one that allows nothing.
    std::vector<Pass> passes_{Pass{}};
    /// How many are open with that of an update, which is repeated and has its own weights; or 0.
    std::size_t update_depth_ = 0;
    int unpacked_rows_ = 0;
    std::vector<Product> own_;
};

} // namespace
} // namespace harmonium::cpu

HARMONIUM_PLUGIN(harmonium::cpu::Cpu)
