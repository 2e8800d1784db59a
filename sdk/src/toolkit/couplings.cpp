#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/gaps.hpp>
#include <harmonium/toolkit/detail/couplings.hpp>
#include <numbers>
#include <numeric>

namespace harmonium {
namespace {

std::vector<double> mean_variances(const Rbm& rbm, BatchLoader& rows, Random& random) {
    std::vector<double> sums(rbm.hidden().size());
    Array<float> means(rbm.backend(), rbm.hidden().size());
    double total = 0;
    rows.for_each_batch(rbm, [&](int /*first*/, Batch& batch) {
        draw_gaps(rbm, batch, batch.masked() ? rows.gap_effort.steps : 0, random);
        rbm.hidden().cumulant(2, rbm.parameters.hidden, batch.inputs, batch.means);
        batch.column_means(means, batch.means);
        const double weight = double{batch.mass} * batch.rows();
        total += weight;
        std::ranges::transform(sums, means.to_host(), sums.begin(),
                               [weight](double sum, float mean) { return sum + weight * mean; });
    });
    std::ranges::transform(sums, sums.begin(), [total](double sum) { return sum / total; });
    return sums;
}

void remove_mean_row(Matrix block) {
    for (int j = 0; j < block.cols; ++j) {
        float mean = 0;
        for (int k = 0; k < block.rows; ++k) {
            mean += block(k, j) / static_cast<float>(block.rows);
        }
        for (int k = 0; k < block.rows; ++k) {
            block(k, j) -= mean;
        }
    }
}

} // namespace

Couplings::Couplings(int width) : columns(width) {
    require_memory(4.0 * sizeof(float) * width * width, text("the couplings of ", width, " columns"));
    strengths.resize(static_cast<std::size_t>(width) * width);
    values.resize(strengths.size());
}

void Couplings::correct_average_product() {
    std::vector<double> sums(columns);
    for (int i = 0; i < columns; ++i) {
        sums[i] = std::accumulate(&(*this)(i, 0), &(*this)(i, 0) + columns, 0.0);
    }
    const double total = std::accumulate(sums.begin(), sums.end(), 0.0);
    for (int i = 0; total > 0 && i < columns; ++i) {
        for (int j = 0; j < columns; ++j) {
            (*this)(i, j) -= i == j ? 0 : static_cast<float>(sums[i] * sums[j] / total);
        }
    }
}

Couplings couplings_of(const Rbm& rbm, BatchLoader& rows, Random& random) {
    Backend& backend = rbm.backend();
    Couplings couplings(rbm.data_columns());
    const std::vector<double> variances = mean_variances(rbm, rows, random);
    Array<float> unit_scales(backend, rbm.visible().size());
    rbm.visible().scale(rbm.parameters.visible, unit_scales);
    const std::vector<float> scales = unit_scales.to_host();

    // J = V V', with a row of V for each unit of the data.
    std::vector<float> values = rbm.parameters.weights.to_host();
    const Matrix weights = view_of(values, rbm.visible().size(), rbm.hidden().size());
    std::vector<int> column_of;
    std::vector<float> to_values;
    for (const Group& group : rbm.visible().groups()) {
        const Support support = group.unit->support();
        const int block = group.unit->block(group.size);
        // Two values are ± half their distance in the zero-sum gauge.
        const double spread =
            support.values == 2 && !support.one_hot ? (support.high - support.low) / std::numbers::sqrt2 : 1;
        for (int unit = group.first; group.holds_data() && unit < group.first + group.size; ++unit) {
            const bool begins = (unit - group.first) % block == 0;
            if (support.one_hot && begins) {
                remove_mean_row(weights.row_range(unit, block));
            }
            for (int j = 0; j < weights.cols; ++j) {
                weights(unit, j) *= static_cast<float>(spread / scales[unit] * std::sqrt(variances[j]));
            }
            to_values.push_back(support.one_hot ? 0 : static_cast<float>(1 / spread));
            column_of.push_back(column_of.empty() ? 0 : column_of.back() + (begins || !group.indexed ? 1 : 0));
        }
    }
    const auto units = static_cast<int>(column_of.size());
    Array<float> factors(backend);
    Array<float> products(backend);
    factors.assign(weights.row_range(0, units));
    constexpr int step = 128;
    for (int first = 0; first < units; first += step) {
        products.resize(std::min(step, units - first), units);
        multiply(backend, products,
                 {.left = factors.view().row_range(first, products.rows()), .right = factors, .transpose_right = true});
        const std::vector<float> block = products.to_host();
        for (std::size_t at = 0; at < block.size(); ++at) {
            const std::size_t unit = first + at / units;
            const std::size_t pair =
                static_cast<std::size_t>(column_of[unit]) * couplings.columns + column_of[at % units];
            couplings.strengths[pair] += math::square(block[at]);
            couplings.values[pair] = block[at] * to_values[unit] * to_values[at % units];
        }
    }
    for (int i = 0; i < couplings.columns; ++i) {
        couplings(i, i) = 0;
    }
    std::ranges::transform(couplings.strengths, couplings.strengths.begin(), [](float sum) { return std::sqrt(sum); });
    return couplings;
}

Couplings couplings_of(const Layer& layer, std::span<const float> pairs) {
    struct Column {
        int first;
        int size;
        /// The distance of a single unit's two values.
        double span;
    };
    std::vector<Column> columns;
    for (const Group& group : layer.groups()) {
        const int size = group.size / group.columns();
        for (int first = group.first; first < group.first + group.size; first += size) {
            columns.push_back({first, size, group.unit->support().high - group.unit->support().low});
        }
    }
    const ConstMatrix all = view_of(pairs, layer.size(), layer.size());
    Couplings couplings(static_cast<int>(columns.size()));
    for (std::size_t pair = 0; pair < couplings.strengths.size(); ++pair) {
        const Column& one = columns[pair / columns.size()];
        const Column& other = columns[pair % columns.size()];
        // A single unit is the second of two states. Taking out the means of rows and columns leaves these squares.
        std::vector<double> rows(std::max(one.size, 2));
        std::vector<double> cols(std::max(other.size, 2));
        double squares = 0;
        for (int k = 0; k < one.size; ++k) {
            for (int l = 0; l < other.size; ++l) {
                const double value = one.span * other.span * all(one.first + k, other.first + l);
                rows[k] += value;
                cols[l] += value;
                squares += value * value;
            }
        }
        const auto size = static_cast<double>(rows.size() * cols.size());
        squares += math::square(std::reduce(rows.begin(), rows.end())) / size;
        for (const std::vector<double>* sums : {&rows, &cols}) {
            squares -= std::inner_product(sums->begin(), sums->end(), sums->begin(), 0.0) *
                       static_cast<double>(sums->size()) / size;
        }
        couplings.strengths[pair] = static_cast<float>(std::sqrt(std::max(squares, 0.0)));
        couplings.values[pair] = one.size == 1 && other.size == 1 ? all(one.first, other.first) : 0;
    }
    return couplings;
}

} // namespace harmonium
