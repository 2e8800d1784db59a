#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/centering.hpp>

namespace harmonium {
namespace {

struct Side {
    ConstMatrix offsets;
    ConstMatrix scales;
    Matrix bias_gradient;

    HM_FN float variance(int unit) const { return math::square(scales[unit]); }
};

struct CenterWeights {
    Matrix direction;
    Side visible;
    Side hidden;
    ConstMatrix varying;

    HM_FN void operator()(int i, int j) const {
        const float centered = direction(i, j) - visible.offsets[i] * hidden.bias_gradient[j] -
                               visible.bias_gradient[i] * hidden.offsets[j];
        direction(i, j) = varying[i] * visible.variance(i) * hidden.variance(j) * centered;
    }
};

struct InverseSquare {
    Matrix out;
    ConstMatrix scales;
    HM_FN void operator()(int /*row*/, int unit) const { out[unit] = 1 / math::square(scales[unit]); }
};

struct DivideWhereUsed {
    Matrix direction;
    ConstMatrix divisors;
    HM_FN void operator()(int i, int j) const {
        const float divisor = math::abs(divisors(i, j));
        direction(i, j) /= math::select(divisor > 0, divisor, 1.0F);
    }
};

struct ScaleBias {
    Side side;
    HM_FN void operator()(int /*row*/, int unit) const { side.bias_gradient[unit] *= side.variance(unit); }
};

struct TurnIntoChange {
    Matrix before;
    ConstMatrix now;
    HM_FN void operator()(int i, int j) const { before(i, j) = now(i, j) - before(i, j); }
};

struct VisibleShift {
    ConstMatrix change;
    ConstMatrix hidden_offsets;
    HM_FN float operator()(int i, int j) const { return change(i, j) * hidden_offsets[j]; }
};

struct Widen {
    View<double> out;
    ConstMatrix in;
    HM_FN void operator()(int /*row*/, int unit) const { out[unit] = in[unit]; }
};

struct Unshift {
    Matrix bias;
    View<const double> shifts;
    HM_FN void operator()(int /*row*/, int unit) const { bias[unit] -= static_cast<float>(shifts[unit]); }
};

/// The mean of x, from that of t(x) = x / s².
struct MeanStates {
    Matrix out;
    ConstMatrix offsets;
    ConstMatrix scales;
    HM_FN void operator()(int /*row*/, int unit) const { out[unit] = offsets[unit] * math::square(scales[unit]); }
};

/// Turns each new scale into what the offset has lost by it: μ (1 - s_old² / s²).
struct OffsetLoss {
    Matrix scales;
    ConstMatrix old_scales;
    ConstMatrix offsets;
    HM_FN void operator()(int /*row*/, int unit) const {
        const float now = scales[unit];
        scales[unit] = offsets[unit] * ((now - old_scales[unit]) / now) * ((now + old_scales[unit]) / now);
    }
};

} // namespace

std::vector<float> count_scales(const Layer& layer, const Moments& moments) {
    std::vector<float> scales(layer.size(), 1);
    for (const Group& group : layer.groups()) {
        for (int unit = group.first; group.unit->support().whole && unit < group.first + group.size; ++unit) {
            scales[unit] =
                static_cast<float>(1 / std::sqrt(std::max({1.0, moments.mean[unit], moments.variance[unit]})));
        }
    }
    return scales;
}

struct Centering::Facing {
    const Layer& layer;
    ConstMatrix parameters;
    const Frame& frame;
    ConstMatrix weights;
    /// Whether the layer's units are the rows of the weights.
    bool visible;
};

void Centering::Frame::resize(int units) {
    offsets.resize(units);
    scales.resize(units);
    shifts.resize(units);
}

Centering::Centering(const Context& context)
    : Statistics(context), visible_(context.host.backend()), hidden_(context.host.backend()),
      varying_(context.host.backend()), before_(context.host.backend()), vectors_(context.host.backend()),
      scratch_(context.host.backend()) {}

void Centering::start(const Rbm& rbm, const Moments& training) {
    std::vector<float> varying(rbm.visible().size(), 1);
    for (const Group& group : rbm.visible().groups()) {
        for (int unit = group.first; group.unit->support().all_reals() && unit < group.first + group.size; ++unit) {
            varying[unit] = training.constant(unit) ? 0 : 1;
        }
    }
    varying_.assign(varying);
    visible_.resize(rbm.visible().size());
    if (const std::vector<float> factors = count_scales(rbm.visible(), training);
        std::ranges::any_of(factors, [](float factor) { return factor != 1; })) {
        visible_.factors.assign(factors);
    }
    hidden_.resize(rbm.hidden().size());
    before_.resize(rbm.parameters.weights.rows(), rbm.parameters.weights.cols());
    wired_ = rbm.wiring() != nullptr ? &rbm : nullptr;
}

void Centering::shape_weights(const Update& update, Parameters& gradient) {
    const Rbm& rbm = update.rbm;
    offsets(update, visible_.offsets, hidden_.offsets);
    find_scales(rbm.visible(), rbm.parameters.visible, visible_, visible_.scales);
    find_scales(rbm.hidden(), rbm.parameters.hidden, hidden_, hidden_.scales);
    if (wired_ != nullptr) {
        center_wired(rbm, gradient);
        return;
    }
    for_each(rbm.backend(), extent_of(gradient.weights.view()),
             CenterWeights{gradient.weights,
                           {visible_.offsets, visible_.scales, gradient.visible},
                           {hidden_.offsets, hidden_.scales, gradient.hidden},
                           varying_});
    precondition_weights(update, gradient.weights);
}

// The formula goes through the wiring. A stored weight's squared scale is the harmonic mean of those of its places.
void Centering::center_wired(const Rbm& rbm, Parameters& gradient) {
    Backend& backend = rbm.backend();
    const int shared = rbm.wiring()->shared();
    average_runs(visible_.offsets, shared > 1 ? rbm.visible().size() : 1, scratch_);
    rbm.tie(hidden_.offsets);
    rbm.add_weight_gradient(visible_.offsets, gradient.hidden.view().row(0), -1, gradient.weights);
    rbm.add_weight_gradient(gradient.visible.view().row(0), hidden_.offsets, -1, gradient.weights);

    vectors_.resize(rbm.visible().size());
    scratch_.resize(rbm.hidden().size());
    for_each(backend, {1, vectors_.cols()}, InverseSquare{vectors_, visible_.scales});
    for_each(backend, {1, scratch_.cols()}, InverseSquare{scratch_, hidden_.scales});
    fill(backend, before_, 0);
    rbm.add_weight_gradient(vectors_, scratch_, 1 / static_cast<float>(shared), before_);
    for_each(backend, extent_of(before_.view()), DivideWhereUsed{gradient.weights, before_});
}

void Centering::shape_units(const Update& update, Parameters& gradient) {
    scale_units(update.rbm, gradient);
    map_back(gradient);
}

void Centering::enter(const Update& update, Parameters& gradient) {
    scale_units(update.rbm, gradient);
    copy(before_.backend(), before_, update.rbm.parameters.weights);
}

void Centering::leave(const Update& /*update*/, Rbm& rbm) {
    for_each(rbm.backend(), extent_of(before_.view()), TurnIntoChange{before_, rbm.parameters.weights});
    find_shifts(before_);
    take_back_shifts(rbm);
}

// Discrete units have the scale 1.
void Centering::center(const Update& update, const Parameters& gradient, NativeStep& step) {
    offsets(update, visible_.offsets, hidden_.offsets);
    step.visible = {visible_.offsets, gradient.visible, visible_.shifts};
    step.hidden = {hidden_.offsets, gradient.hidden, hidden_.shifts};
}

void Centering::take_back_shifts(Rbm& rbm) {
    const auto unshift = [&](const Layer& layer, Matrix parameters, const Frame& frame) {
        for (const Group& group : layer.groups()) {
            if (!is_frozen(group)) {
                for_each(rbm.backend(), {1, group.size},
                         Unshift{group.part(parameters), group.part(frame.shifts.view())});
            }
        }
    };
    unshift(rbm.visible(), rbm.parameters.visible, visible_);
    unshift(rbm.hidden(), rbm.parameters.hidden, hidden_);
}

void Centering::map_back(Parameters& direction) {
    find_shifts(direction.weights);
    for_each(varying_.backend(), {1, direction.visible.cols()}, Unshift{direction.visible, visible_.shifts});
    for_each(varying_.backend(), {1, direction.hidden.cols()}, Unshift{direction.hidden, hidden_.shifts});
}

void Centering::find_scales(const Layer& layer, ConstMatrix parameters, const Frame& frame, Matrix out) {
    layer.scale(parameters, out);
    if (frame.factors.cols() > 0) {
        scale_rows(varying_.backend(), out.as_column(), out.as_column(), frame.factors);
    }
}

void Centering::scale_units(const Rbm& rbm, Parameters& gradient) {
    const Parameters& model = rbm.parameters;
    center_scales({rbm.visible(), model.visible, visible_, model.weights, true}, gradient.hidden, gradient.visible);
    center_scales({rbm.hidden(), model.hidden, hidden_, model.weights, false}, gradient.visible, gradient.hidden);
    for_each(rbm.backend(), {1, rbm.visible().size()},
             ScaleBias{{visible_.offsets, visible_.scales, gradient.visible}});
    for_each(rbm.backend(), {1, rbm.hidden().size()}, ScaleBias{{hidden_.offsets, hidden_.scales, gradient.hidden}});
    precondition_visible_bias(gradient.visible.view().row(0));
}

void Centering::find_shifts(ConstMatrix change) {
    Backend& backend = varying_.backend();
    if (wired_ != nullptr) {
        vectors_.resize(visible_.offsets.cols());
        wired_->to_visible(change, hidden_.offsets, vectors_);
        for_each(backend, {1, vectors_.cols()}, Widen{visible_.shifts, vectors_});
    } else {
        sum_rows(backend, extent_of(change), {visible_.shifts}, VisibleShift{change, hidden_.offsets});
    }
    vectors_.resize(hidden_.offsets.cols());
    wired_ != nullptr ? wired_->to_hidden(change, visible_.offsets, vectors_)
                      : multiply(backend, vectors_, {.left = visible_.offsets, .right = change});
    for_each(backend, {1, vectors_.cols()}, Widen{hidden_.shifts, vectors_});
}

bool Centering::is_frozen(const Group& group) const { return std::ranges::count(frozen_, group.role) > 0; }

void Centering::after_update(Rbm& rbm) {
    Parameters& model = rbm.parameters;
    follow_scales({rbm.visible(), model.visible, visible_, model.weights, true}, rbm.hidden(), model.hidden);
    follow_scales({rbm.hidden(), model.hidden, hidden_, model.weights, false}, rbm.visible(), model.visible);
}

// With c = (centered bias) - W' μ, the chain rule adds -(dμ_i / dσ_i) (W g_c)_i to the gradient of σ_i.
void Centering::center_scales(const Facing& side, ConstMatrix other_gradient, Matrix gradient) {
    if (!learns_scales(side.layer) || wired_ != nullptr) {
        return;
    }
    Backend& backend = vectors_.backend();
    vectors_.resize(2, side.layer.size());
    const Matrix means = vectors_.view().row(0);
    const Matrix pull = vectors_.view().row(1);
    for_each(backend, extent_of(means), MeanStates{means, side.frame.offsets, side.frame.scales});
    multiply(backend, pull, {.left = other_gradient.row(0), .right = side.weights, .transpose_right = side.visible});
    add_scale_derivatives(side.layer, side.parameters, means, pull, -1, gradient, scratch_);
}

// c += W' (μ before the step - μ after it)
void Centering::follow_scales(const Facing& side, const Layer& other, Matrix other_parameters) {
    if (!learns_scales(side.layer) || wired_ != nullptr) {
        return;
    }
    Backend& backend = vectors_.backend();
    vectors_.resize(side.layer.size());
    find_scales(side.layer, side.parameters, side.frame, vectors_);
    for_each(backend, extent_of(vectors_.view()), OffsetLoss{vectors_, side.frame.scales, side.frame.offsets});
    for (const Group& group : other.groups()) {
        if (!is_frozen(group)) {
            const ConstMatrix weights =
                side.visible ? group.part(side.weights) : side.weights.row_range(group.first, group.size);
            multiply(backend, group.part(other_parameters).row(0),
                     {.left = vectors_, .right = weights, .transpose_right = !side.visible}, true);
        }
    }
}

} // namespace harmonium
