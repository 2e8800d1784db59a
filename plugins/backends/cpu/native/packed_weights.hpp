#pragma once

#include "units.hpp"

namespace harmonium::cpu {

/// The weights from one layer to the other, times the first layer's spans, as a panel for each word of the second.
class Panels {
  public:
    /// Keeps the content if the shape stays.
    void resize(int from, int to);
    PanelRow* operator[](int panel) { return &rows_[static_cast<std::size_t>(panel) * (zero_row_ + 1)]; }
    const PanelRow* operator[](int panel) const { return &rows_[static_cast<std::size_t>(panel) * (zero_row_ + 1)]; }
    int zero_row() const { return zero_row_; }

    /// The second layer's fields while no bit of the first is on.
    std::vector<std::uint32_t> rest;

  private:
    std::vector<PanelRow> rows_;
    int zero_row_ = -1;
};

/// Weights as integer multiples of one step, in both orientations. The step follows from the largest weight alone.
class PackedWeights {
  public:
    PackedWeights(ThreadPool& pool, CpuVariant variant) : pool_(pool), variant_(variant) {}

    bool holds(ConstMatrix weights) const;
    void pack(ConstMatrix weights, const UnitTable& visible, const UnitTable& hidden);
    void forget() { source_ = {}; }

    /// The usual error of a free energy, in nats; infinite if a weight is not finite.
    float error() const { return error_; }
    float step() const { return step_; }
    const Panels& up() const { return up_; }
    const Panels& down() const { return down_; }

  private:
    /// Gives the largest magnitude.
    float pack_at_step(const UnitTable& visible, const UnitTable& hidden);
    void find_rest(Panels& panels, const UnitTable& from);

    ThreadPool& pool_;
    CpuVariant variant_;
    ConstMatrix source_;
    float step_ = 1;
    float error_ = 0;
    Panels up_;
    Panels down_;
    std::vector<float> largest_;
    std::vector<std::uint16_t> list_;
};

} // namespace harmonium::cpu
