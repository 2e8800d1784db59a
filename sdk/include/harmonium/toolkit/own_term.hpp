#pragma once

#include <harmonium/sampler.hpp>

/// A step holds each sample's own statistics, and so lowers that sample's probability more than the model as a whole
/// would have it. A sampler that is a StepReader can work out by how much.
namespace harmonium {

/// The ability of statistics whose direction is the gradient around fixed offsets, in the scales of their Coordinates,
/// and perhaps with a preconditioner for each layer.
class OffsetGradient {
  public:
    /// The vectors μ and λ of the last update; both are empty if they are 0.
    struct Offsets {
        ConstMatrix visible{};
        ConstMatrix hidden{};
    };

    virtual ~OffsetGradient() = default;
    virtual Offsets last_offsets() const = 0;
    /// Applies the last update's preconditioners to rows of standardised statistics, (t - offset) s.
    virtual void precondition_rows(Matrix /*visible*/, Matrix /*hidden*/) {}
};

/// Whoever puts a config together calls this, before a Learner takes it.
void introduce_sampler(TrainingConfig& config);

} // namespace harmonium
