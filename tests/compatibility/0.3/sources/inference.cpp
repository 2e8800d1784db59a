// An inference. This one anneals chains from one base of independent units, in a fixed number of steps. So it can miss
// a far mode, which `target.hints` would show it.
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference.hpp>
#include <harmonium/inference/path.hpp>

using namespace harmonium;

class Frozen final : public Inference {
  public:
    static constexpr auto name = "frozen_inference";
    static constexpr auto summary = "Annealed importance sampling from the model's base";
    static constexpr std::array options{
        Option::integer("steps", 1000, "the sweeps between the base and the model").at_least(1),
    };

    explicit Frozen(const Context& context) : steps_(context.options.integer("steps")) {}

    /// Its cost in multiply-adds, or std::nullopt for a model that it cannot take.
    std::optional<double> suits(const Target& target) const override {
        return sweep_cost(target.rbm) * steps_ * fewest_chains;
    }

    Particles run(const Target& target, Precision precision, Random& random) override {
        Batch chains(target.rbm, std::max(precision.samples, fewest_chains));
        const std::vector<double> log_weights = anneal(target.rbm, {.steps = steps_}, chains, random);
        const std::vector<float> states = chains.visible.to_host();
        const double count = chains.rows();
        return {.states = Rows(view_of(states, chains.rows(), chains.visible.cols())),
                .log_weights = log_weights,
                .log_z = {.value = log_sum_exp(log_weights) - std::log(count),
                          .error = std::sqrt(std::max(1 / effective_count(log_weights) - 1 / count, 0.0))}};
    }

  private:
    static constexpr int fewest_chains = 200;
    int steps_;
};

HARMONIUM_PLUGIN(Frozen)
