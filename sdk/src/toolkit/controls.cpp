#include <algorithm>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/gradient.hpp>
#include <harmonium/toolkit/controls.hpp>

namespace harmonium {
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

struct SumMagnitudes {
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

HM_FN float sign_of(float value) { return math::select(value > 0, 1, 0) - math::select(value < 0, 1, 0); }

struct PullTowardZero {
    Matrix gradient;
    ConstMatrix weights;
    ConstMatrix scales;
    ConstMatrix pulls;
    HM_FN void operator()(int i, int j) const { gradient(i, j) -= sign_of(weights(i, j)) / scales[i] * pulls[j]; }
};

struct PullUnderKnee {
    Matrix gradient;
    ConstMatrix weights;
    ConstMatrix scales;
    float weight;
    float knee;
    HM_FN void operator()(int i, int j) const {
        gradient(i, j) -= weight * knee * sign_of(weights(i, j)) / (knee * scales[i] + math::abs(weights(i, j)));
    }
};

struct ColumnShrinkage {
    Matrix factors;
    ConstMatrix direction;
    ConstMatrix inverse_scales;
    float longest;
    HM_FN static float start(int /*row*/, int /*col*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int col, int k) const {
        return sum + math::square(inverse_scales[k] * direction(k, col));
    }
    HM_FN void finish(float sum, int /*row*/, int col) const {
        factors[col] = longest / math::max(math::sqrt(sum), longest);
    }
};

struct ScaleColumns {
    Matrix direction;
    ConstMatrix factors;
    HM_FN void operator()(int row, int col) const { direction(row, col) *= factors[col]; }
};

struct AddToSums {
    View<double> sums;
    ConstMatrix values;
    HM_FN void operator()(int row, int col) const { sums(row, col) += values(row, col); }
};

struct DivideSums {
    Matrix out;
    View<const double> sums;
    double count;
    HM_FN void operator()(int row, int col) const { out(row, col) = static_cast<float>(sums(row, col) / count); }
};

struct CountRunaways {
    ConstMatrix values;
    /// Past this, a square overflows float32.
    static constexpr float limit = 1e18F;
    HM_FN float operator()(int row, int col) const { return math::abs(values(row, col)) < limit ? 0.0F : 1.0F; }
};

} // namespace

void Sparsity::apply(const Rbm& rbm, const Batch& data, Parameters& gradient) {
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
        } else {
            group.unit->cumulant(2, group.part(rbm.parameters.hidden.view()), group.part(data.inputs.view()), out);
            for_each(backend, extent_of(out), SparsityDerivatives{out, activity, target_, weight_});
        }
    }
    if (data.weighted()) {
        scale_rows(backend, derivatives_, derivatives_, data.weights);
    }
    multiply(backend, gradient.weights,
             {.left = data.coupled(), .right = derivatives_, .transpose_left = true, .scale = each}, true);
    sum_columns(backend, gradient.hidden, derivatives_, each, true);
    if (learns_scales(rbm.visible())) {
        add_scale_derivatives(rbm.visible(), rbm.parameters.visible, data.visible, rbm.visible_inputs(derivatives_),
                              each, gradient.visible, scratch_);
    }
}

SquaredL1::SquaredL1(const Rbm& rbm, float weight)
    : weight_(weight), scales_(rbm.backend(), rbm.visible().size()), pulls_(rbm.backend(), rbm.hidden().size()) {}

void SquaredL1::apply(const Rbm& rbm, Matrix gradient) {
    const ConstMatrix weights = rbm.parameters.weights;
    rbm.visible().scale(rbm.parameters.visible, scales_);
    fold(pulls_.backend(), {1, weights.cols, weights.rows},
         SumMagnitudes{pulls_, weights, scales_, weight_ / static_cast<float>(weights.rows)});
    for_each(pulls_.backend(), extent_of(gradient), PullTowardZero{gradient, weights, scales_, pulls_});
}

LogPenalty::LogPenalty(const Rbm& rbm, float weight, float knee)
    : weight_(weight), knee_(knee), scales_(rbm.backend(), rbm.visible().size()) {}

void LogPenalty::apply(const Rbm& rbm, Matrix gradient) {
    rbm.visible().scale(rbm.parameters.visible, scales_);
    for_each(scales_.backend(), extent_of(gradient),
             PullUnderKnee{gradient, rbm.parameters.weights, scales_, weight_, knee_});
}

Clipping::Clipping(Backend& backend, float limit, std::vector<float> scales)
    : limit_(limit), inverse_scales_(backend), factors_(backend) {
    for (float& scale : scales) {
        scale = 1 / scale;
    }
    inverse_scales_.assign(scales);
}

void Clipping::apply(Matrix direction) {
    factors_.resize(direction.cols);
    fold(factors_.backend(), {1, direction.cols, direction.rows},
         ColumnShrinkage{factors_, direction, inverse_scales_, limit_});
    for_each(factors_.backend(), extent_of(direction), ScaleColumns{direction, factors_});
}

RunningMean::RunningMean(const Array<float>& like) : sums_(like.backend(), like.rows(), like.cols()) { clear(); }

void RunningMean::add(ConstMatrix values) {
    for_each(sums_.backend(), extent_of(values), AddToSums{sums_, values});
    ++count_;
}

void RunningMean::clear() {
    fill(sums_.backend(), sums_, 0);
    count_ = 0;
}

void RunningMean::write(Matrix out) const {
    for_each(sums_.backend(), extent_of(out), DivideSums{out, sums_, static_cast<double>(count_)});
}

void RunningMean::state(State& state) {
    state.field("sums", sums_);
    state.field("count", count_);
}

bool has_diverged(const Array<float>& values) {
    Array<double> counts(values.backend(), values.rows());
    sum_rows(values.backend(), extent_of(values.view()), {counts}, CountRunaways{values});
    return std::ranges::any_of(counts.to_host(), [](double count) { return count > 0; });
}

} // namespace harmonium
