#pragma once

#include <span>
#include <vector>

namespace harmonium::mixing {

/// One observable's value in every chain and step.
class Trace {
  public:
    Trace(int chains, int steps);

    /// The next step's samples. Without `weights` there is one for each chain.
    void add(std::span<const double> values, std::span<const float> weights);

    /// The integrated autocorrelation time, 1 + 2 Σ ρ(k): how many steps of a chain are worth one independent sample.
    /// Correlations are taken around the mean of all chains, so chains that stay apart never lose them.
    double autocorrelation_time() const;

  private:
    int chains_;
    int steps_;
    bool is_weighted_ = false;
    /// Chain by chain, and less the first value, so that float32 keeps the differences.
    std::vector<float> values_;
    double origin_ = 0;
    /// Of each step, by the samples' weights.
    std::vector<float> means_;
};

} // namespace harmonium::mixing
