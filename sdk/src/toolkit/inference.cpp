#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/machine/gaussian.hpp>
#include <harmonium/machine/rungs.hpp>
#include <harmonium/toolkit/inference.hpp>

namespace harmonium {
namespace {

/// total += share * s² E[t(h)], which is that share of E[h].
struct AddMeans {
    Matrix total;
    ConstMatrix statistic_means;
    ConstMatrix scales;
    ConstMatrix shares;
    HM_FN void operator()(int row, int col) const {
        total(row, col) += shares[row] * math::square(scales[col]) * statistic_means(row, col);
    }
};

void append(Rows& rows, Backend& backend, ConstMatrix values) {
    const std::vector<float> host = download(backend, values);
    rows.append(view_of(host, values.rows, values.cols));
}

/// Hidden means, with those of the rows that have gaps put right.
Rows with_gaps_summed_out(const Rbm& rbm, BatchLoader& rows, const Rows& means) {
    std::vector<float> values(static_cast<std::size_t>(means.count()) * means.width());
    const Matrix all = view_of(values, means.count(), means.width());
    means.read(0, all);
    for_each_posterior(rbm, rows, Label::free, [&](int position, const RowPosterior& posterior) {
        std::ranges::transform(posterior.hidden_means(), all.row(position).data,
                               [](double mean) { return static_cast<float>(mean); });
    });
    return Rows(all);
}

/// Further parameters than a bias must enter f in proportion, which a few draws show.
void divide_parameters(Backend& backend, const Group& group, Matrix parameters, float temperature) {
    constexpr int draws = 8;
    Array<float> states(backend, draws, group.size);
    Array<float> zeros(backend, draws, group.size);
    Array<double> sums(backend, draws);
    Random random(0, "temperature");
    fill(backend, zeros, 0);
    group.unit->sample({parameters}, zeros, states, random);
    group.unit->log_weight({parameters}, states, {sums});
    const std::vector<double> before = sums.to_host();
    combine(backend, parameters, 1 / temperature, parameters, 0, parameters);
    group.unit->log_weight({parameters}, states, {.out = sums, .scale = temperature});
    if (!group.unit->bias_only() && !std::ranges::equal(before, sums.to_host(), [](double was, double is) {
            return std::abs(is - was) <= 1e-3 * (1 + std::abs(was));
        })) {
        throw InputError(group.type, " units have no parameters for another temperature");
    }
}

Rbm with_label_held(const Rbm& rbm, int label) {
    Backend& backend = rbm.backend();
    std::vector<Group> groups = rbm.visible().groups();
    std::erase_if(groups, [](const Group& group) { return group.role == "label"; });
    Rbm result(backend, Layer(groups), rbm.hidden());
    for (std::size_t index = 0; index < groups.size(); ++index) {
        const Group& from = groups[index];
        const Group& to = result.visible().groups()[index];
        copy(backend, result.parameters.weights.view().row_range(to.first, to.size),
             rbm.parameters.weights.view().row_range(from.first, from.size));
        copy(backend, to.part(result.parameters.visible.view()), from.part(rbm.parameters.visible.view()));
        copy(backend, to.part(result.base.visible.view()), from.part(rbm.base.visible.view()));
    }
    copy(backend, result.parameters.hidden, rbm.parameters.hidden);
    copy(backend, result.base.hidden, rbm.base.hidden);
    const Matrix biases = result.parameters.hidden.view().row(0);
    combine(backend, biases, 1, biases, 1, rbm.parameters.weights.view().row(rbm.labels()->first + label));
    return result;
}

} // namespace

Rows hidden_means(const Rbm& rbm, BatchLoader& rows) {
    Backend& backend = rbm.backend();
    const Group* labels = rbm.labels();
    const std::size_t classes = labels != nullptr ? labels->size : 1;
    const std::vector<double> log_shares =
        labels != nullptr ? class_log_probabilities(rbm, rows) : std::vector<double>(rows.count());
    Array<float> scales(backend, rbm.hidden().size());
    Array<float> shares(backend);
    Array<float> unlabelled(backend);
    Array<float> total(backend);
    rbm.hidden().scale(rbm.parameters.hidden, scales);
    Rows result(rbm.hidden().size());
    result.reserve(rows.count());
    const auto visit = [&](int first, Batch& batch) {
        total.resize(batch.rows(), result.width());
        unlabelled.resize(batch.rows(), result.width());
        fill(backend, total, 0);
        copy(backend, unlabelled, batch.inputs);
        std::vector<float> host_shares(batch.rows());
        for (std::size_t label = 0; label < classes; ++label) {
            for (std::size_t row = 0; row < host_shares.size(); ++row) {
                host_shares[row] = static_cast<float>(std::exp(log_shares[(first + row) * classes + label]));
            }
            shares.assign(host_shares);
            if (labels != nullptr) {
                const ConstMatrix weights = rbm.parameters.weights.view().row(labels->first + static_cast<int>(label));
                combine(backend, batch.inputs, 1, unlabelled, 1, weights.repeated(batch.rows()));
            }
            rbm.update_means(batch);
            for_each(backend, extent_of(total.view()), AddMeans{total, batch.means, scales, shares});
        }
        append(result, backend, total);
    };
    rows.for_each_batch(rbm, visit, 0, false);
    return rows.split().rows.has_gaps() ? with_gaps_summed_out(rbm, rows, result) : result;
}

Rows hidden_samples(const Rbm& rbm, BatchLoader& rows, Random& random) {
    Rows result(rbm.hidden().size());
    result.reserve(rows.count());
    rows.for_each_batch(rbm, [&](int /*first*/, Batch& batch) {
        draw_gaps(rbm, batch, rows.split().rows.has_gaps() ? rows.gap_effort.steps : 0, random);
        rbm.draw_hidden(batch, random);
        append(result, rbm.backend(), batch.hidden);
    });
    return result;
}

Rows visible_given(const Rbm& rbm, const Rows& hidden, Random* random) {
    Rows result(rbm.data_columns());
    result.reserve(hidden.count());
    Batch batch(rbm, 0);
    hidden.for_each_block([&](int /*first*/, ConstMatrix block) {
        batch.resize(block.rows);
        batch.hidden.assign(block);
        if (random != nullptr) {
            rbm.draw_visible(batch, *random);
        } else {
            rbm.hidden().statistic(rbm.parameters.hidden, batch.hidden, batch.means);
            rbm.visible_means(batch.means, batch.visible);
        }
        append_data(result, rbm, batch.visible);
    });
    return result;
}

Rows shared_weights(const Rbm& rbm, int place) {
    const int shared = rbm.wiring() != nullptr ? rbm.wiring()->shared() : 1;
    std::vector<int> units = evenly_spaced(0, rbm.hidden().size() / shared);
    std::ranges::for_each(units, [&](int& unit) { unit = unit * shared + place; });
    Array<int> indices(rbm.backend());
    indices.assign(units);
    Array<float> weights(rbm.backend(), indices.cols(), rbm.visible().size());
    rbm.transposed().weight_rows(indices, weights);
    return to_rows(rbm.backend(), weights);
}

Rbm given_label(const Rbm& rbm, int label) {
    Rbm result = with_label_held(rbm, label);
    if (rbm.rungs) {
        result.rungs = std::make_shared<SavedRungs>();
        Rbm earlier = rbm.clone();
        for (const SavedRungs::Rung& rung : rbm.rungs->rungs) {
            earlier.parameters.assign(rung.parameters);
            result.rungs->add(with_label_held(earlier, label), rung.length);
        }
    }
    return result;
}

void set_temperature(Rbm& rbm, float temperature) {
    const Matrix weights = rbm.parameters.weights;
    const float cooling = 1 / temperature;
    combine(rbm.backend(), weights, cooling, weights, 0, weights);
    for (const bool is_visible : {true, false}) {
        for (const Group& group : (is_visible ? rbm.visible() : rbm.hidden()).groups()) {
            const Matrix own = group.part((is_visible ? rbm.parameters.visible : rbm.parameters.hidden).view());
            if (group.size > 0 && group.parameters.size() == 2 && is_gaussian(rbm.backend(), group)) {
                // A wider σ divides t(x) = x / σ² too, which the weights then need not.
                const Matrix coupled = rbm.wiring() != nullptr ? weights
                                       : is_visible            ? weights.row_range(group.first, group.size)
                                                               : group.part(weights);
                combine(rbm.backend(), own.row(1), std::sqrt(temperature), own.row(1), 0, own.row(1));
                combine(rbm.backend(), coupled, temperature, coupled, 0, coupled);
            } else if (group.size > 0) {
                divide_parameters(rbm.backend(), group, own, temperature);
            }
        }
    }
}

} // namespace harmonium
