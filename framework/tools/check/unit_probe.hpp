#pragma once

#include <harmonium/compute/array.hpp>
#include <harmonium/machine/variable.hpp>
#include <vector>

namespace harmonium::check {

/// Calls a unit's functions on one variable, from the host. States and inputs are dense rows of `block` values.
class UnitProbe {
  public:
    using Floats = std::vector<float>;

    UnitProbe(Backend& backend, const Unit& unit, std::uint64_t seed);

    int block() const { return block_; }
    /// Every state of a discrete variable, the first thousands of a count, or the midpoints of a fine grid over a
    /// continuous one; and last its atom.
    const Floats& states() const { return states_; }
    int state_count() const { return static_cast<int>(states_.size()) / block_; }
    /// The length that one of those stands for; 1 if it is discrete.
    double extent_of(int state) const { return atom_ && state + 1 == state_count() ? 1 : spacing_; }
    /// The number of the state that a sample counts for; -1 if it is off the support.
    int state_of(const float* sample) const;

    std::vector<double> log_weight(const Floats& states) const;
    std::vector<double> log_partition(const Floats& inputs) const;
    Floats statistic(const Floats& states) const;
    Floats cumulant(int order, const Floats& inputs) const;
    Floats scale() const;
    Floats log_partition_derivative(int index, const Floats& inputs) const;
    Floats log_weight_derivative(int index, const Floats& states, const Floats& inputs) const;
    /// `count`, a multiple of 128, draws for one row of inputs.
    Floats sample(const Floats& inputs, int count) const;

    /// A row of `block` values for each UnitParameter.
    Floats parameters;
    Floats base;
    float beta = 1;

  private:
    void list_states();
    /// `values` in the back end's memory, with each row's block repeated `copies` times.
    Array<float> place(const Floats& values, int copies = 1) const;
    template <class Call> Floats map(const Floats& in, const Call& call) const;
    std::vector<double> sum(const Floats& in,
                            void (Unit::*function)(const UnitSetting&, ConstMatrix, const RowSums&) const) const;

    Backend& backend_;
    const Unit& unit_;
    mutable Random random_;
    const BlockVariable* variable_;
    std::optional<float> atom_;
    /// Of the variable, which for a block is not that of its units.
    Support support_;
    int block_;
    /// The variable's, without the atom.
    Floats values_;
    Floats states_;
    double first_ = 0;
    double spacing_ = 1;
};

} // namespace harmonium::check
