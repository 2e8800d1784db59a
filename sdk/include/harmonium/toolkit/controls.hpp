#pragma once

#include <harmonium/machine/rbm.hpp>
#include <span>

/// The controls of an update, for a model that puts its own together. None allocates after its first call.
namespace harmonium {

/// The penalty weight * Σ (target - a hidden unit's mean over the batch)².
class Sparsity {
  public:
    Sparsity(Backend& backend, float target, float weight)
        : target_(target), weight_(weight), activity_(backend), derivatives_(backend), scratch_(backend) {}

    /// Subtracts the penalty's gradient. The batch has its `means`.
    void apply(const Rbm& rbm, const Batch& data, Parameters& gradient);

  private:
    float target_;
    float weight_;
    Array<float> activity_;
    Array<float> derivatives_;
    Array<float> scratch_;
};

/// The penalty weight / 2N * Σ_j (Σ_i |W_ij|)², over N visible units. It spares a hidden unit whose weights are few.
class SquaredL1 {
  public:
    SquaredL1(const Rbm& rbm, float weight);

    /// Subtracts the penalty's gradient from that of the weights. Each row of them counts in its unit's scale.
    void apply(const Rbm& rbm, Matrix gradient);

  private:
    float weight_;
    Array<float> scales_;
    Array<float> pulls_;
};

/// The penalty weight * knee * Σ log(1 + |W_ij| / knee). It pulls on weights under the knee, and spares those far
/// above.
class LogPenalty {
  public:
    LogPenalty(const Rbm& rbm, float weight, float knee);

    /// Subtracts the penalty's gradient from that of the weights. Each row of them counts in its unit's scale.
    void apply(const Rbm& rbm, Matrix gradient);

  private:
    float weight_;
    float knee_;
    Array<float> scales_;
};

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
bool has_diverged(const Array<float>& values);

} // namespace harmonium
