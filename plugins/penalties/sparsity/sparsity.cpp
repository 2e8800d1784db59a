#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/gradient.hpp>
#include <harmonium/penalty.hpp>

using namespace harmonium;

namespace {

/// The penalty's derivative by each hidden input: 2 weight (target - q_j) A''(I_j), with q the batch mean.
struct SparsityDerivatives {
    Matrix variances;
    ConstMatrix activity;
    float target;
    float weight;
    HM_FN void operator()(int row, int col) const { variances(row, col) *= 2 * weight * (target - activity[col]); }
};

/// The same for a one-hot block, whose covariance is diag(p) - p p'.
struct OneHotSparsityDerivatives {
    Matrix derivatives;
    ConstMatrix means;
    ConstMatrix activity;
    int block;
    float weight;
    HM_FN static float start(int /*row*/, int /*col*/) { return 0; }
    HM_FN float step(float sum, int row, int col, int k) const {
        const int other = col / block * block + k;
        return sum + means(row, other) * activity[other];
    }
    HM_FN void finish(float expected_activity, int row, int col) const {
        derivatives(row, col) = 2 * weight * means(row, col) * (expected_activity - activity[col]);
    }
};

} // namespace

class Sparsity final : public Penalty {
  public:
    static constexpr auto name = "sparsity";
    static constexpr auto summary = "weight * Σ (target - a hidden unit's mean over the batch)²";
    static constexpr std::array options{
        Option::real("target", automatic, "the mean activity that each hidden unit is pulled toward"),
        Option::real("weight", 1, "the penalty's factor").at_least(0).at_most(1e30),
    };

    explicit Sparsity(const Context& context)
        : weight_(static_cast<float>(context.options.real("weight"))), activity_(context.host.backend()),
          derivatives_(context.host.backend()), scratch_(context.host.backend()) {
        if (!context.options.has("target")) {
            throw context.options.error("target", "give the mean activity to aim for, such as 0.05");
        }
        target_ = static_cast<float>(context.options.real("target"));
    }

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true, .wiring = true}; }
    bool is_active() const override { return weight_ > 0; }
    bool is_of_rows() const override { return true; }

    void apply(const Rbm& rbm, const Batch& data, Parameters& gradient) override {
        Backend& backend = rbm.backend();
        const float each = 1 / static_cast<float>(data.rows());
        derivatives_.resize(data.rows(), rbm.hidden().size());
        activity_.resize(rbm.hidden().size());
        data.column_means(activity_, data.means);
        for (const Group& group : rbm.hidden().groups()) {
            const Matrix out = group.part(derivatives_.view());
            const ConstMatrix activity = group.part(activity_.view());
            if (group.unit->support().one_hot) {
                const int block = group.unit->block(group.size);
                fold(backend, {data.rows(), group.size, block},
                     OneHotSparsityDerivatives{out, group.part(data.means.view()), activity, block, weight_});
            } else if (group.unit->block(group.size) > 1) {
                throw InputError("train.sparsity: the statistics of ", group.type,
                                 " units are no activities; leave the penalty out");
            } else {
                group.unit->cumulant(2, group.part(rbm.parameters.hidden.view()), group.part(data.inputs.view()), out);
                for_each(backend, extent_of(out), SparsityDerivatives{out, activity, target_, weight_});
            }
        }
        if (data.weighted()) {
            scale_rows(backend, derivatives_, derivatives_, data.weights);
        }
        rbm.add_weight_gradient(data.coupled(), derivatives_, each, gradient.weights);
        sum_columns(backend, gradient.hidden, derivatives_, each, true);
        if (learns_scales(rbm.visible())) {
            add_scale_derivatives(rbm.visible(), rbm.parameters.visible, data.visible, rbm.visible_inputs(derivatives_),
                                  each, gradient.visible, scratch_);
        }
    }

  private:
    float target_ = 0;
    float weight_;
    Array<float> activity_;
    Array<float> derivatives_;
    Array<float> scratch_;
};

HARMONIUM_PLUGIN(Sparsity)
