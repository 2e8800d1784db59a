#include "covariates.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/data/table.hpp>
#include <numeric>

namespace harmonium::conditional {
namespace {

constexpr int most_whitened = 512;

/// In place, of the lower triangle.
void factorise(View<double> matrix) {
    for (int i = 0; i < matrix.rows; ++i) {
        for (int j = 0; j <= i; ++j) {
            const double left = matrix(i, j) - std::inner_product(&matrix(i, 0), &matrix(i, j), &matrix(j, 0), 0.0);
            matrix(i, j) = i == j ? std::sqrt(left) : left / matrix(j, j);
        }
    }
}

} // namespace

Covariates::Covariates(const std::vector<Group>& groups, std::span<const int> given) {
    int place = 0;
    int count = 0;
    for (const Group& group : groups) {
        const int size = group.size / std::max(group.columns(), 1);
        Group rest = group;
        for (const int end = place + group.columns(); place < end; ++place) {
            if (std::ranges::binary_search(given, place)) {
                given_.push_back({place, group.indexed ? size : 0});
                rest.size -= size;
                count += size;
            } else {
                kept_.push_back(place);
            }
        }
        if (rest.size > 0) {
            rest.role = modelled_.empty() ? "visible" : text("visible", modelled_.size() + 1);
            modelled_.push_back(rest);
        }
    }
    if (given_.empty() || kept_.empty()) {
        throw InputError(
            "a conditional model needs covariates, and other columns to model; list some but not all under "
            "model.given, or set data.lags");
    }
    mean_.assign(count, 0);
    scale_.assign(count, 1);
}

Rows Covariates::raw_features(const Rows& rows) const {
    return rows.mapped(features(), [this](ConstMatrix in, Matrix out) {
        for (int row = 0; row < in.rows; ++row) {
            float* feature = out.row(row).data;
            for (const auto& [place, states] : given_) {
                const float value = in(row, place);
                for (int state = 0; state < std::max(states, 1); ++state) {
                    *feature++ = states == 0 || std::isnan(value)
                                     ? value
                                     : static_cast<float>(value == static_cast<float>(state));
                }
            }
        }
    });
}

std::vector<float> Covariates::standardised(ConstMatrix row) const {
    std::vector<float> values(row.cols);
    for (int col = 0; col < row.cols; ++col) {
        values[col] = std::isnan(row[col]) ? 0 : (row[col] - mean_[col]) / scale_[col];
    }
    return values;
}

void Covariates::fit(const Split& training) {
    constexpr int most_rows = 5000;
    // It bounds how far a direction with hardly any variance is stretched.
    constexpr double ridge = 1e-3;
    const Rows raw = raw_features(training.rows);
    const Moments moments(raw, training.weights);
    for (int col = 0; col < features(); ++col) {
        mean_[col] = static_cast<float>(moments.mean[col]);
        scale_[col] = moments.variance[col] > 0 ? static_cast<float>(std::sqrt(moments.variance[col])) : 1;
    }
    if (features() > most_whitened) {
        return;
    }
    const Rows some = raw.select(evenly_spaced(most_rows, raw.count()));
    std::vector<double> sums(mean_.size() * mean_.size());
    const View<double> correlations = view_of(sums, features(), features());
    some.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            const std::vector<float> own = standardised(block.row(row));
            for (int i = 0; i < block.cols; ++i) {
                const double share = double{own[i]} / some.count();
                for (int j = 0; j <= i; ++j) {
                    correlations(i, j) += share * own[j];
                }
            }
        }
    });
    for (int i = 0; i < features(); ++i) {
        correlations(i, i) = std::max(correlations(i, i), 1.0) + ridge;
    }
    factorise(correlations);
    factor_.assign(sums.begin(), sums.end());
}

Rows Covariates::modelled_of(const Rows& rows) const { return select_columns(rows, kept_); }

Rows Covariates::joined(const Rows& rows) const {
    const Rows modelled = modelled_of(rows);
    const ConstMatrix factor = view_of(factor_, factor_.empty() ? 0 : features(), features());
    Rows all(modelled.width() + features());
    std::vector<float> line(all.width());
    raw_features(rows).for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            std::vector<float> own = standardised(block.row(row));
            for (int i = 0; i < factor.rows; ++i) {
                own[i] = static_cast<float>(
                    (own[i] - std::inner_product(&factor(i, 0), &factor(i, i), own.data(), 0.0)) / factor(i, i));
            }
            modelled.read(first + row, view_of(line).col_range(0, modelled.width()));
            std::ranges::copy(own, line.begin() + modelled.width());
            all.append(view_of(line));
        }
    });
    return all;
}

void Covariates::state(State& state) {
    const std::size_t count = mean_.size();
    state.field("mean", mean_);
    state.field("scale", scale_);
    state.field("factor", factor_);
    if (mean_.size() != count || scale_.size() != count || (!factor_.empty() && factor_.size() != count * count)) {
        throw InputError("the entries given.mean, given.scale and given.factor do not fit ", count, " features");
    }
}

} // namespace harmonium::conditional
