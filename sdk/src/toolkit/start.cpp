#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/factors.hpp>
#include <harmonium/toolkit/centering.hpp>
#include <harmonium/toolkit/deep.hpp>
#include <harmonium/toolkit/detail/start.hpp>
#include <harmonium/toolkit/gauge.hpp>
#include <harmonium/toolkit/inference.hpp>
#include <harmonium/toolkit/ordered.hpp>
#include <numeric>
#include <optional>

namespace harmonium {
namespace {

std::vector<float> scales_of(Backend& backend, const Layer& layer, ConstMatrix parameters) {
    Array<float> scales(backend, layer.size());
    layer.scale(parameters, scales);
    return scales.to_host();
}

void assign(Array<float>& parameters, const std::vector<float>& values) {
    parameters.assign(view_of(values, parameters.rows(), parameters.cols()));
}

// Hidden unit j alone has the weight exp(c_j + Σ_i A_i(W_ij) - A_i(0)) relative to none.
void set_component_weights(Rbm& rbm, double tau) {
    Backend& backend = rbm.backend();
    Rows inputs = shared_weights(rbm);
    const int units = inputs.count();
    const std::vector<float> none(inputs.width());
    inputs.append(view_of(none));
    Array<double> sums(backend, units + 1);
    rbm.visible().log_partition(rbm.visible_at(), batch_of(rbm, inputs).visible, {sums});
    const std::vector<double> log_weights = sums.to_host();
    std::vector<float> biases;
    for (int unit = 0; unit < units; ++unit) {
        biases.insert(biases.end(), rbm.hidden().size() / units,
                      static_cast<float>(std::log(tau) - (log_weights[unit] - log_weights.back())));
    }
    upload(backend, rbm.parameters.hidden.view().row(0), view_of(biases));
}

void add_unit(Moments& moments, double mean, double variance, float minimum, float maximum) {
    moments.mean.push_back(mean);
    moments.variance.push_back(variance);
    moments.minimum.push_back(minimum);
    moments.maximum.push_back(maximum);
}

double weight_at(const Split& split, int row) { return split.weights.empty() ? 1 : split.weights[row]; }

/// The units of one-hot variables, from the weight of each category.
void add_shares(Moments& moments, std::span<const double> weights, int categories) {
    for (; !weights.empty(); weights = weights.subspan(categories)) {
        const double total = std::accumulate(weights.begin(), weights.begin() + categories, 0.0);
        for (const double weight : weights.first(categories)) {
            const double share = total > 0 ? weight / total : 0;
            add_unit(moments, share, share * (1 - share), 0, 1);
        }
    }
}

/// The weight of each category of the group's variables, whose indices are in the columns from `column` on.
std::vector<double> category_weights(const Group& group, int column, const Split& split) {
    const int categories = group.unit->block(group.size);
    std::vector<double> weights(group.size);
    split.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            for (int variable = 0; variable < group.columns(); ++variable) {
                if (const float index = block(row, column + variable); !std::isnan(index)) {
                    weights.at(variable * categories + static_cast<int>(index)) += weight_at(split, first + row);
                }
            }
        }
    });
    return weights;
}

} // namespace

Moments visible_moments(const Rbm& rbm, const Split& split) {
    const Moments columns(split.rows, split.weights);
    std::vector<double> class_weights(rbm.labels() != nullptr ? rbm.labels()->size : 0);
    for (int row = 0; row < split.rows.count(); ++row) {

        if (!class_weights.empty() && !split.classes.empty()) {
            class_weights.at(split.classes[row]) += weight_at(split, row);
        }
    }
    Moments moments;
    moments.count = columns.count;
    int column = 0;
    for (const Group& group : rbm.visible().groups()) {
        if (&group == rbm.labels()) {
            add_shares(moments, class_weights, group.size);
        } else if (group.depth > 0) {
            const Support support = group.unit->support();
            for (int unit = 0; unit < group.size; ++unit) {
                add_unit(moments, (support.low + support.high) / 2, math::square(support.high - support.low) / 4,
                         support.low, support.high);
            }
        } else if (group.indexed) {
            add_shares(moments, category_weights(group, column, split), group.unit->block(group.size));
            column += group.columns();
        } else {
            for (const int end = column + group.size; column < end; ++column) {
                add_unit(moments, columns.mean[column], columns.variance[column], columns.minimum[column],
                         columns.maximum[column]);
            }
        }
    }
    return moments;
}

