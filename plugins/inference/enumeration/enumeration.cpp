#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference.hpp>
#include <harmonium/machine/enumeration.hpp>

using namespace harmonium;

class Enumeration final : public Inference {
  public:
    static constexpr auto name = "enumeration";
    static constexpr auto summary = "The exact log Z and exact samples, from all states of the smaller layer";

    explicit Enumeration(const Context& context) : host_(context.host) {}

    Abilities plugin_abilities() const override { return {.wiring = true}; }

    std::optional<double> suits(const Target& target) const override {
        constexpr double most_bits = 24.01;
        const double bits = std::min(log2_state_count(target.rbm.visible()), log2_state_count(target.rbm.hidden()));
        return bits <= most_bits ? std::optional(std::exp2(bits) * sweep_cost(target.rbm)) : std::nullopt;
    }

    Particles run(const Target& target, Precision precision, Random& random) override {
        const Rbm& rbm = target.rbm;
        const bool by_hidden = log2_state_count(rbm.hidden()) < log2_state_count(rbm.visible());
        const Rbm oriented = by_hidden ? rbm.transposed() : rbm.clone();
        const std::vector<double> log_weights = weigh_states(oriented);
        Particles particles{Rows(rbm.visible().size()),
                            std::vector<double>(precision.samples),
                            {.value = log_sum_exp(log_weights), .method = "exact"}};

        Batch drawn(oriented, precision.samples);
        int row = 0;
        for (const int state : resample(log_weights, precision.samples, random, Resampling::independent)) {
            write_states(rbm.backend(), oriented.visible(), state, drawn.visible.view().row(row++));
        }
        if (by_hidden) {
            oriented.update_inputs(drawn);
            oriented.draw_hidden(drawn, random);
        }
        particles.states = to_rows(rbm.backend(), by_hidden ? drawn.hidden : drawn.visible);
        return particles;
    }

  private:
    std::vector<double> weigh_states(const Rbm& rbm) {
        VisibleStates states(rbm);
        std::vector<double> log_weights;
        for (std::int64_t first = 0; first < states.count(); first += states.batch.rows()) {
            std::ranges::copy(download(rbm.backend(), states.load(rbm, first)), std::back_inserter(log_weights));
            host_.progress("enumerating", first + states.batch.rows(), states.count());
        }
        return log_weights;
    }

    Host& host_;
};

HARMONIUM_PLUGIN(Enumeration)
