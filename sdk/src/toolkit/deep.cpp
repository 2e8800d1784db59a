#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/machine/enumeration.hpp>
#include <harmonium/toolkit/deep.hpp>
#include <harmonium/toolkit/interruption.hpp>

namespace harmonium {
namespace {

/// The groups on the visible side of a deep machine that hold no data.
Layer upper_layers(const Rbm& rbm) {
    std::vector<Group> groups = rbm.visible().groups();
    std::erase_if(groups, [](const Group& group) { return group.depth == 0; });
    return Layer(std::move(groups));
}

/// log Σ exp over the states, as a running sum.
struct AddLogWeight {
    View<double> totals;
    View<const double> partitions;
    View<const double> own;
    HM_FN void operator()(int /*row*/, int row) const {
        const double term = partitions[row] + own[0];
        const double high = term > totals[row] ? term : totals[row];
        const double low = term > totals[row] ? totals[row] : term;
        totals[row] = high + math::softplus(static_cast<float>(low - high));
    }
};

} // namespace

MeanField::MeanField(const Rbm& rbm)
    : first_(rbm.is_deep() ? rbm.visible().size() - upper_layers(rbm).size() : 0),
      units_(rbm.is_deep() ? upper_layers(rbm) : rbm.visible()), start_(rbm.backend(), units_.size()),
      fixed_inputs_(rbm.backend()), inputs_(rbm.backend(), units_.size()), means_(rbm.backend()) {
    if (!units_.bias_only()) {
        throw InputError("mean field needs free units whose only parameter is a bias; sample them instead");
    }
    fill(rbm.backend(), inputs_, 0);
    units_.cumulant(1, inputs_, inputs_, start_);
}

void MeanField::infer(const Rbm& rbm, Batch& batch, int steps) {
    Backend& backend = rbm.backend();
    const ConstMatrix all_weights = rbm.parameters.weights;
    const ConstMatrix weights = all_weights.row_range(first_, units_.size());
    const ConstMatrix states = batch.visible.view().col_range(first_, units_.size());
    fixed_inputs_.resize(batch.rows(), rbm.hidden().size());
    inputs_.resize(batch.rows(), units_.size());
    means_.resize(batch.rows(), units_.size());
    multiply(backend, fixed_inputs_,
             {.left = batch.coupled().col_range(0, first_), .right = all_weights.row_range(0, first_)});
    const auto take = [&](ConstMatrix means) {
        batch.assign_free(means, first_);
        copy(backend, batch.inputs, fixed_inputs_);
        multiply(backend, batch.inputs, {.left = states, .right = weights}, true);
    };
    take(start_.view().repeated(batch.rows()));
    for (int step = 0; step < steps; ++step) {
        rbm.update_means(batch);
        multiply(backend, inputs_, {.left = batch.means, .right = weights, .transpose_right = true});
        units_.cumulant(1, rbm.parameters.visible.view().col_range(first_, units_.size()), inputs_, means_);
        take(means_);
    }
    if (batch.statistic.cols() > 0) {
        copy(backend, batch.statistic.view().col_range(first_, units_.size()), states);
    }
}

// A free unit with the input I brings its entropy and E[f], which together are A(I) - I * its mean.
void MeanField::bound(const Rbm& rbm, const Batch& batch, View<double> out) {
    rbm.hidden().log_partition(rbm.hidden_at(), batch.inputs, {out});
    for (const Group& group : rbm.visible().groups()) {
        const UnitSetting units{group.part(rbm.parameters.visible.view())};
        if (group.depth == 0) {
            group.unit->log_weight(units, group.part(batch.visible.view()), {.out = out, .add = true});
        } else {
            group.unit->log_partition(units, inputs_.view().col_range(group.first - first_, group.size),
                                      {.out = out, .add = true});
        }
    }
    dot_rows(rbm.backend(), {.out = out, .scale = -1, .add = true}, inputs_, means_);
}

void require_summable(const Rbm& rbm) {
    constexpr int most_bits = 14;
    if (const double bits = log2_state_count(upper_layers(rbm)); bits > most_bits) {
        throw InputError(
            "each row's likelihood is a sum over the states of the even hidden layers, of which at most 2^", most_bits,
            " are enumerated, but there are 2^", std::round(bits), "; measure with bound");
    }
}

std::vector<double> marginal_free_energies(const Rbm& rbm, BatchLoader& rows, Host* host) {
    if (!rbm.is_deep()) {
        return free_energies(rbm, rows);
    }
    Backend& backend = rbm.backend();
    const Layer upper = upper_layers(rbm);
    const int first = rbm.visible().size() - upper.size();
    const auto count = static_cast<int>(std::lround(std::exp2(log2_state_count(upper))));
    // The loader leaves the upper units at 0, so a state adds its own f less that of the zeros.
    Array<float> states(backend, count + 1, upper.size());
    Array<float> shifts(backend, count, rbm.hidden().size());
    Array<double> own(backend, count + 1);
    fill(backend, states, 0);
    write_states(backend, upper, 0, states.view().row_range(0, count));
    upper.log_weight({rbm.parameters.visible.view().col_range(first, upper.size())}, states, {own});
    multiply(backend, shifts,
             {.left = states.view().row_range(0, count),
              .right = rbm.parameters.weights.view().row_range(first, upper.size())});

    Array<double> totals(backend, rows.count());
    Array<double> partitions(backend);
    Array<float> inputs(backend);
    fill(backend, totals, -HUGE_VAL);
    rows.for_each_batch(rbm, [&](int first_row, const Batch& batch) {
        const View<double> out = totals.view().col_range(first_row, batch.rows());
        inputs.resize(batch.rows(), rbm.hidden().size());
        partitions.resize(batch.rows());
        for (int state = 0; state < count; ++state) {
            if (host != nullptr) {
                stop_if_interrupted(*host);
            }
            combine(backend, inputs, 1, batch.inputs, 1, shifts.view().row(state).repeated(batch.rows()));
            rbm.hidden().log_partition(rbm.hidden_at(), inputs, {partitions});
            for_each(backend, extent_of(out), AddLogWeight{out, partitions, own.view().col_range(state, 1)});
        }
        rbm.visible().log_weight(rbm.visible_at(), batch.visible, {.out = out, .add = true});
    });
    std::vector<double> energies = totals.to_host();
    const double of_zeros = own.to_host().back();
    for (double& energy : energies) {
        energy = of_zeros - energy;
    }
    for_each_posterior(rbm, rows, Label::free,
                       [&](int position, const RowPosterior& gaps) { energies[position] = -gaps.log_weight(); });
    return energies;
}

Result marginal_log_likelihood(const Rbm& rbm, BatchLoader& rows, double log_z, Host* host) {
    if (!rbm.is_deep()) {
        return log_likelihood(rbm, rows, log_z);
    }
    Result result{
        .numbers = {{"value", -rows.mean(marginal_free_energies(rbm, rows, host)) - log_z}, {"log_z", log_z}}};
    note_approximate_gaps(result, rows);
    return result;
}

std::vector<double> mean_field_bounds(const Rbm& rbm, BatchLoader& rows, int steps) {
    if (!rbm.is_deep()) {
        std::vector<double> bounds = free_energies(rbm, rows);
        std::ranges::transform(bounds, bounds.begin(), std::negate());
        return bounds;
    }
    MeanField mean_field(rbm);
    Array<double> bounds(rbm.backend(), rows.count());
    rows.for_each_batch(rbm, [&](int first, Batch& batch) {
        mean_field.infer(rbm, batch, steps);
        mean_field.bound(rbm, batch, bounds.view().col_range(first, batch.rows()));
    });
    std::vector<double> values = bounds.to_host();
    for_each_posterior(rbm, rows, Label::free,
                       [&](int position, const RowPosterior& gaps) { values[position] = gaps.log_weight(); });
    return values;
}

} // namespace harmonium
