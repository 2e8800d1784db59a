#include <harmonium/sampler.hpp>

using namespace harmonium;

class Pcd final : public Sampler {
  public:
    static constexpr auto name = "pcd";
    static constexpr auto summary = "Persistent contrastive divergence: Gibbs chains that last from update to update";

    explicit Pcd(const Context& context) : steps_(context.options.integer("steps")), chains_(context.host.backend()) {}

    void start(const Rbm& rbm, int chains, Random& random) override { chains_.start(rbm, chains, random); }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        for (int step = 0; step < steps_; ++step) {
            chains_.sweep(rbm, random);
        }
        return {rbm, chains_};
    }

    void clamp(const Rbm& rbm, const Batch& given, Random& random) override { chains_.clamp(rbm, given, random); }

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true, .wiring = true}; }
    bool reads_direction() const override { return false; }
    void state(State& state) override { state.field("chains", chains_); }

  private:
    int steps_;
    Chains chains_;
};

HARMONIUM_PLUGIN(Pcd)
