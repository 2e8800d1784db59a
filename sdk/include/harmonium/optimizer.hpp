#pragma once

#include <harmonium/compute/array.hpp>
#include <harmonium/compute/view.hpp>
#include <harmonium/core/plugin.hpp>
#include <harmonium/core/state.hpp>
#include <span>
#include <string>

namespace harmonium {

/// A block of parameters that is stepped as one.
struct Slot {
    /// Such as "weights" or "visible.bias".
    std::string name;
    Matrix values;
    /// The direction in which the objective improves.
    ConstMatrix gradient;
    /// Multiplies the rate.
    float rate = 1;
    /// The direction to follow is gradient - decay * values.
    float decay = 0;
    /// Two vectors, or both empty: the statistics measure entry (r, c) in units of row_scales[r] * column_scales[c].
    /// The gradient has them in it already, so only a step that is not in proportion to it needs them.
    ConstMatrix row_scales{};
    ConstMatrix column_scales{};
};

/// Turns gradients into steps.
class Optimizer : public Plugin {
  public:
    static constexpr Kind kind = Kind::optimizer;
    static constexpr std::array common_options{
        Option::real("rate", 0.05, "the learning rate, before the schedule").at_least(0).at_most(1e30),
    };

    /// Whether a step grows with the gradient, so that Objective::default_rate_factor applies.
    virtual bool is_proportional() const { return true; }

    /// Called once, first, with the slots of every later step; a resumed run then restores `state`.
    virtual void start(std::span<const Slot> slots) = 0;
    /// `rate` is the option of that name, times the schedule.
    virtual void step(std::span<const Slot> slots, float rate) = 0;
};

/// The ability of an optimizer whose step is that of a NativeStep, to leave the weights to a back end's one pass.
/// Their slots then come to `step` empty.
class FusedOptimizer {
  public:
    virtual ~FusedOptimizer() = default;

    virtual float momentum() const = 0;
    /// Of the slot with this number; asked for only with momentum.
    virtual Matrix velocity(std::size_t slot) = 0;
};

} // namespace harmonium