void initialize(Rbm& rbm, const Moments& training, const StartSettings& settings, Random random) {
    assign(rbm.parameters.visible, rbm.visible().start(training));
    std::vector<float> visible_scales = scales_of(rbm.backend(), rbm.visible(), rbm.parameters.visible);
    const std::vector<float> hidden_scales = scales_of(rbm.backend(), rbm.hidden(), rbm.parameters.hidden);
    std::ranges::transform(visible_scales, count_scales(rbm.visible(), training), visible_scales.begin(),
                           std::multiplies());
    std::vector<bool> real;
    bool has_counts = false;
    for (const Group& group : rbm.visible().groups()) {
        real.insert(real.end(), group.size, group.unit->support().all_reals());
        has_counts = has_counts || group.unit->support().whole;
    }

    std::vector<float> values(rbm.parameters.weights.view().size());
    const Matrix weights = view_of(values, rbm.parameters.weights.rows(), rbm.parameters.weights.cols());
    random.fill_normal(weights);
    const bool has_reals = std::ranges::count(real, true) > 0;
    if (rbm.wiring() != nullptr) {
        // A weight serves many units, so the mean scale stands for theirs.
        visible_scales.assign(weights.rows, std::reduce(visible_scales.begin(), visible_scales.end()) /
                                                static_cast<float>(visible_scales.size()));
        real.assign(weights.rows, false);
    }
    for (int i = 0; i < weights.rows; ++i) {
        const double spread = real[i] && training.constant(i) ? 0 : settings.weights * visible_scales[i];
        for (int j = 0; j < weights.cols; ++j) {
            weights(i, j) *= static_cast<float>(spread * hidden_scales[rbm.wiring() != nullptr ? 0 : j]);
        }
    }
    fill(rbm.backend(), rbm.parameters.weights, 0);
    for (const WeightBlock& block : rbm.weight_blocks()) {
        upload(rbm.backend(), block.part(rbm.parameters.weights.view()), block.part(weights));
    }
    OrderedWeights(rbm, training, 0.25).shape(rbm.parameters.weights);
    Gauges(rbm).start();
    if (has_counts || has_reals) {
        set_component_weights(rbm, settings.tau);
    }
    if (const Group* factors = factors_of(rbm)) {
        fill(rbm.backend(), factors->part(rbm.parameters.hidden.view()).row(0), 0);
        Factors(rbm).bound(rbm);
    }
}

void match_visible_base(Rbm& rbm, const Moments& training) { assign(rbm.base.visible, rbm.visible().match(training)); }

void match_hidden_base(Rbm& rbm, BatchLoader& training, int rows, Random random) {
    const std::vector<int> order = training.order();
    training.reorder(evenly_spaced(rows, training.split().rows.count()));
    Moments moments(rbm.hidden().size());
    Moments visible(rbm.is_deep() ? rbm.visible().size() : 0);
    std::optional<MeanField> mean_field;
    if (rbm.is_deep()) {
        mean_field.emplace(rbm);
    }
    const auto add_states = [&](int /*first*/, Batch& batch) {
        if (mean_field) {
            mean_field->infer(rbm, batch, settled_mean_field_steps);
            const std::vector<float> means = batch.visible.to_host();
            visible.add(view_of(means, batch.rows(), batch.visible.cols()));
        }
        rbm.draw_hidden(batch, random);
        const std::vector<float> states = batch.hidden.to_host();
        moments.add(view_of(states, batch.rows(), batch.hidden.cols()));
    };
    training.for_each_batch(rbm, add_states);
    training.reorder(order);
    assign(rbm.base.hidden, rbm.hidden().match(moments));
    rbm.tie(rbm.base.hidden);
    if (mean_field) {
        const std::vector<float> matched = rbm.visible().match(visible);
        for (const Group& group : rbm.visible().groups()) {
            if (group.depth > 0) {
                upload(rbm.backend(), group.part(rbm.base.visible.view()),
                       group.part(view_of(matched, rbm.base.visible.rows(), rbm.base.visible.cols())));
            }
        }
    }
}

} // namespace harmonium
