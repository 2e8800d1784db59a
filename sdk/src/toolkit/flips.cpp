#include "hidden_response.hpp"

#include <algorithm>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/machine/gaussian.hpp>
#include <harmonium/toolkit/detail/flips.hpp>

namespace harmonium {
namespace {

struct FindSteps {
    Matrix steps;
    ConstMatrix states;
    TwoValued unit;
    HM_FN void operator()(int row, int i) const {
        steps(row, i) = math::select(states(row, i) == unit.low, unit.span, -unit.span);
    }
};

/// d = -(f(x + s) - f(x)) - the hidden layer's gain
struct FinishCosts {
    Matrix gains;
    ConstMatrix steps;
    ConstMatrix bias;
    TwoValued unit;
    HM_FN void operator()(int row, int i) const {
        gains(row, i) = -steps(row, i) / unit.span * unit.log_odds(bias[i]) - gains(row, i);
    }
};

/// d = the bias of the variable's present class - the unit's own - the hidden layer's gain
struct FinishOneHotCosts {
    Matrix gains;
    ConstMatrix states;
    ConstMatrix bias;
    int classes;
    HM_FN void operator()(int row, int variable) const {
        const int first = variable * classes;
        float present = 0;
        for (int i = first; i < first + classes; ++i) {
            present += states(row, i) * bias[i];
        }
        for (int i = first; i < first + classes; ++i) {
            gains(row, i) = math::select(states(row, i) == 1, 0, present - bias[i] - gains(row, i));
        }
    }
};

/// Each cost of a variable has the bias of its present class in it.
struct AddPresentBiases {
    Matrix out;
    ConstMatrix derivatives;
    ConstMatrix states;
    int classes;
    HM_FN void operator()(int /*row*/, int variable) const {
        const int first = variable * classes;
        for (int row = 0; row < states.rows; ++row) {
            float sum = 0;
            for (int i = first; i < first + classes; ++i) {
                sum += derivatives(row, i);
            }
            for (int i = first; i < first + classes; ++i) {
                out[i] += sum * states(row, i);
            }
        }
    }
};

struct BiasDerivatives {
    static constexpr bool is_sum = true;
    Matrix out;
    ConstMatrix derivatives;
    ConstMatrix steps;
    HM_FN static float start(int /*row*/, int /*i*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int i, int k) const { return sum - derivatives(k, i) * steps(k, i); }
    HM_FN void finish(float sum, int /*row*/, int i) const { out[i] = sum; }
};

struct ShiftInputs {
    Matrix out;
    ConstMatrix inputs;
    ConstMatrix steps;
    ConstMatrix weights;
    HM_FN void operator()(int row, int j) const { out(row, j) = inputs(row, j) + steps(row, 0) * weights[j]; }
};

/// The inputs without those of one variable.
struct RemoveVariable {
    Matrix out;
    ConstMatrix inputs;
    ConstMatrix states;
    ConstMatrix weights;
    HM_FN float start(int row, int j) const { return inputs(row, j); }
    HM_FN float step(float input, int row, int j, int k) const { return input - states(row, k) * weights(k, j); }
    HM_FN void finish(float input, int row, int j) const { out(row, j) = input; }
};

struct AddScaledRows {
    Matrix out;
    ConstMatrix values;
    ConstMatrix factors;
    HM_FN void operator()(int row, int j) const { out(row, j) += factors(row, 0) * values(row, j); }
};

struct StoreGain {
    Matrix out;
    View<const double> sums;
    HM_FN void operator()(int /*row*/, int r) const { out(r, 0) = static_cast<float>(sums(1, r) - sums(0, r)); }
};

/// Adds one unit's flip to the derivatives by the inputs, and gives those by its weights.
struct TakeInMeans {
    Matrix weight_derivatives;
    Matrix input_derivatives;
    ConstMatrix flipped;
    ConstMatrix means;
    ConstMatrix derivatives;
    ConstMatrix steps;
    HM_FN static float start(int /*row*/, int /*j*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int j, int r) const {
        input_derivatives(r, j) -= derivatives(r, 0) * (flipped(r, j) - means(r, j));
        return sum - derivatives(r, 0) * steps(r, 0) * flipped(r, j);
    }
    HM_FN void finish(float sum, int /*row*/, int j) const { weight_derivatives[j] = sum; }
};

/// out -= Σ_r g_r (flipped - unflipped)
struct SubtractChanges {
    Matrix out;
    ConstMatrix flipped;
    ConstMatrix unflipped;
    ConstMatrix derivatives;
    HM_FN static float start(int /*row*/, int /*j*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int j, int r) const {
        return sum + derivatives(r, 0) * (flipped(r, j) - unflipped(r, j));
    }
    HM_FN void finish(float sum, int /*row*/, int j) const { out[j] -= sum; }
};

bool is_one_hot(const Group& group) { return group.unit->support().one_hot && group.unit->bias_only(); }

/// Any hidden units: one visible unit at a time, through the units' own functions.
class GeneralResponse final : public detail::HiddenResponse {
  public:
    explicit GeneralResponse(Backend& backend)
        : backend_(backend), emptied_(backend), shifted_(backend), flipped_(backend), unflipped_(backend),
          pulls_(backend), sums_(backend) {}

