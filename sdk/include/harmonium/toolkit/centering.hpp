#pragma once

#include <harmonium/statistics.hpp>

namespace harmonium {

/// 1 for each unit, except that counts have 1 / √(their variance or their mean, whichever is larger), up to 1. A
/// count's bias and weights act on its logarithm, so the larger the counts, the smaller a step must be.
std::vector<float> count_scales(const Layer& layer, const Moments& moments);

/// Statistics that step as if both layers were standardised: shifted by the offsets μ and λ, and divided
/// by the units' scales s, with `count_scales`. The stored model stays uncentered. From the raw gradients G, g_b, g_c:
///
///     ΔW = s_v² s_h² (G - μ g_c' - g_b λ')      Δb = s_v² g_b - ΔW λ      Δc = s_h² g_c - ΔW' μ
///
/// The optimizer works on W and the centered biases b + W λ and c + W' μ, so that these stay as they are under
/// whatever else moves W, such as its decay and its momentum.
///
/// A learned σ changes μ, and with it the hidden inputs by far more than it changes the model if the data
/// lie far from 0. So its gradient is taken at a fixed centered bias c + W' μ, and c follows after the step.
/// A frozen bias cannot make up for an offset, so the offset that it would have absorbed counts as 0.
///
/// Under a Wiring, units that share their weights share their offsets too, and those count as no function of σ.
///
/// A derived class chooses the offsets, and may precondition the directions.
class Centering : public Statistics, public Coordinates {
  public:
    explicit Centering(const Context& context);

    void start(const Rbm& rbm, const Moments& training) override;
    void freeze_bias(const Group& group) final { frozen_.push_back(group.role); }
    void shape_weights(const Update& update, Parameters& gradient) final;
    void shape_units(const Update& update, Parameters& gradient) final;
    void after_update(Rbm& rbm) final;

    void enter(const Update& update, Parameters& gradient) override;
    void leave(const Update& update, Rbm& rbm) override;
    void map_back(Parameters& direction) final;
    bool is_centered() const final { return true; }
    ConstMatrix visible_scales() const final { return visible_.scales; }
    ConstMatrix hidden_scales() const final { return hidden_.scales; }

  protected:
    /// Writes μ and λ, vectors of means of t(x) and t(h), for this update.
    virtual void offsets(const Update& update, Matrix visible, Matrix hidden) = 0;
    /// These may change ΔW, and then the direction of the centered visible bias, s_v² g_b.
    virtual void precondition_weights(const Update& /*update*/, Matrix /*direction*/) {}
    virtual void precondition_visible_bias(Matrix /*direction*/) {}

    /// μ and λ, as `offsets` has last written them.
    ConstMatrix visible_offsets() const { return visible_.offsets; }
    ConstMatrix hidden_offsets() const { return hidden_.offsets; }

    /// For FusedCentering.
    void center(const Update& update, const Parameters& gradient, NativeStep& step);
    void take_back_shifts(Rbm& rbm);

  private:
    /// A layer's offsets, and its scales before the step.
    struct Frame {
        Array<float> offsets;
        Array<float> scales;
        /// What a step adds to each unit's input through the other layer's offsets: ΔW λ or ΔW' μ.
        Array<double> shifts;
        /// `count_scales`, or nothing if they are all 1.
        Array<float> factors;

        explicit Frame(Backend& backend) : offsets(backend), scales(backend), shifts(backend), factors(backend) {}
        void resize(int units);
    };
    /// A layer as seen from the other one.
    struct Facing;

    void find_scales(const Layer& layer, ConstMatrix parameters, const Frame& frame, Matrix out);
    void scale_units(const Rbm& rbm, Parameters& gradient);
    void center_wired(const Rbm& rbm, Parameters& gradient);
    void find_shifts(ConstMatrix change);
    bool is_frozen(const Group& group) const;
    void center_scales(const Facing& side, ConstMatrix other_gradient, Matrix gradient);
    void follow_scales(const Facing& side, const Layer& other, Matrix other_parameters);

    /// The machine, if it has a wiring.
    const Rbm* wired_ = nullptr;
    Frame visible_;
    Frame hidden_;
    /// 0 for a constant column of real-valued units, whose weights stay at 0; otherwise 1.
    Array<float> varying_;
    /// The weights before the step, which only the optimizer knows.
    Array<float> before_;

    Array<float> vectors_;
    Array<float> scratch_;
    /// The roles of the groups whose biases are frozen.
    std::vector<std::string> frozen_;
};

/// Centering that only chooses the offsets, and so lets a back end make the weights' step in one pass.
class FusedCentering : public Centering, public FusedStatistics {
  public:
    using Centering::Centering;

    void before_fused_step(const Update& update, const Parameters& gradient, NativeStep& step) final {
        center(update, gradient, step);
    }
    void after_fused_step(Rbm& rbm) final { take_back_shifts(rbm); }

  private:
    void precondition_weights(const Update& /*update*/, Matrix /*direction*/) final {}
    void precondition_visible_bias(Matrix /*direction*/) final {}
};

} // namespace harmonium
