#include "fused_step.hpp"

#include <algorithm>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>

namespace harmonium::cuda {
namespace {

/// The visible units come first, and then the hidden ones. The steps go through the rows of both terms.
struct BiasGradients {
    static constexpr bool is_sum = true;
    Matrix visible;
    Matrix hidden;
    NativeTerm first;
    NativeTerm second;

    HM_FN float part(const NativeTerm& term, int row, int unit) const {
        const float value = unit < visible.cols ? term.visible(row, unit) : term.hidden(row, unit - visible.cols);
        return term.weight * (term.row_weights.empty() ? 1 : term.row_weights[row]) * value;
    }
    HM_FN static float start(int /*row*/, int /*unit*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int unit, int k) const {
        return sum + (k < first.visible.rows ? part(first, k, unit) : part(second, k - first.visible.rows, unit));
    }
    HM_FN void finish(float sum, int /*row*/, int unit) const {
        (unit < visible.cols ? visible[unit] : hidden[unit - visible.cols]) = sum;
    }
};

HM_FN float or_zero(ConstMatrix values, int row, int col) { return values.empty() ? 0 : values(row, col); }

/// NativeStep's formula on the rows from `first` on. It leaves each weight's change in the place of its gradient.
struct StepWeights {
    Matrix weights;
    Matrix gradient;
    /// Of these rows; or empty.
    Matrix velocity;
    int first;
    float rate;
    float decay;
    float momentum;
    float scale;
    ConstMatrix extra;
    NativeStep::Center visible;
    NativeStep::Center hidden;

    HM_FN void operator()(int row, int j) const {
        const int i = first + row;
        const float direction = scale * gradient(i, j) + or_zero(extra, i, j) -
                                or_zero(visible.offsets, 0, i) * or_zero(hidden.bias_gradient, 0, j) -
                                or_zero(visible.bias_gradient, 0, i) * or_zero(hidden.offsets, 0, j);
        const float speed = momentum * or_zero(velocity, row, j) + (direction - decay * weights(i, j));
        if (!velocity.empty()) {
            velocity(row, j) = speed;
        }
        gradient(i, j) = rate * speed;
        weights(i, j) += rate * speed;
    }
};

/// ΔW λ for the visible units, and then ΔW' μ for the hidden ones.
struct Shifts {
    static constexpr bool is_sum = true;
    ConstMatrix change;
    NativeStep::Center visible;
    NativeStep::Center hidden;

    HM_FN static float start(int /*row*/, int /*unit*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int unit, int k) const {
        if (unit < visible.shifts.cols) {
            return k < hidden.offsets.cols ? sum + change(unit, k) * hidden.offsets[k] : sum;
        }
        return k < visible.offsets.cols ? sum + change(k, unit - visible.shifts.cols) * visible.offsets[k] : sum;
    }
    HM_FN void finish(float sum, int /*row*/, int unit) const {
        (unit < visible.shifts.cols ? visible.shifts[unit] : hidden.shifts[unit - visible.shifts.cols]) = sum;
    }
};

} // namespace

bool FusedStep::gather(std::span<const DiscreteGroup> /*visible*/, std::span<const NativeTerm> terms,
                       Matrix visible_gradient, Matrix hidden_gradient) {
    if (terms.size() != 2) {
        return false;
    }
    fold(backend_, {1, visible_gradient.cols + hidden_gradient.cols, terms[0].visible.rows + terms[1].visible.rows},
         BiasGradients{visible_gradient, hidden_gradient, terms[0], terms[1]});
    gradient_.resize(visible_gradient.cols, hidden_gradient.cols);
    for (const NativeTerm& term : terms) {
        ConstMatrix hidden = term.hidden;
        if (!term.row_weights.empty()) {
            weighted_.resize(hidden.rows, hidden.cols);
            scale_rows(backend_, weighted_, hidden, term.row_weights);
            hidden = weighted_;
        }
        multiply(backend_, gradient_,
                 {.left = term.visible, .right = hidden, .transpose_left = true, .scale = term.weight},
                 &term != terms.data());
    }
    return true;
}

void FusedStep::step(const NativeStep& step) {
    int first = 0;
    const auto step_rows = [&](int rows, Matrix velocity) {
        for_each(backend_, {rows, step.weights.cols},
                 StepWeights{step.weights, gradient_, velocity, first, step.rate, step.decay, step.momentum, step.scale,
                             step.extra, step.visible, step.hidden});
        first += rows;
    };
    for (const Matrix velocity : step.velocities) {
        step_rows(velocity.rows, velocity);
    }
    step_rows(step.weights.rows - first, {});
    fold(backend_,
         {1, step.visible.shifts.cols + step.hidden.shifts.cols, std::max(step.weights.rows, step.weights.cols)},
         Shifts{gradient_, step.visible, step.hidden});
}

} // namespace harmonium::cuda
