#pragma once

#include <harmonium/core/plugin.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/machine/rbm.hpp>
#include <optional>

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
};

/// Gives a machine's log Z, and particles that stand for its distribution.
class Inference : public Plugin {
  public:
    static constexpr Kind kind = Kind::inference;
    static constexpr std::array common_options{
        Option::real("precision", 0.1, "the standard error that is wanted for log Z, in nats").above(0),
        Option::real("max_work", 2e13, "the multiply-adds after which an estimate stands as it is, settled or not")
            .at_least(1e6),
    };

    /// About how many multiply-adds it would take; or nothing, if the method does not apply.
    virtual std::optional<double> suits(const Target& target) const = 0;
    /// The machine's Z is finite, and the method suits it.
    virtual Particles run(const Target& target, Precision precision, Random& random) = 0;
};

/// The ability of a measure to be given the log Z that the run's inference has found, after `prepare`.
class UsesLogZ {
  public:
    virtual ~UsesLogZ() = default;
    /// As Estimator::require_applicable, but only where it measures, and not where it trains.
    virtual void require_measurable(const Rbm& rbm, const Split& split) const = 0;
    virtual void use(const Estimate& log_z) = 0;
};

/// The cost of one sweep of one chain, in multiply-adds. A unit's own draw costs as much as a few dozen.
inline double sweep_cost(int visible, int hidden) { return 2.0 * visible * hidden + 100.0 * (visible + hidden) + 500; }
/// The same, with the dearer draws of real values and counts.
double sweep_cost(const Rbm& rbm);

/// Hints from a split: some of its rows by their weights, with the units that they leave free drawn by the machine.
Rows hints_from(const Rbm& rbm, const Split& split, Random& random);

/// The rows as the states of a batch, with their `inputs`.
Batch batch_of(const Rbm& rbm, const Rows& states);

} // namespace harmonium
