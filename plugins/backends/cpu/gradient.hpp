#pragma once

#include "buffer.hpp"
#include "units.hpp"

namespace harmonium::cpu {

/// The weights' gradient as its two factors: for each visible unit a bit for each row, and the rows' hidden statistics
/// in panels. It is multiplied out only as it goes into the weights.
class FactoredGradient {
  public:
    FactoredGradient(ThreadPool& pool, CpuVariant variant) : pool_(pool), variant_(variant), lists_(pool.threads()) {}

    /// As the functions of NativeSteps.
    bool gather(std::span<const DiscreteGroup> visible, std::span<const NativeTerm> terms, Matrix visible_gradient,
                Matrix hidden_gradient);
    void step(const NativeStep& step);

  private:
    template <class Set> class Stepper;

    /// False if a state is none that its unit has.
    template <class Set> bool read_visible(std::span<const NativeTerm> terms, int word, Matrix gradient);
    template <class Set> void pack_hidden(std::span<const NativeTerm> terms, int panel, Matrix gradient);

    ThreadPool& pool_;
    CpuVariant variant_;
    UnitTable units_;
    /// Each term begins a new word of rows. A bit for each row that there is.
    std::vector<std::uint64_t> rows_;
    Buffer<std::uint64_t> bit_memory_;
    /// Words of rows x visible units.
    View<std::uint64_t> bits_;
    /// A panel for each word of hidden units.
    Buffer<std::uint32_t> panel_memory_;
    View<std::uint32_t> panels_;
    /// For each hidden unit: what an integer of its column is worth, and the sum of them all.
    std::vector<float> steps_;
    std::vector<float> totals_;
    std::vector<Buffer<std::uint16_t>> lists_;
    /// The padded offsets and bias gradients of the hidden units.
    std::vector<float> offsets_;
    std::vector<float> bias_gradient_;
    /// Each task's part of the two shifts.
    Buffer<float> visible_parts_;
    Buffer<float> hidden_parts_;
};

} // namespace harmonium::cpu
