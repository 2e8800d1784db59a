#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/gradient.hpp>

namespace harmonium {
namespace {

ConstMatrix hidden_of(const FreeEnergyGradient::Term& term) {
    return term.hidden.data != nullptr ? term.hidden : ConstMatrix(term.phase.batch.means);
}

} // namespace

void FreeEnergyGradient::sum(Parameters& out, std::initializer_list<Term> terms, bool add) {
    Backend& backend = scratch_.backend();
    if (!add) {
        fill(backend, out.visible, 0);
        fill(backend, out.hidden, 0);
    }
    products_.clear();
    for (Term term : terms) {
        term.row_weights = row_weights_of(term);
        ConstMatrix hidden = hidden_of(term);
        if (!term.row_weights.empty()) {
            while (weighted_.size() <= products_.size()) {
                weighted_.emplace_back(backend);
            }
            Array<float>& weighted = weighted_[products_.size()];
            weighted.resize(hidden.rows, hidden.cols);
            scale_rows(backend, weighted, hidden, term.row_weights);
            hidden = weighted;
        }
        products_.push_back(
            {.left = term.phase.batch.coupled(), .right = hidden, .transpose_left = true, .scale = term.weight});
        add_units(out, term);
    }
    const Wiring* wiring = terms.size() > 0 ? terms.begin()->phase.rbm.wiring() : nullptr;
    if (wiring == nullptr) {
        backend.multiply(out.weights, products_, add);
        return;
    }
    if (!add) {
        fill(backend, out.weights, 0);
    }
    for (const Product& product : products_) {
        wiring->add_gradient(product.left, product.right, product.scale, out.weights);
    }
}

bool gather_natively(Parameters& out, const FreeEnergyGradient::Term& data, const FreeEnergyGradient::Term& model) {
    const Rbm& rbm = data.phase.rbm;
    NativeSteps* native = rbm.backend().native_steps();
    const auto correlation = [](const FreeEnergyGradient::Term& term) {
        return NativeTerm{term.phase.batch.visible, hidden_of(term), term.phase.batch.weights, term.weight};
    };
    return native != nullptr && rbm.is_discrete() && data.row_weights.empty() && model.row_weights.empty() &&
           native->gather(rbm.visible().discrete(), std::array{correlation(data), correlation(model)}, out.visible,
                          out.hidden);
}

// -F = Σ f_i(x_i) + Σ A_j(I_j). A visible parameter acts through f and, by way of t(x), through every I_j.
void FreeEnergyGradient::add_units(Parameters& out, const Term& term) {
    const Rbm& rbm = term.phase.rbm;
    const Batch& batch = term.phase.batch;
    const auto add_columns = [&](Matrix gradient, ConstMatrix values) {
        sum_weighted_columns(rbm.backend(), gradient, values, term.row_weights, term.weight, true);
    };
    const auto add_group = [&](const Group& group, Matrix gradient, ConstMatrix statistic,
                               const auto& write_derivative) {
        if (group.unit->bias_only()) {
            add_columns(group.part(gradient), group.part(statistic));
            return;
        }
        scratch_.resize(batch.rows(), group.size);
        for (int index = 0; index < std::ssize(group.parameters); ++index) {
            if (group.parameters[index].rate > 0) {
                write_derivative(index);
                add_columns(group.part(gradient).row(index), scratch_);
            }
        }
    };
    for (const Group& group : rbm.visible().groups()) {
        add_group(group, out.visible, batch.visible, [&](int index) {
            // A bias does not enter t(x), so any finite inputs serve for it, and a product is saved.
            const ConstMatrix inputs = index == 0 ? ConstMatrix(batch.visible) : rbm.visible_inputs(hidden_of(term));
            group.unit->log_weight_derivative(index, group.part(rbm.parameters.visible.view()),
                                              group.part(batch.visible.view()), group.part(inputs), scratch_);
        });
    }
    for (const Group& group : rbm.hidden().groups()) {
        add_group(group, out.hidden, hidden_of(term), [&](int index) {
            group.unit->log_partition_derivative(index, group.part(rbm.parameters.hidden.view()),
                                                 group.part(batch.inputs.view()), scratch_);
        });
    }
}

ConstMatrix FreeEnergyGradient::row_weights_of(const Term& term) {
    const ConstMatrix own = term.phase.batch.weights;
    if (own.empty() || term.row_weights.empty()) {
        return own.empty() ? term.row_weights : own;
    }
    row_weights_.resize(own.cols);
    scale_rows(scratch_.backend(), row_weights_.view().as_column(), own.as_column(), term.row_weights);
    return row_weights_;
}

bool learns_scales(const Layer& layer) {
    return std::ranges::any_of(layer.groups(), [](const Group& group) {
        return std::any_of(group.parameters.begin() + 1, group.parameters.end(),
                           [](const UnitParameter& parameter) { return parameter.rate > 0; });
    });
}

// A unit gives the derivative of f(x) + t(x) I, and with I = 0 that of f(x) alone.
void add_scale_derivatives(const Layer& layer, ConstMatrix parameters, ConstMatrix states, ConstMatrix inputs,
                           float scale, Matrix gradient, Array<float>& scratch) {
    Backend& backend = scratch.backend();
    for (const Group& group : layer.groups()) {
        for (int index = 1; index < std::ssize(group.parameters); ++index) {
            const auto add = [&](ConstMatrix at, float factor) {
                group.unit->log_weight_derivative(index, group.part(parameters), group.part(states), at, scratch);
                sum_columns(backend, group.part(gradient).row(index), scratch, factor, true);
            };
            scratch.resize(states.rows, group.size);
            fill(backend, scratch, 0);
            add(scratch, -scale);
            add(group.part(inputs), scale);
        }
    }
}

} // namespace harmonium