    void gains(const Rbm& rbm, const Batch& batch, ConstMatrix steps, Matrix out) override {
        sums_.resize(2, batch.rows());
        rbm.hidden().log_partition(rbm.hidden_at(), batch.inputs, {sums_.view().row(0)});
        for_each_flip(rbm, batch, steps, [&](const Flip& flip) {
            rbm.hidden().log_partition(rbm.hidden_at(), shifted_, {sums_.view().row(1)});
            for_each(backend_, {1, batch.rows()}, StoreGain{out.col_range(flip.unit, 1), sums_});
        });
    }

    void gradient(const Rbm& rbm, const Batch& batch, ConstMatrix steps, ConstMatrix derivatives,
                  Matrix input_derivatives, Parameters& out) override {
        flipped_.resize(batch.rows(), rbm.hidden().size());
        fill(backend_, input_derivatives, 0);
        fill(backend_, out.weights, 0);
        for_each_flip(rbm, batch, steps, [&](const Flip& flip) {
            const int i = flip.unit;
            rbm.hidden().cumulant(1, rbm.parameters.hidden, shifted_, flipped_);
            fold(backend_, {1, flipped_.cols(), batch.rows()},
                 TakeInMeans{out.weights.view().row(i), input_derivatives, flipped_, batch.means,
                             derivatives.col_range(i, 1), steps.col_range(i, 1)});
            if (flip.classes > 0) {
                add_present_weights(flip, batch, derivatives.col_range(i, 1), out.weights);
            }
        });
        fill(backend_, out.hidden, 0);
        for (const Group& group : rbm.hidden().groups()) {
            if (group.unit->bias_only()) {
                sum_columns(backend_, group.part(out.hidden.view()).row(0), group.part(input_derivatives), 1);
            } else {
                add_own_derivatives(rbm, group, batch, steps, derivatives, group.part(out.hidden.view()));
            }
        }
    }

  private:
    struct Flip {
        int unit;
        /// The first unit and the size of its variable; 0 unless that is one-hot.
        int first;
        int classes;
    };

    /// Calls `visit` for each unit that can flip, with the inputs after its flip in `shifted_`.
    template <class Visit>
    void for_each_flip(const Rbm& rbm, const Batch& batch, ConstMatrix steps, const Visit& visit) {
        const ConstMatrix weights = rbm.parameters.weights;
        shifted_.resize(batch.rows(), weights.cols);
        for (const Group& group : rbm.visible().groups()) {
            if (group.unit->support().values != 2 || !group.unit->bias_only()) {
                continue;
            }
            const int classes = is_one_hot(group) ? group.unit->block(group.size) : 0;
            ConstMatrix inputs = batch.inputs;
            int first = 0;
            for (int i = group.first; i < group.first + group.size; ++i) {
                if (classes > 0 && (i - group.first) % classes == 0) {
                    first = i;
                    emptied_.resize(batch.rows(), weights.cols);
                    fold(backend_, {batch.rows(), weights.cols, classes},
                         RemoveVariable{emptied_, batch.inputs, batch.visible.view().col_range(first, classes),
                                        weights.row_range(first, classes)});
                    inputs = emptied_;
                }
                for_each(backend_, extent_of(inputs),
                         ShiftInputs{shifted_, inputs, steps.col_range(i, 1), weights.row(i)});
                visit(Flip{i, first, classes});
            }
        }
    }

    /// Every flip of a one-hot variable takes the present class's weights away, so those get Σ_i g_ri m_rij.
    void add_present_weights(const Flip& flip, const Batch& batch, ConstMatrix derivatives, Matrix out) {
        if (flip.unit == flip.first) {
            pulls_.resize(flipped_.rows(), flipped_.cols());
            fill(backend_, pulls_, 0);
        }
        for_each(backend_, extent_of(pulls_.view()), AddScaledRows{pulls_, flipped_, derivatives});
        if (flip.unit == flip.first + flip.classes - 1) {
            multiply(backend_, out.row_range(flip.first, flip.classes),
                     {.left = batch.visible.view().col_range(flip.first, flip.classes),
                      .right = pulls_,
                      .transpose_left = true},
                     true);
        }
    }

    void add_own_derivatives(const Rbm& rbm, const Group& group, const Batch& batch, ConstMatrix steps,
                             ConstMatrix derivatives, Matrix out) {
        const ConstMatrix parameters = group.part(rbm.parameters.hidden.view());
        flipped_.resize(batch.rows(), group.size);
        unflipped_.resize(batch.rows(), group.size);
        for (int index = 0; index < std::ssize(group.parameters); ++index) {
            group.unit->log_partition_derivative(index, parameters, group.part(batch.inputs.view()), unflipped_);
            for_each_flip(rbm, batch, steps, [&](const Flip& flip) {
                group.unit->log_partition_derivative(index, parameters, group.part(shifted_.view()), flipped_);
                fold(backend_, {1, group.size, batch.rows()},
                     SubtractChanges{out.row(index), flipped_, unflipped_, derivatives.col_range(flip.unit, 1)});
            });
        }
    }

