#include "own_push.hpp"

#include <algorithm>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>

namespace harmonium::pmcmc {
namespace {

/// `gains` holds the values before the step, and then the regression's slope.
struct RegressStep {
    static constexpr float memory = 0.95F;
    Matrix gains;
    Matrix step_times_gradient;
    Matrix squared_gradient;
    ConstMatrix values;
    ConstMatrix gradient;

    HM_FN void operator()(int row, int col) const {
        const float slope = gradient(row, col);
        const float together = memory * step_times_gradient(row, col) + (values(row, col) - gains(row, col)) * slope;
        const float square = memory * squared_gradient(row, col) + slope * slope;
        // Sums that have died away would become slow subnormal numbers.
        const bool is_alive = square > 1e-30F;
        step_times_gradient(row, col) = math::select(is_alive, together, 0);
        squared_gradient(row, col) = math::select(is_alive, square, 0);
        gains(row, col) = math::select(is_alive, math::max(together, 0) / math::max(square, 1e-30F), 0);
    }
};

/// One element adds a slot's step and gradient to the running sums of step², step · gradient and gradient².
struct CompareStep {
    View<double> sums;
    ConstMatrix before;
    ConstMatrix values;
    ConstMatrix gradient;
    float rate;

    HM_FN void operator()(int /*row*/, int /*col*/) const {
        double steps = 0;
        double together = 0;
        double slopes = 0;
        for (int col = 0; col < before.cols; ++col) {
            const double step = (values[col] - before[col]) / rate;
            steps += step * step;
            together += step * gradient[col];
            slopes += static_cast<double>(gradient[col]) * gradient[col];
        }
        sums[0] = RegressStep::memory * sums[0] + steps;
        sums[1] = RegressStep::memory * sums[1] + together;
        sums[2] = RegressStep::memory * sums[2] + slopes;
    }
};

struct Standardize {
    Matrix out;
    Matrix second;
    ConstMatrix values;
    ConstMatrix offsets;
    ConstMatrix scales;
    HM_FN void operator()(int row, int col) const {
        const float value = (values(row, col) - offsets[col]) * scales[col];
        out(row, col) = value;
        second(row, col) = value;
    }
};

struct MultiplyBy {
    Matrix values;
    ConstMatrix factors;
    HM_FN void operator()(int row, int col) const { values(row, col) *= factors(row, col); }
};

struct WeightsPush {
    ConstMatrix hidden;
    ConstMatrix clip_factors;
    View<const double> visible_lengths;
    HM_FN float operator()(int row, int col) const {
        return static_cast<float>(visible_lengths[row]) * clip_factors[col] * hidden(row, col);
    }
};

struct MeasuredWeightsPush {
    ConstMatrix hidden;
    ConstMatrix clip_factors;
    /// Σ_i r_ij u_i²
    ConstMatrix pulls;
    HM_FN float operator()(int row, int col) const { return pulls(row, col) * clip_factors[col] * hidden(row, col); }
};

/// One element adds the pushes to the log-weights, times a factor. Momentum β carries over a chain's earlier pushes as
/// far as the chain has stayed in place, so the factor lies between 1 and 1 / (1 - β), which is about 2 / fresh - 1.
/// Within those bounds it moves toward the value that leaves log-weights and pushes uncorrelated.
struct GiveBack {
    static constexpr double pace = 0.02;
    View<double> log_weights;
    View<const double> pushes;
    View<double> factor;
    Agreement agreement;

    HM_FN static double within(double value, double low, double high) {
        return value < low ? low : (value > high ? high : value);
    }

