#pragma once

#include <harmonium/machine/rbm.hpp>
#include <span>

/// The controls of an update, for a model that puts its own together. None allocates after its first call.
namespace harmonium {

/// Shortens each column of a direction whose norm is over a limit.
class Clipping {
  public:
    /// Row r is measured in units of scales[r].
    Clipping(Backend& backend, float limit, std::vector<float> scales);
    void apply(Matrix direction);
    /// Those of the last call, one for each column.
    ConstMatrix factors() const { return factors_; }

  private:
    float limit_;
    Array<float> inverse_scales_;
    Array<float> factors_;
};

/// The mean of an array over many updates. Its sum is in float64, so that no update is lost to rounding.
class RunningMean {
  public:
    /// For arrays in the shape of this one.
    explicit RunningMean(const Array<float>& like);

    void add(ConstMatrix values);
    void clear();
    std::int64_t count() const { return count_; }
    /// There must be at least one.
    void write(Matrix out) const;

    void state(State& state);

  private:
    Array<double> sums_;
    std::int64_t count_ = 0;
};

/// Whether any value has run away or is not a number. It waits for the device.
bool has_diverged(const std::vector<const Array<float>*>& arrays);

} // namespace harmonium
