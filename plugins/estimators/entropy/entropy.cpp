#include <algorithm>
#include <cmath>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/toolkit/particle_measure.hpp>

using namespace harmonium;

namespace {

struct WeightedMean {
    double value = 0;
    double error = 0;

    /// Of a value for each particle.
    WeightedMean(const std::vector<double>& values, const std::vector<double>& log_weights) {
        const double log_total = log_sum_exp(log_weights);
        for (std::size_t index = 0; index < values.size(); ++index) {
            value += std::exp(log_weights[index] - log_total) * values[index];
        }
        for (std::size_t index = 0; index < values.size(); ++index) {
            error += math::square(std::exp(log_weights[index] - log_total) * (values[index] - value));
        }
        error = std::sqrt(error);
    }
};

/// E(x, h) = -f(x) - f(h) - t(x)' W t(h), of a batch with its `inputs` and `hidden`. It overwrites the `means`.
void joint_energy(const Rbm& rbm, Batch& states, View<double> out) {
    rbm.hidden().statistic(rbm.parameters.hidden, states.hidden, states.means);
    dot_rows(rbm.backend(), {.out = out, .scale = -1}, states.inputs, states.means);
    rbm.visible().log_weight(rbm.visible_at(), states.visible, {.out = out, .scale = -1, .add = true});
    rbm.hidden().log_weight(rbm.hidden_at(), states.hidden, {.out = out, .scale = -1, .add = true});
}

} // namespace

/// A Gibbs chain that starts at a particle stays one, so each gives a mean over several sweeps.
class Entropy final : public ParticleMeasure, public Quantities {
  public:
    static constexpr auto name = "entropy";
    static constexpr auto summary = "The entropy of the visible units in nats, the mean energy and the heat capacity";
    static constexpr std::array options{
        Option::integer("steps", automatic,
                        "the sweeps over which each particle is averaged; by default 50,000 in all, and at most 200")
            .at_least(1),
        particles_option,
    };

    explicit Entropy(const Context& context) : ParticleMeasure(context), options_(context.options) {}

    Better better() const override { return Better::neither; }
    Abilities plugin_abilities() const override { return {.weights = true, .masks = true, .groups = true}; }
    std::string quantity(std::string_view figure) const override {
        return figure == "value" ? "entropy (nats)" : figure == "mean_energy" ? "mean energy (nats)" : "";
    }

  private:
    Result measure_particles(const Rbm& rbm, const Particles& particles, const Split& /*split*/,
                             Random& random) override {
        const int count = particles.states.count();
        const int steps = options_.has("steps") ? options_.integer("steps") : std::clamp(50'000 / count, 1, 200);
        Batch chains = batch_of(rbm, particles.states);
        Array<double> sums(rbm.backend(), 2, count);
        // Each particle's means of F, E and E². Energies count from -log Z, so that their squares keep their digits.
        std::vector<double> free(count);
        std::vector<double> joint(count);
        std::vector<double> squares(count);
        const double log_z = particles.log_z.value;
        for (int step = 0; step < steps; ++step) {
            rbm.draw_hidden(chains, random);
            rbm.free_energy(chains, {sums.view().row(0)});
            joint_energy(rbm, chains, sums.view().row(1));
            const std::vector<double> energies = sums.to_host();
            for (int chain = 0; chain < count; ++chain) {
                free[chain] += (energies[chain] + log_z) / steps;
                joint[chain] += (energies[count + chain] + log_z) / steps;
                squares[chain] += math::square(energies[count + chain] + log_z) / steps;
            }
            rbm.draw_visible(chains, random);
            host().progress(name, step + 1, steps);
        }

        const WeightedMean entropy(free, particles.log_weights);
        const WeightedMean joint_entropy(joint, particles.log_weights);
        for (int chain = 0; chain < count; ++chain) {
            squares[chain] += joint_entropy.value * (joint_entropy.value - 2 * joint[chain]);
        }
        const WeightedMean capacity(squares, particles.log_weights);
        return {.numbers = {{"value", entropy.value},
                            {"stderr", std::hypot(entropy.error, particles.log_z.error)},
                            {"joint_entropy", joint_entropy.value},
                            {"mean_energy", joint_entropy.value - log_z},
                            {"mean_energy_stderr", joint_entropy.error},
                            {"heat_capacity", capacity.value},
                            {"heat_capacity_stderr", capacity.error},
                            {"log_z", log_z}}};
    }

    Options options_;
};

HARMONIUM_PLUGIN(Entropy)
