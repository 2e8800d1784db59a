#pragma once

#include <harmonium/machine/rbm.hpp>

/// Factors are Gaussian hidden units with σ = 1, beside any others. Over Gaussian visible units with the scales s, Z is
/// finite just while the largest singular value of their weights W_ij / s_i is under 1.
namespace harmonium {

inline constexpr std::string_view factors_role = "factors";

/// The hidden group of that role, or null.
const Group* factors_of(const Rbm& rbm);

/// Fits a machine's factors into an update. Only its constructor and `is_finite` wait for the device.
class Factors {
  public:
    /// The machine has factors.
    explicit Factors(const Rbm& rbm);

    /// A factor varies at least twice as much as a bit, so its weights take a quarter of the step. Its bias says
    /// nothing that the visible ones cannot, and takes none.
    void shape(Parameters& direction) const;
    /// Shrinks their weights to Gaussian units as far as a finite Z calls for.
    void bound(Rbm& rbm);
    /// Whether those weights leave Z finite.
    bool is_finite(const Rbm& rbm);

  private:
    /// Finds the factor that brings the largest singular value under √limit.
    void find_shrinkage(const Rbm& rbm, double limit);

    Group factors_;
    std::vector<Group> gaussian_;
    Array<float> scales_;
    Array<double> products_;
    Array<double> triangle_;
    Array<float> shrinkage_;
};

} // namespace harmonium
