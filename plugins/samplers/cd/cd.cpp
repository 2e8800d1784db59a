#include <algorithm>
#include <harmonium/sampler.hpp>

using namespace harmonium;

class Cd final : public Sampler {
  public:
    static constexpr auto name = "cd";
    static constexpr auto summary = "Contrastive divergence: Gibbs chains that start at the batch in every update";

    explicit Cd(const Context& context)
        : steps_(context.options.integer("steps")), chains_(context.host.backend()), starts_(context.host.backend()) {}

    void start(const Rbm& rbm, int chains, Random& random) override {
        chains_ = Batch(rbm, chains);
        rbm.draw_base(chains_, random);
    }

    Phase advance(const Rbm& rbm, const Batch* data, Random& random) override {
        if (data != nullptr) {
            restart_at(rbm, *data);
        }
        for (int step = 0; step < steps_; ++step) {
            rbm.sweep(chains_, random);
        }
        return {rbm, chains_};
    }

    void clamp(const Rbm& rbm, const Batch& given, Random& /*random*/) override {
        starts_ = Batch(rbm, chains_.rows());
        chains_.clamp(given);
        rbm.update_inputs(chains_);
    }

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true, .wiring = true}; }
    bool reads_direction() const override { return false; }
    bool biased() const override { return true; }

    void state(State& state) override { state.field("chains", chains_); }

  private:
    /// With more chains than rows, the rows repeat. A batch is in random order, so none is favoured.
    /// Each chain has the weight of its row.
    void restart_at(const Rbm& rbm, const Batch& data) {
        Batch& start = chains_.masked() ? starts_ : chains_;
        for (int first = 0; first < chains_.rows(); first += data.rows()) {
            start.copy_rows(first, data, 0, std::min(data.rows(), chains_.rows() - first));
        }
        if (chains_.masked()) {
            chains_.assign_free(starts_.visible);
            rbm.update_inputs(chains_);
        }
        chains_.weigh_like(data);
    }

    int steps_;
    Batch chains_;
    /// The batch's rows, on their way into chains with clamped units.
    Batch starts_;
};

HARMONIUM_PLUGIN(Cd)
