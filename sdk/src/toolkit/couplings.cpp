#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/gaps.hpp>
#include <harmonium/toolkit/detail/couplings.hpp>
#include <numbers>
#include <numeric>

namespace harmonium {
namespace {

/// Over the rows: the variance of each hidden unit given the row, and the value of each visible unit.
struct Averages {
    std::vector<double> variances;
    std::vector<double> visible;
};

/// For each bounded hidden unit, how far a change of one cell can move its input; 0 for the others.
std::vector<float> reaches_of(const Rbm& rbm) {
    const std::vector<float> values = rbm.parameters.weights.to_host();
    const ConstMatrix weights = view_of(values, rbm.visible().size(), rbm.hidden().size());
    std::vector<float> reaches(weights.cols);
    for (const Group& group : rbm.hidden().groups()) {
        for (int unit = 0; group.unit->support().bounded() && unit < weights.rows; ++unit) {
            for (int j = group.first; j < group.first + group.size; ++j) {
                reaches[j] = std::max(reaches[j], 2 * std::abs(weights(unit, j)));
            }
        }
    }
    return reaches;
}

Averages averages_of(const Rbm& rbm, BatchLoader& rows, Random& random) {
    Averages sums{std::vector<double>(rbm.hidden().size()), std::vector<double>(rbm.visible().size())};
    const std::vector<float> reaches = reaches_of(rbm);
    Array<float> moved(rbm.backend(), rbm.parameters.hidden.rows(), rbm.hidden().size());
    Array<float> reach(rbm.backend());
    reach.assign(reaches);
    // The mean activity with the inputs raised by their reach, and with them lowered.
    std::array<std::vector<double>, 2> ends{sums.variances, sums.variances};
    double total = 0;
    rows.for_each_batch(rbm, [&](int /*first*/, Batch& batch) {
        draw_gaps(rbm, batch, batch.masked() ? rows.gap_effort.steps : 0, random);
        rbm.hidden().cumulant(2, rbm.parameters.hidden, batch.inputs, batch.means);
        const double weight = double{batch.mass} * batch.rows();
        total += weight;
        const auto add = [&](std::vector<double>& own, ConstMatrix values) {
            Array<float> means(rbm.backend(), values.cols);
            batch.column_means(means, values);
            std::ranges::transform(own, means.to_host(), own.begin(), [&](double before, float mean) {
                return before + (mean - before) * weight / total;
            });
        };
        add(sums.variances, batch.means);
        add(sums.visible, batch.visible);
        for (const int end : {0, 1}) {
            const Matrix biases = moved.view().row(0);
            copy(rbm.backend(), moved, rbm.parameters.hidden);
            combine(rbm.backend(), biases, 1, biases, end == 0 ? 1 : -1, reach);
            rbm.hidden().cumulant(1, moved, batch.inputs, batch.means);
            add(ends[end], batch.means);
        }
    });
    // A rule that no row breaks saturates its unit, which then has no variance left, though a changed cell would switch
    // it. The variance is the slope of the activity, so the mean slope over that reach shows such a unit.
    constexpr float least_reach = 1;
    for (std::size_t j = 0; j < reaches.size(); ++j) {
        const double slope = reaches[j] > least_reach ? (ends[0][j] - ends[1][j]) / (2 * reaches[j]) : 0;
        sums.variances[j] = std::max(sums.variances[j], slope);
    }
    return sums;
}

void remove_mean_row(Matrix block, std::span<const double> shares) {
    for (int j = 0; j < block.cols; ++j) {
        double mean = 0;
        for (int k = 0; k < block.rows; ++k) {
            mean += shares[k] * block(k, j);
        }
        for (int k = 0; k < block.rows; ++k) {
            block(k, j) -= static_cast<float>(mean);
        }
    }
}

/// What each visible unit's weights count for. It centres those of one-hot variables.
///
/// Columns of one type get the zero-sum gauge, whose norm grows with their numbers of states. Where the types differ,
/// each state counts by its share of the rows, so that a strength is the standard deviation of the pair's term.
std::vector<double> spreads_of(const Rbm& rbm, const Split& split, std::span<const double> means, Matrix weights) {
    const bool is_mixed = std::ranges::count_if(rbm.visible().groups(), &Group::holds_data) > 1;
    const Moments moments = is_mixed ? Moments(split.rows, split.weights) : Moments();
    std::vector<double> spreads(rbm.visible().size(), 1);
    int first_column = 0;
    for (const Group& group : rbm.visible().groups()) {
        const Support support = group.unit->support();
        const int block = group.unit->block(group.size);
        const std::vector<double> even(block, 1.0 / block);
        for (int own = 0; group.holds_data() && own < group.size; ++own) {
            const int unit = group.first + own;
            if (support.one_hot && own % block == 0) {
                remove_mean_row(weights.row_range(unit, block), is_mixed ? means.subspan(unit, block) : even);
            }
            if (is_mixed) {
                spreads[unit] = std::sqrt(support.one_hot ? means[unit] : moments.variance[first_column + own]);
            } else if (support.values == 2 && !support.one_hot) {
                // Two values are ± half their distance.
                spreads[unit] = (support.high - support.low) / std::numbers::sqrt2;
            }
        }
        first_column += group.columns();
    }
    return spreads;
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
    const auto [variances, means] = averages_of(rbm, rows, random);
    Array<float> unit_scales(backend, rbm.visible().size());
    rbm.visible().scale(rbm.parameters.visible, unit_scales);
    const std::vector<float> scales = unit_scales.to_host();

    // J = V V', with a row of V for each unit of the data.
    std::vector<float> values = rbm.parameters.weights.to_host();
    const Matrix weights = view_of(values, rbm.visible().size(), rbm.hidden().size());
    const std::vector<double> spreads = spreads_of(rbm, rows.split(), means, weights);
    std::vector<int> column_of;
    std::vector<float> to_values;
    for (const Group& group : rbm.visible().groups()) {
        const Support support = group.unit->support();
        const int block = group.unit->block(group.size);
        for (int unit = group.first; group.holds_data() && unit < group.first + group.size; ++unit) {
            const bool begins = (unit - group.first) % block == 0;
            const double spread = spreads[unit];
            for (int j = 0; j < weights.cols; ++j) {
                weights(unit, j) *= static_cast<float>(spread / scales[unit] * std::sqrt(variances[j]));
            }
            to_values.push_back(support.one_hot || spread == 0 ? 0 : static_cast<float>(1 / spread));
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
