#pragma once

#include <harmonium/compute/array.hpp>
#include <harmonium/core/state.hpp>

namespace harmonium::natural {

/// Where a matrix has its units: one in each row, or one in each column.
enum class Units : std::uint8_t { rows, columns };

/// A running covariance C of some units, damped, as its leading eigenvectors and a diagonal:
///
///     C + d I ≈ F'F + D
///
/// The rows of F follow the eigenvectors by one step of subspace iteration at each `refresh`, and D makes the
/// diagonal exact. With as many rows as units, all of it is exact. Nothing here waits for the device.
class Covariance {
  public:
    Covariance(Backend& backend, int units, int rank, float damping);

    /// Takes in rows that are already centered, as a batch that counts `weight` times.
    void add(ConstMatrix rows, float weight);
    /// Renews F and D. From then on, the batches so far count `kept` times as much.
    void refresh(float kept);

    /// Multiplies by the inverse of F'F + D, in place.
    void solve(Matrix values, Units units);
    /// Adds each row's u' (F'F + D) u.
    void add_squared_lengths(ConstMatrix rows, View<double> lengths);

    ConstMatrix factor() const { return factor_; }
    ConstMatrix diagonal() const { return diagonal_; }

    void state(State& state);

  private:
    void divide_by_root(Matrix rows, ConstMatrix others, double ridge, double relative_ridge);

    Backend& backend_;
    float damping_;
    /// Q, with orthonormal rows; and the weighted sums over the batches of Q C, of C's diagonal, and of 1.
    Array<float> axes_;
    Array<float> sketch_;
    Array<float> squares_;
    float weight_ = 0;

    Array<float> factor_;
    Array<float> diagonal_;
    /// The inverse is inverse_diagonal - inverse_factor' inverse_factor.
    Array<float> inverse_factor_;
    Array<float> inverse_diagonal_;

    Array<double> gram_;
    Array<float> scratch_;
};

} // namespace harmonium::natural
