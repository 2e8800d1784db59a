#pragma once

#include <harmonium/toolkit/own_term.hpp>
#include <harmonium/training.hpp>

namespace harmonium::pmcmc {

/// The running sums of step², step · gradient and gradient²; or none.
struct Agreement {
    View<const double> sums{};

    /// The share of a step that its own gradient explains: 1 without momentum, and about 1 - β² with it.
    HM_FN double fresh() const {
        return sums.cols > 0 && sums[0] * sums[2] > 0 ? sums[1] * sums[1] / (sums[0] * sums[2]) : 1;
    }
};

/// Stands in the optimizer's place, and works out how far each chain's own statistics have moved its log-weight.
///
/// The gradient holds -1 / M times a chain's statistics. With u = (t(x) - μ) s and v = (p - λ) s, the step has taken
/// from the chain's log-weight, to first order and but for a constant,
///
///     (Σ r_ij c_j u_i² v_j² + Σ r_i u_i² + Σ r_j v_j²) / M
///
/// Here c is the clipping's factor, and r the gain: how far a parameter moves for each unit of its gradient. A frozen
/// parameter has none. Under a preconditioner P, u_i (P u)_i stands for u_i².
class OwnPush final : public Optimizer {
  public:
    OwnPush(Backend& backend, std::unique_ptr<Optimizer> inner, OffsetGradient& gradient,
            const Coordinates& coordinates);

    Abilities plugin_abilities() const override { return inner_->plugin_abilities(); }
    bool is_proportional() const override { return inner_->is_proportional(); }
    void start(std::span<const Slot> slots) override;
    void step(std::span<const Slot> slots, float rate) override;
    void state(State& state) override;

    /// Measured gains need a few steps.
    bool is_ready() const { return is_proportional() || steps_ >= 10; }
    Agreement agreement() const { return {agreement_}; }

    /// The chains still have the statistics that the step was made of. `weight` is that of the likelihood's gradient
    /// in the objective's.
    void find_pushes(const Step& step, const Batch& chains, float weight);
    void give_back(View<double> log_weights);

  private:
    /// A step in proportion to the gradient has the rate as its gain. Any other optimizer's gains are measured, by a
    /// running regression of each parameter's steps on its gradients.
    struct Watched {
        Slot slot;
        Array<float> gains;
        Array<float> step_times_gradient;
        Array<float> squared_gradient;
    };

    const Watched* find(const std::string& name) const;
    void find_squares(const Batch& chains);
    void add_weights(const Watched& own, const WeightBlock& block, ConstMatrix clip_factors, RowSums sums);
    void add_biases(const Layer& layer, ConstMatrix squares, RowSums sums);

    Backend& backend_;
    std::unique_ptr<Optimizer> inner_;
    OffsetGradient& gradient_;
    const Coordinates& coordinates_;
    std::vector<Watched> watched_;
    float rate_ = 0;
    std::int64_t steps_ = 0;
    Array<float> before_{backend_};
    Array<double> agreement_{backend_};
    Array<double> pushes_{backend_};
    Array<double> factor_{backend_};

    /// u² and v², with a row for each chain.
    Array<float> visible_{backend_};
    Array<float> hidden_{backend_};
    Array<float> visible_scratch_{backend_};
    Array<float> hidden_scratch_{backend_};
    Array<double> lengths_{backend_};
    /// Zeros and ones, for a step without offsets, scales or clipping.
    Array<float> neutral_{backend_};
};

} // namespace harmonium::pmcmc
