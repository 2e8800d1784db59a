#include <harmonium/compute/kernel.hpp>
#include <harmonium/penalty.hpp>

using namespace harmonium;

namespace {

struct PullUnderKnee {
    Matrix gradient;
    ConstMatrix weights;
    ConstMatrix scales;
    float weight;
    float knee;
    HM_FN void operator()(int i, int j) const {
        gradient(i, j) -= weight * knee * math::sign(weights(i, j)) / (knee * scales[i] + math::abs(weights(i, j)));
    }
};

} // namespace

/// It pulls on weights under the knee, and spares those far above. Each row of them counts in its unit's scale.
class LogPenalty final : public Penalty {
  public:
    static constexpr auto name = "log_penalty";
    static constexpr auto summary = "weight * knee * Σ log(1 + |W_ij| / knee)";
    static constexpr std::array options{
        Option::real("weight", automatic, "the pull on a weight near 0").at_least(0).at_most(1e15),
        Option::real("knee", 0.1, "the size of a weight that feels half that pull").at_least(1e-15).at_most(1e15),
    };

    explicit LogPenalty(const Context& context)
        : knee_(static_cast<float>(context.options.real("knee"))), scales_(context.host.backend()) {
        if (!context.options.has("weight")) {
            throw context.options.error("weight", "give the pull on a weight near 0, such as 0.0002");
        }
        weight_ = static_cast<float>(context.options.real("weight"));
    }

    Abilities plugin_abilities() const override { return {.passes = true}; }
    bool is_active() const override { return weight_ > 0; }

    void apply(const Rbm& rbm, const Batch& /*data*/, Parameters& gradient) override {
        const ConstMatrix weights = rbm.parameters.weights;
        scales_.resize(weights.rows);
        rbm.visible().scale(rbm.parameters.visible, scales_);
        for_each(rbm.backend(), extent_of(weights), PullUnderKnee{gradient.weights, weights, scales_, weight_, knee_});
    }

  private:
    float weight_ = 0;
    float knee_;
    Array<float> scales_;
};

HARMONIUM_PLUGIN(LogPenalty)
