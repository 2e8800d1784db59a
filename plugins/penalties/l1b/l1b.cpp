#include <harmonium/compute/kernel.hpp>
#include <harmonium/penalty.hpp>

using namespace harmonium;

namespace {

struct SumMagnitudes {
    static constexpr bool is_sum = true;
    Matrix out;
    ConstMatrix weights;
    ConstMatrix scales;
    float factor;
    HM_FN static float start(int /*row*/, int /*j*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int j, int i) const {
        return sum + math::abs(weights(i, j)) * (1 / scales[i]);
    }
    HM_FN void finish(float sum, int /*row*/, int j) const { out[j] = factor * sum; }
};

struct PullTowardZero {
    Matrix gradient;
    ConstMatrix weights;
    ConstMatrix scales;
    ConstMatrix pulls;
    HM_FN void operator()(int i, int j) const { gradient(i, j) -= math::sign(weights(i, j)) / scales[i] * pulls[j]; }
};

} // namespace

/// It spares a hidden unit whose weights are few. Each row of the weights counts in its unit's scale.
class SquaredL1 final : public Penalty {
  public:
    static constexpr auto name = "l1b";
    static constexpr auto summary = "weight / 2N * Σ_j (Σ_i |W_ij|)², over N visible units";
    static constexpr std::array options{
        Option::real("weight", 0, "pulls each hidden unit's weights toward 0, the harder the larger their mean size")
            .at_least(0)
            .at_most(1e30),
    };

    explicit SquaredL1(const Context& context)
        : weight_(static_cast<float>(context.options.real("weight"))), scales_(context.host.backend()),
          pulls_(context.host.backend()) {}

    Abilities plugin_abilities() const override { return {.passes = true}; }
    bool is_active() const override { return weight_ > 0; }

    void apply(const Rbm& rbm, const Batch& /*data*/, Parameters& gradient) override {
        const ConstMatrix weights = rbm.parameters.weights;
        scales_.resize(weights.rows);
        pulls_.resize(weights.cols);
        rbm.visible().scale(rbm.parameters.visible, scales_);
        fold(rbm.backend(), {1, weights.cols, weights.rows},
             SumMagnitudes{pulls_, weights, scales_, weight_ / static_cast<float>(weights.rows)});
        for_each(rbm.backend(), extent_of(weights), PullTowardZero{gradient.weights, weights, scales_, pulls_});
    }

  private:
    float weight_;
    Array<float> scales_;
    Array<float> pulls_;
};

HARMONIUM_PLUGIN(SquaredL1)
