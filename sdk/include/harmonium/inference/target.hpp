#pragma once

#include <cmath>
#include <harmonium/machine/batch_loader.hpp>

namespace harmonium {

/// What an inference is asked about. A machine with clamped units is a smaller machine of its own, and comes as that.
struct Target {
    const Rbm& rbm;
    /// States of all its visible units that show where it has modes, such as its training rows; or none.
    Rows hints{};
};

/// What is wanted of an inference, beyond its own option `precision`.
struct Precision {
    /// How many independent samples the particles should be worth.
    int samples = 1;
    /// A cap on the work below the plugin's own, in the multiply-adds of `sweep_cost`.
    double most_work = HUGE_VAL;
    /// Whether each mode among the hints must be weighed, however light it is.
    bool every_mode = false;
    /// The standard error of log Z that is wanted; 0 leaves that to the plugin's option.
    double error = 0;
};

/// The cost of one sweep of one chain, in multiply-adds. A unit's own draw costs as much as a few dozen.
inline double sweep_cost(int visible, int hidden) { return 2.0 * visible * hidden + 100.0 * (visible + hidden) + 500; }
/// The same, with the dearer draws of real values and counts.
double sweep_cost(const Rbm& rbm);

/// Hints from a split: some of its rows by their weights, with the units that they leave free drawn by the machine.
Rows hints_from(const Rbm& rbm, const Split& split, Random& random);

/// The rows as the states of a batch, with their `inputs`.
Batch batch_of(const Rbm& rbm, const Rows& states);

/// A matrix in a back end's memory as rows on the host.
Rows to_rows(Backend& backend, ConstMatrix values);

} // namespace harmonium
