#pragma once

#include <harmonium/core/plugin.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/inference/target.hpp>
#include <optional>

namespace harmonium {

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

/// The ability of a measure to be given what the run's inference has found, after `prepare`.
class UsesInference {
  public:
    virtual ~UsesInference() = default;
    /// False if its options are such that it does without.
    virtual bool needs_inference() const { return true; }
    /// As Estimator::require_applicable, but only where it measures, and not where it trains.
    virtual void require_measurable(const Rbm& /*rbm*/, const Split& /*split*/) const {}
    virtual void use(const Rbm& rbm, const Particles& particles, Random& random) = 0;
};

/// What the inference `auto` finds, for a measure that no host has given particles.
Particles infer_by_default(Host& host, const Rbm& rbm, const Split& split, Precision precision, Random& random);

} // namespace harmonium
