// A sampler. This one keeps Gibbs chains from update to update. It works on whole
// batches of chains, so it runs on every back end. machine/rbm.hpp has the parts, such as free_energy.
#include <harmonium/sampler.hpp>

using namespace harmonium;

class Frozen final : public Sampler {
  public:
    static constexpr auto name = "frozen_sampler";
    static constexpr auto summary = "Persistent Gibbs chains with a burn-in";
    static constexpr std::array options{
        Option::integer("burn_in", 10, "sweeps before the first update").at_least(0),
    };

    explicit Frozen(const Context& context)
        : steps_(context.options.integer("steps")), burn_in_(context.options.integer("burn_in")),
          chains_(context.host.backend()) {}

    void start(const Rbm& rbm, int chains, Random& random) override {
        chains_.start(rbm, chains, random);
        for (int sweep = 0; sweep < burn_in_; ++sweep) {
            chains_.sweep(rbm, random);
        }
    }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        for (int step = 0; step < steps_; ++step) {
            chains_.sweep(rbm, random);
        }
        return {rbm, chains_};
    }

    /// Holds some visible units, for samples of the others given those.
    void clamp(const Rbm& rbm, const Batch& given, Random& random) override { chains_.clamp(rbm, given, random); }

    /// It does not read the data, so their weights cannot mislead it.
    Abilities plugin_abilities() const override { return {.weights = true, .passes = true}; }

    /// Everything that --resume needs. The same code saves and restores.
    void state(State& state) override { state.field("chains", chains_); }

  private:
    int steps_;
    int burn_in_;
    Chains chains_;
};

HARMONIUM_PLUGIN(Frozen)
