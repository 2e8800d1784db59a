#include <algorithm>
#include <harmonium/sampler.hpp>

using namespace harmonium;

class Cd final : public Sampler {
  public:
    static constexpr auto name = "cd";
    static constexpr auto summary = "Contrastive divergence: Gibbs chains that start at the batch in every update";

    explicit Cd(const Context& context) : steps_(context.options.integer("steps")), chains_(context.host.backend()) {}

    void start(const Rbm& rbm, int chains, Random& random) override {
        chains_ = Batch(rbm, chains);
        rbm.draw_base(chains_, random);
    }

    Phase advance(const Rbm& rbm, const Batch* data, Random& random) override {
        if (data != nullptr) {
            restart_at(*data);
        }
        for (int step = 0; step < steps_; ++step) {
            rbm.sweep(chains_, random);
        }
        return {rbm, chains_};
    }

    bool biased() const override { return true; }

    void state(State& state) override { state.field("chains", chains_); }

  private:
    /// With more chains than rows, the rows repeat. A batch is in random order, so none is favoured.
    void restart_at(const Batch& data) {
        for (int first = 0; first < chains_.rows(); first += data.rows()) {
            chains_.copy_rows(first, data, 0, std::min(data.rows(), chains_.rows() - first));
        }
    }

    int steps_;
    Batch chains_;
};

HARMONIUM_PLUGIN(Cd)
