#pragma once

#include <harmonium/statistics.hpp>

namespace harmonium {

/// Statistics that step as if both layers were standardised: shifted by the offsets μ and λ, and divided
/// by the units' scales s. The stored model stays uncentered. From the raw gradients G, g_b and g_c:
///
///     ΔW = s_v² s_h² (G - μ g_c' - g_b λ')      Δb = s_v² g_b - ΔW λ      Δc = s_h² g_c - ΔW' μ
///
/// A derived class chooses the offsets.
class Centering : public Statistics {
  public:
    explicit Centering(const Context& context);

    void start(const Rbm& rbm, const Moments& training) override;
    void shape_weights(const Update& update, Parameters& gradient) final;
    void shape_units(const Update& update, Parameters& gradient) final;

  protected:
    /// Writes μ and λ, vectors of means of t(x) and t(h), for this update.
    virtual void offsets(const Update& update, Matrix visible, Matrix hidden) = 0;

  private:
    Array<float> visible_offsets_;
    Array<float> hidden_offsets_;
    Array<float> visible_scales_;
    Array<float> hidden_scales_;
    /// 0 for a constant column of real-valued units, whose weights stay at 0; otherwise 1.
    Array<float> varying_;
    Array<double> row_sums_;
};

} // namespace harmonium
