#pragma once

#include "buffer.hpp"
#include "units.hpp"

namespace harmonium::cpu {

/// A row of a panel of weights fills a cache line, or two vectors if that is more.
template <class Set> inline constexpr int weight_cols = std::max(32, 4 * Set::width);

/// The weights from one layer to the other, times the first layer's spans.
class Panels {
  public:
    /// Keeps the content if the shape stays.
    void resize(int from, int to, int cols);
    std::uint32_t* operator[](int panel) const { return &words_(panel, 0); }
    /// Where an entry lies whose column begins a pair of vectors.
    template <class Set> HM_FN std::uint32_t* at(int row, int col) const {
        constexpr int cols = weight_cols<Set>;
        return &words_(col / cols, row * (cols / 2) + col % cols / 2);
    }
    int zero_row() const { return zero_row_; }

    /// The second layer's fields while no bit of the first is on.
    std::vector<std::uint32_t> rest;

  private:
    Buffer<std::uint32_t> memory_;
    View<std::uint32_t> words_;
    int zero_row_ = -1;
};

/// Weights as integer multiples of one step, in both orientations. The step follows from the largest weight alone.
/// Rounding is dithered, so that its errors cancel in a sum whatever the weights are, even if all are under one step.
class PackedWeights {
  public:
    PackedWeights(ThreadPool& pool, CpuVariant variant) : pool_(pool), variant_(variant) {}

    bool holds(ConstMatrix weights) const;
    void pack(ConstMatrix weights, const UnitTable& visible, const UnitTable& hidden);
    /// The other orientation, which only chains need.
    void pack_down(const UnitTable& visible, const UnitTable& hidden);
    void forget() { source_ = {}; }

    /// The usual error of a free energy, in nats; infinite if a weight is not finite.
    float error() const { return error_; }
    float step() const { return step_; }
    const Panels& up() const { return up_; }
    const Panels& down() const { return down_; }

  private:
    /// Gives the largest magnitude.
    float pack_at_step(const UnitTable& visible);
    int panel_cols() const { return variant_ == CpuVariant::avx512 ? weight_cols<Avx512> : weight_cols<Avx2>; }
    void find_rest(Panels& panels, const UnitTable& from);

    ThreadPool& pool_;
    CpuVariant variant_;
    ConstMatrix source_;
    float step_ = 1;
    float error_ = 0;
    Panels up_;
    Panels down_;
    bool has_down_ = false;
    /// A random byte for each visible unit, and then for each hidden one. A weight's is that of its two, by xor.
    std::vector<std::uint32_t> dithers_;
    std::vector<float> largest_;
    std::vector<std::uint16_t> list_;
};

} // namespace harmonium::cpu
