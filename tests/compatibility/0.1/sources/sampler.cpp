#include <harmonium/sampler.hpp>

using namespace harmonium;

class Thinned final : public Sampler {
  public:
    static constexpr auto name = "frozen_sampler";
    static constexpr auto summary = "Gibbs chains that count their sweeps";
    static constexpr std::array options{Option::integer("skip", 1, "further sweeps").at_least(0).at_most(9)};

    explicit Thinned(const Context& context)
        : each_(context.options.integer("steps") + context.options.integer("skip")), chains_(context.host.backend()) {}

    void start(const Rbm& rbm, int chains, Random& random) override { chains_.start(rbm, chains, random); }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        for (const int goal = sweeps_ + each_; sweeps_ < goal; ++sweeps_) {
            chains_.sweep(rbm, random);
        }
        return {rbm, chains_};
    }

    void after_update(const Step& /*step*/, Random& /*random*/) override { ++updates_; }
    Result diagnostics() const override { return {.numbers = {{"sweeps", sweeps_}, {"updates", updates_}}}; }
    bool biased() const override { return false; }
    bool uses_base() const override { return false; }

    void state(State& state) override {
        state.field("chains", chains_);
        state.field("sweeps", sweeps_);
        state.field("updates", updates_);
    }

  private:
    int each_;
    int sweeps_ = 0;
    int updates_ = 0;
    Chains chains_;
};

HARMONIUM_PLUGIN(Thinned)
