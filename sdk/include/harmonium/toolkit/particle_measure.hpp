#pragma once

#include <harmonium/estimator.hpp>
#include <harmonium/inference.hpp>

namespace harmonium {

/// A measure of the model alone, from particles that stand for it. It is worked out once, with the first split, and
/// every split gets that result.
class ParticleMeasure : public Estimator, public Measure, public UsesInference {
  public:
    /// A derived class declares it among its own.
    static constexpr Option particles_option =
        Option::integer("particles", automatic,
                        "run the inference anew, for particles that are worth so many samples; by default up to "
                        "20,000 where they are exact, and otherwise those that the model has")
            .at_least(10);

    explicit ParticleMeasure(const Context& context);

    Abilities plugin_abilities() const override {
        return {.weights = true, .masks = true, .groups = true, .depth = true};
    }
    void require_applicable(const Rbm& rbm, const Split& /*split*/) const override { require_finite_partition(rbm); }
    bool needs_inference() const final { return !wanted_; }
    void prepare(const Rbm& rbm, Random& random) final;
    void use(const Rbm& rbm, const Particles& particles, Random& random) final;
    Result measure(const Rbm& rbm, BatchLoader& rows, Random& random) final;

  protected:
    virtual Result measure_particles(const Rbm& rbm, const Particles& particles, const Split& split,
                                     Random& random) = 0;

    Host& host() const { return host_; }

  private:
    Host& host_;
    std::optional<int> wanted_;
    std::optional<Particles> particles_;
    std::optional<Result> result_;
};

} // namespace harmonium
