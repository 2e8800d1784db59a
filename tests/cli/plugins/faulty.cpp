#include <csignal>
#include <cstdlib>
#include <harmonium/chains.hpp>
#include <harmonium/sampler.hpp>

using namespace harmonium;

/// Gibbs chains that fail in a chosen update. The environment chooses it, so that a resume need not fail again.
class Faulty final : public Sampler {
  public:
    static constexpr auto name = "faulty";
    static constexpr auto summary = "Throws, or raises a signal, in the update HARMONIUM_TEST_FAULT_AT";
    static constexpr std::array options{Option::integer("signal", 0, "the signal to raise; 0 throws instead")};

    explicit Faulty(const Context& context)
        : signal_(context.options.integer("signal")), chains_(context.host.backend()) {}

    void start(const Rbm& rbm, int chains, Random& random) override { chains_.start(rbm, chains, random); }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        if (const char* at = std::getenv("HARMONIUM_TEST_FAULT_AT"); at != nullptr && text(++updates_) == at) {
            signal_ != 0 ? std::raise(signal_) : throw std::logic_error("the planted fault");
        }
        chains_.sweep(rbm, random);
        return {rbm, chains_};
    }

    void state(State& state) override { state.field("chains", chains_); }

  private:
    int signal_;
    int updates_ = 0;
    Chains chains_;
};

HARMONIUM_PLUGIN(Faulty)