    Backend& backend_;
    Array<float> emptied_;
    Array<float> shifted_;
    Array<float> flipped_;
    Array<float> unflipped_;
    Array<float> pulls_;
    Array<double> sums_;
};

} // namespace

void FlipCosts::require_applicable(const Rbm& rbm, const Split& split, std::string_view estimator, bool takes_one_hot) {
    if (rbm.labels() != nullptr) {
        throw InputError(estimator, " flips single units, which a label does not allow; train on likelihood or "
                                    "discriminative, and measure with ais or accuracy");
    }
    for (const Group& units : rbm.visible().groups()) {
        if (two_valued(rbm.backend(), units) || (takes_one_hot && is_one_hot(units))) {
            continue;
        }
        const char* cure = is_one_hot(units) ? "pseudo_likelihood" : "likelihood to train and ais to measure";
        throw InputError(estimator, " needs visible units that each take one of two values",
                         takes_one_hot ? " or are one-hot" : "", ", but these are ", units.type, "; use ",
                         rbm.is_simple() && is_gaussian(rbm.backend(), units) ? "score_matching" : cure);
    }
    require_on_support(rbm, split);
}

FlipCosts::FlipCosts(const Rbm& rbm) : steps_(rbm.backend()), costs_(rbm.backend()), input_derivatives_(rbm.backend()) {
    for (const Group& group : rbm.visible().groups()) {
        units_.push_back(two_valued(rbm.backend(), group));
    }
    const float span = units_.front().value_or(TwoValued{}).span;
    const bool steps_alike =
        std::ranges::all_of(units_, [span](const auto& unit) { return unit && unit->span == span; });
    const std::optional<TwoValued> hidden = two_valued(rbm.backend(), rbm.hidden());
    response_ = hidden && steps_alike ? detail::two_valued_response(rbm, *hidden, span)
                                      : std::make_unique<GeneralResponse>(rbm.backend());
}

FlipCosts::~FlipCosts() = default;

void FlipCosts::follow(const Rbm& rbm) { response_->follow(rbm); }

Matrix FlipCosts::costs(const Rbm& rbm, const Batch& batch) {
    Backend& backend = rbm.backend();
    const std::vector<Group>& groups = rbm.visible().groups();
    steps_.resize(batch.rows(), rbm.visible().size());
    costs_.resize(batch.rows(), rbm.visible().size());
    for (std::size_t index = 0; index < groups.size(); ++index) {
        const Matrix steps = groups[index].part(steps_.view());
        if (const std::optional<TwoValued> unit = units_[index]) {
            for_each(backend, extent_of(steps), FindSteps{steps, groups[index].part(batch.visible.view()), *unit});
        } else {
            fill(backend, steps, is_one_hot(groups[index]) ? 1 : 0);
        }
    }
    response_->gains(rbm, batch, steps_, costs_);
    for (std::size_t index = 0; index < groups.size(); ++index) {
        const Group& group = groups[index];
        const Matrix costs = group.part(costs_.view());
        const ConstMatrix bias = group.part(rbm.parameters.visible.view());
        if (const std::optional<TwoValued> unit = units_[index]) {
            for_each(backend, extent_of(costs), FinishCosts{costs, group.part(steps_.view()), bias, *unit});
        } else if (is_one_hot(group)) {
            const int classes = group.unit->block(group.size);
            for_each(backend, {costs.rows, group.size / classes, classes},
                     FinishOneHotCosts{costs, group.part(batch.visible.view()), bias, classes});
        } else {
            fill(backend, costs, 0);
        }
    }
    return costs_;
}

void FlipCosts::gradient(const Rbm& rbm, const Batch& batch, ConstMatrix derivatives, Parameters& out) {
    input_derivatives_.resize(batch.rows(), rbm.hidden().size());
    response_->gradient(rbm, batch, steps_, derivatives, input_derivatives_, out);
    multiply(rbm.backend(), out.weights, {.left = batch.visible, .right = input_derivatives_, .transpose_left = true},
             true);
    fold(rbm.backend(), {1, derivatives.cols, derivatives.rows}, BiasDerivatives{out.visible, derivatives, steps_});
    for (const Group& group : rbm.visible().groups()) {
        if (is_one_hot(group)) {
            const int classes = group.unit->block(group.size);
            for_each(rbm.backend(), {1, group.size / classes, batch.rows() * classes},
                     AddPresentBiases{group.part(out.visible.view()), group.part(derivatives),
                                      group.part(batch.visible.view()), classes});
        }
    }
}

} // namespace harmonium
