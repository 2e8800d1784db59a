#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/machine/factors.hpp>
#include <harmonium/machine/pairing.hpp>
#include <harmonium/preprocessor.hpp>

namespace harmonium {

void require_labels(const Rbm& rbm, const Split& split) {
    if (rbm.labels() == nullptr) {
        throw InputError("this needs a model with labels; set model.labels true, or use likelihood or reconstruction");
    }
    if (split.classes.empty()) {
        throw InputError(split.origin,
                         " has no labels; name their column with data.label, or their file with data.labels");
    }
}

void require_finite_partition(const Rbm& rbm) {
    if (const std::optional<std::string> pair = unbounded_pair(rbm)) {
        throw InputError(*pair, " are both unbounded, so Z can be infinite and there may be no likelihood; use "
                                "bounded units on one side, or measure reconstruction or free_energy");
    }
    if (factors_of(rbm) != nullptr && !Factors(rbm).is_finite(rbm)) {
        throw InputError("the factors' weights to Gaussian units are so large that Z is infinite, and there is no "
                         "likelihood; train the model further, which shrinks them");
    }
}

void free_energy_by_class(const Rbm& rbm, const Batch& unlabelled, View<double> out) {
    Backend& backend = rbm.backend();
    const Group& labels = *rbm.labels();
    Batch batch(rbm, unlabelled.rows());
    copy(backend, batch.visible, unlabelled.visible);
    const Matrix one_hot = labels.part(batch.visible.view());
    for (int label = 0; label < labels.size; ++label) {
        const ConstMatrix weights = rbm.parameters.weights.view().row(labels.first + label);
        combine(backend, batch.inputs, 1, unlabelled.inputs, 1, weights.repeated(batch.rows()));
        fill(backend, one_hot.col_range(label, 1), 1);
        rbm.free_energy(batch, {out.row(label)});
        fill(backend, one_hot.col_range(label, 1), 0);
    }
}

namespace {

/// F(x, y) as classes x rows, on the host; one row of F(x) for a model without labels.
std::vector<double> free_energy_table(const Rbm& rbm, BatchLoader& rows) {
    Array<double> table(rbm.backend(), rbm.labels() != nullptr ? rbm.labels()->size : 1, rows.count());
    const auto visit = [&](int first, const Batch& batch) {
        const View<double> out = table.view().col_range(first, batch.rows());
        rbm.labels() != nullptr ? free_energy_by_class(rbm, batch, out) : rbm.free_energy(batch, {out});
    };
    rows.for_each_batch(rbm, visit, 0, false);
    std::vector<double> energies = table.to_host();
    int label = 0;
    for_each_posterior(rbm, rows, Label::held, [&](int position, const RowPosterior& posterior) {
        view_of(energies, table.rows(), table.cols())(label, position) = -posterior.log_weight();
        label = (label + 1) % table.rows();
    });
    return energies;
}

std::vector<double> sum_out_classes(const std::vector<double>& table, std::size_t rows) {
    std::vector<double> result(rows);
    std::vector<double> log_weights(table.size() / rows);
    for (std::size_t row = 0; row < rows; ++row) {
        for (std::size_t label = 0; label < log_weights.size(); ++label) {
            log_weights[label] = -table[label * rows + row];
        }
        result[row] = -log_sum_exp(log_weights);
    }
    return result;
}

} // namespace

std::vector<double> free_energies(const Rbm& rbm, BatchLoader& rows) {
    return sum_out_classes(free_energy_table(rbm, rows), rows.count());
}

namespace {

std::vector<double> from_free_energies(const Rbm& rbm, BatchLoader& rows) {
    const std::vector<double> table = free_energy_table(rbm, rows);
    const std::vector<double> marginals = sum_out_classes(table, rows.count());
    const std::size_t classes = rbm.labels()->size;
    std::vector<double> result(table.size());
    for (std::size_t row = 0; row < marginals.size(); ++row) {
        for (std::size_t label = 0; label < classes; ++label) {
            result[row * classes + label] = marginals[row] - table[label * marginals.size() + row];
        }
    }
    return result;
}

/// The mean of p(y | x) over fillings of the gaps. All rows get the same draws, so that equal rows get equal answers.
std::vector<double> mean_over_fillings(const Rbm& machine, const Split& split, Random random) {
    constexpr int draw_count = 256;
    Batch batch(machine, draw_count);
    machine.draw_base(batch, random);
    Rows draws(split.rows.width());
    append_data(draws, machine, batch.visible);
    std::vector<float> draw(draws.width());
    std::vector<double> means(static_cast<std::size_t>(split.rows.count()) * machine.labels()->size);
    for (int index = 0; index < draw_count; ++index) {
        draws.read(index, view_of(draw));
        const Split filled{split.origin, split.rows.mapped(draws.width(), [&](ConstMatrix in, Matrix out) {
                               map_columns(in, out,
                                           [&](float value, int col) { return std::isnan(value) ? draw[col] : value; });
                           })};
        BatchLoader loader(machine.backend(), filled);
        std::ranges::transform(means, from_free_energies(machine, loader), means.begin(),
                               [](double mean, double log_p) { return mean + std::exp(log_p) / draw_count; });
    }
    return means;
}

} // namespace

std::vector<double> class_log_probabilities(const Rbm& rbm, BatchLoader& rows) {
    if (rows.split().sums_gaps_out || !rows.split().rows.has_gaps()) {
        return from_free_energies(rbm, rows);
    }
    const Split split = rows.split().select(rows.order());
    std::array<std::vector<int>, 2> whole_and_not;
    split.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            const std::span cells(block.row(row).data, block.cols);
            whole_and_not[std::ranges::any_of(cells, [](float cell) { return std::isnan(cell); }) ? 1 : 0].push_back(
                first + row);
        }
    });
    const std::size_t classes = rbm.labels()->size;
    std::vector<double> all(split.rows.count() * classes);
    const auto put = [&](const std::vector<int>& places, const std::vector<double>& answers) {
        for (std::size_t index = 0; index < answers.size(); ++index) {
            all[places[index / classes] * classes + index % classes] = answers[index];
        }
    };
    const auto& [whole, incomplete] = whole_and_not;
    if (!whole.empty()) {
        const Split some = split.select(whole);
        BatchLoader loader(rbm.backend(), some);
        put(whole, from_free_energies(rbm, loader));
    }
    if (!incomplete.empty()) {
        std::vector<double> means = mean_over_fillings(rbm, split.select(incomplete), Random(0, "fillings"));
        std::ranges::transform(means, means.begin(), [](double mean) { return std::log(mean); });
        put(incomplete, means);
    }
    return all;
}

Result log_likelihood(const Rbm& rbm, BatchLoader& rows, double log_z) {
    const std::vector<double> table = free_energy_table(rbm, rows);
    const std::size_t count = rows.count();
    Result result{.numbers = {{"value", -rows.mean(sum_out_classes(table, count)) - log_z}, {"log_z", log_z}}};
    if (rbm.labels() != nullptr && !rows.split().classes.empty()) {
        std::vector<double> joint(count);
        for (std::size_t row = 0; row < count; ++row) {
            joint[row] = table[rows.class_at(static_cast<int>(row)) * count + row];
        }
        result.numbers["joint"] = -rows.mean(joint) - log_z;
    }
    note_approximate_gaps(result, rows);
    return result;
}

} // namespace harmonium