    HM_FN void operator()(int /*row*/, int /*col*/) const {
        double mean = 0;
        for (int chain = 0; chain < pushes.cols; ++chain) {
            mean += pushes[chain] / pushes.cols;
        }
        double together = 0;
        double scatter = 1e-30;
        for (int chain = 0; chain < pushes.cols; ++chain) {
            const double push = pushes[chain] - mean;
            log_weights[chain] += factor[0] * push;
            together += log_weights[chain] * push;
            scatter += push * push;
        }
        const double most = 2 / (agreement.fresh() + 1e-9) - 1;
        factor[0] = within(factor[0] - pace * within(together / scatter, -most, most), 1, most > 1 ? most : 1);
    }
};

} // namespace

OwnPush::OwnPush(Backend& backend, std::unique_ptr<Optimizer> inner, OffsetGradient& gradient,
                 const Coordinates& coordinates)
    : backend_(backend), inner_(std::move(inner)), gradient_(gradient), coordinates_(coordinates) {
    detail::named(this, inner_->plugin_name());
}

void OwnPush::start(std::span<const Slot> slots) {
    inner_->start(slots);
    factor_.assign(std::vector{1.0});
    agreement_.assign(std::vector<double>(3));
    for (const Slot& slot : slots) {
        const auto zeros = [&] {
            Array<float> array(backend_, is_proportional() ? 0 : slot.values.rows, slot.values.cols);
            fill(backend_, array, 0);
            return array;
        };
        watched_.push_back({slot, zeros(), zeros(), zeros()});
    }
}

void OwnPush::step(std::span<const Slot> slots, float rate) {
    rate_ = rate;
    const std::span measured(watched_.data(), is_proportional() ? 0 : watched_.size());
    for (Watched& own : measured) {
        copy(backend_, own.gains, own.slot.values);
    }
    // One row of parameters shows the optimizer's momentum as well as all would.
    const Slot none{};
    const Slot& last = slots.empty() ? none : slots.back();
    const ConstMatrix row = last.values.empty() ? last.values : last.values.row(0);
    before_.resize(row.cols);
    copy(backend_, before_, row);
    inner_->step(slots, rate);
    if (rate > 0) {
        for_each(backend_, {1, 1, row.cols}, CompareStep{agreement_, before_, row, last.gradient, rate});
    }
    ++steps_;
    for (Watched& own : measured) {
        for_each(
            backend_, extent_of(own.slot.values),
            RegressStep{own.gains, own.step_times_gradient, own.squared_gradient, own.slot.values, own.slot.gradient});
    }
}

void OwnPush::state(State& state) {
    inner_->state(state);
    // A checkpoint of release 0.2 has none of these.
    if (!state.is_restoring() || state.has("agreement")) {
        state.field("agreement", agreement_);
        state.field("push_factor", factor_);
        state.field("watched_steps", steps_);
    }
    for (Watched& own : std::span(watched_.data(), is_proportional() ? 0 : watched_.size())) {
        state.child("step_times_gradient").field(own.slot.name, own.step_times_gradient);
        state.child("squared_gradient").field(own.slot.name, own.squared_gradient);
    }
}

const OwnPush::Watched* OwnPush::find(const std::string& name) const {
    const auto found = std::ranges::find(watched_, name, [](const Watched& own) { return own.slot.name; });
    return found != watched_.end() ? &*found : nullptr;
}

void OwnPush::give_back(View<double> log_weights) {
    for_each(backend_, {1, 1, pushes_.cols()}, GiveBack{log_weights, pushes_, factor_, agreement()});
}

void OwnPush::find_pushes(const Step& step, const Batch& chains, float weight) {
    find_squares(chains);
    pushes_.resize(chains.rows());
    fill(backend_, pushes_, 0);
    const RowSums sums{.out = pushes_, .scale = static_cast<double>(weight) / chains.rows(), .add = true};
    for (const WeightBlock& block : step.rbm.weight_blocks()) {
        if (const Watched* own = find(block.name)) {
            add_weights(*own, block, step.clip_factors.empty() ? neutral_.view().row(1) : step.clip_factors, sums);
        }
    }
    add_biases(step.rbm.visible(), visible_, sums);
    add_biases(step.rbm.hidden(), hidden_, sums);
}

void OwnPush::find_squares(const Batch& chains) {
    if (neutral_.cols() == 0) {
        neutral_.resize(2, std::max(chains.visible.cols(), chains.means.cols()));
        fill(backend_, neutral_.view().row(0), 0);
        fill(backend_, neutral_.view().row(1), 1);
    }
    const auto standardize = [this](Array<float>& out, Array<float>& second, ConstMatrix values, ConstMatrix offsets,
                                    ConstMatrix scales) {
        out.resize(values.rows, values.cols);
        second.resize(values.rows, values.cols);
        for_each(backend_, extent_of(values),
                 Standardize{out, second, values, offsets.empty() ? neutral_.view().row(0) : offsets,
                             scales.empty() ? neutral_.view().row(1) : scales});
    };
    const OffsetGradient::Offsets offsets = gradient_.last_offsets();
    standardize(visible_, visible_scratch_, chains.coupled(), offsets.visible, coordinates_.visible_scales());
    standardize(hidden_, hidden_scratch_, chains.means, offsets.hidden, coordinates_.hidden_scales());
    gradient_.precondition_rows(visible_scratch_, hidden_scratch_);
    for_each(backend_, extent_of(visible_.view()), MultiplyBy{visible_, visible_scratch_});
    for_each(backend_, extent_of(hidden_.view()), MultiplyBy{hidden_, hidden_scratch_});
}

void OwnPush::add_weights(const Watched& own, const WeightBlock& block, ConstMatrix clip_factors, RowSums sums) {
    const ConstMatrix visible = visible_.view().col_range(block.first_row, block.rows);
    const ConstMatrix hidden = hidden_.view().col_range(block.first_col, block.cols);
    const ConstMatrix factors = clip_factors.col_range(block.first_col, block.cols);
    if (is_proportional()) {
        lengths_.resize(visible.rows);
        dot_rows(backend_, {lengths_}, visible, neutral_.view().row(1).repeated(visible.rows));
        sums.scale *= rate_ * own.slot.rate;
        sum_rows(backend_, extent_of(hidden), sums, WeightsPush{hidden, factors, lengths_});
    } else {
        const Matrix pulls = hidden_scratch_.view().col_range(0, block.cols);
        multiply(backend_, pulls, {.left = visible, .right = own.gains});
        sum_rows(backend_, extent_of(hidden), sums, MeasuredWeightsPush{hidden, factors, pulls});
    }
}

void OwnPush::add_biases(const Layer& layer, ConstMatrix squares, RowSums sums) {
    for (const Group& group : layer.groups()) {
        if (const Watched* own = find(text(group.role, ".", group.parameters.front().name))) {
            const ConstMatrix gains = is_proportional() ? neutral_.view().row(1) : own->gains.view();
            dot_rows(backend_, {sums.out, sums.scale * (is_proportional() ? rate_ * own->slot.rate : 1), true},
                     group.part(squares), gains.repeated(squares.rows));
        }
    }
}

} // namespace harmonium::pmcmc
