#pragma once

#include <harmonium/inference/particles.hpp>
#include <harmonium/inference/target.hpp>

namespace harmonium {

/// Modes that hold too few of the rows to be a cluster of them, and may yet hold most of a machine's weight. Training
/// deepens such a mode for as long as none of its chains is there.
///
/// From each row, mean-field steps descend to a point, which bounds its mode's log Z from below. These are the points
/// with the highest bounds among those at which few rows arrive. It draws no random number.
class NarrowModes {
  public:
    static constexpr int most_modes = 6;

    /// The work is in proportion to `most`. Few rows show no narrow mode. The machine must last, and stay as it is.
    NarrowModes(const Rbm& rbm, const Rows& rows, int most = most_modes);

    int count() const { return static_cast<int>(members_.size()); }
    /// Some rows of each mode.
    const std::vector<Rows>& members() const { return members_; }
    /// The mode of each state, or `count()` for a state in none.
    std::vector<int> assign(const Rows& states) const;
    /// Of each mode, and last of all that lies in none.
    std::vector<double> shares(const Rows& states) const;

  private:
    const Rbm& rbm_;
    /// The squared distance within which two points are one.
    double reach_ = 0;
    std::vector<std::vector<float>> points_;
    std::vector<Rows> members_;
};

/// The rows, and a few particles by their weights: enough to show a heavy mode in which no row lies.
Rows with_some_of(const Particles& particles, Rows rows);

} // namespace harmonium
