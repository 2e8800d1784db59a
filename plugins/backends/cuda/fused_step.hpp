#pragma once

#include <harmonium/compute/array.hpp>
#include <harmonium/compute/native.hpp>

namespace harmonium::cuda {

/// An update's gradient and step in few launches, since on a device each costs more than the work on a vector does.
/// All stays in float32.
class FusedStep final : public NativeSteps {
  public:
    explicit FusedStep(Backend& backend) : backend_(backend), gradient_(backend), weighted_(backend) {}

    bool gather(std::span<const DiscreteGroup> visible, std::span<const NativeTerm> terms, Matrix visible_gradient,
                Matrix hidden_gradient) override;
    void step(const NativeStep& step) override;

  private:
    Backend& backend_;
    /// That of the weights; after the step, their change.
    Array<float> gradient_;
    Array<float> weighted_;
};

} // namespace harmonium::cuda
