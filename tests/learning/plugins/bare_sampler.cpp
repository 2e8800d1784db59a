#include <harmonium/sampler.hpp>

using namespace harmonium;

class BareSampler final : public Sampler {
  public:
    static constexpr auto name = "bare_sampler";
    static constexpr auto summary = "Gibbs chains that declare no ability";

    explicit BareSampler(const Context& context) : chains_(context.host.backend()) {}

    void start(const Rbm& rbm, int chains, Random& random) override { chains_.start(rbm, chains, random); }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        chains_.sweep(rbm, random);
        return {rbm, chains_};
    }

  private:
    Chains chains_;
};

HARMONIUM_PLUGIN(BareSampler)
