#pragma once

#include <harmonium/core/result.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/machine/gradient.hpp>

namespace harmonium::mixing {

/// Sets a sampler's negative phases, the means of -dF/dθ over the samples of a step, against the model's own.
class GradientErrors {
  public:
    GradientErrors(const Rbm& rbm, const Particles& particles, int chains, Random& random);

    /// The samples of a step, with their `inputs`, from the earlier or the later half of the run.
    void add(Batch& samples, bool is_later);
    /// The bias and the variance, each with its floor.
    Result result() const;

  private:
    using Vector = std::vector<double>;

    /// The mean of some vectors.
    struct Mean {
        Vector sum{};
        int count = 0;

        void add(const Vector& vector);
        double operator[](std::size_t entry) const { return sum[entry] / count; }
    };

    Vector negative_phase(Batch& samples);

    const Rbm& rbm_;
    FreeEnergyGradient sums_;
    Parameters gradient_;
    /// From two halves of the particles, and of the run.
    std::array<Mean, 2> truths_;
    std::array<Mean, 2> phases_;
    double squares_ = 0;
    double independent_variance_ = 0;
};

} // namespace harmonium::mixing
