#include "covariates.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/data/table.hpp>
#include <harmonium/preprocessor.hpp>
#include <harmonium/toolkit/detail/correlations.hpp>
#include <numbers>
#include <numeric>
#include <set>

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

/// A row's features are w + B z, where z are the standardised ones that it lacks. Those have the precision B'B = G G'.
class Covariates::Regression {
  public:
    Regression(const Covariates& covariates, ConstMatrix row) : all_(covariates) {
        std::vector<float> raw(all_.features());
        all_.write_raw_features(row, raw.data());
        known_ = all_.whitened(all_.standardised(view_of(raw)));
        for (const Column& column : all_.given_) {
            columns_.insert(columns_.end(), std::isnan(row[column.place]) ? 1 : 0, column);
            for (int state = 0; std::isnan(row[column.place]) && state < column.size(); ++state) {
                std::vector<float> unit(raw.size());
                unit[column.first + state] = 1;
                directions_.push_back(all_.whitened(std::move(unit)));
            }
        }
        const auto dot = [](const std::vector<float>& left, const std::vector<float>& right) {
            return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
        };
        const auto count = static_cast<int>(directions_.size());
        factor_.resize(directions_.size() * count);
        pull_.resize(count);
        const View<double> factor = view_of(factor_, count, count);
        for (int i = 0; i < count; ++i) {
            for (int j = 0; j <= i; ++j) {
                factor(i, j) = dot(directions_[i], directions_[j]);
            }
        }
        factorise(factor);
        for (int i = 0; i < count; ++i) {
            pull_[i] =
                -(dot(directions_[i], known_) + std::inner_product(&factor(i, 0), &factor(i, i), pull_.data(), 0.0)) /
                factor(i, i);
        }
    }

    int unknowns() const { return static_cast<int>(columns_.size()); }

    /// It solves G'z = pull + scores from the last column back, so each is drawn given the later ones. Without scores
    /// it gives the means.
    std::vector<float> operator()(std::span<const double> scores) const {
        const auto count = static_cast<int>(pull_.size());
        const View<const double> factor = view_of(factor_, count, count);
        std::vector<double> z(count);
        for (int index = unknowns() - 1, end = count; index >= 0; end -= columns_[index--].size()) {
            const Column& column = columns_[index];
            const bool is_choice = column.states > 0 || column.support.values == 2;
            for (int i = end - 1; i >= end - column.size(); --i) {
                double sum = pull_[i] + (scores.empty() || is_choice ? 0 : scores[index]);
                for (int j = i + 1; j < count; ++j) {
                    sum -= factor(j, i) * z[j];
                }
                z[i] = sum / factor(i, i);
            }
            if (is_choice && !scores.empty()) {
                choose(column, std::erfc(-scores[index] / std::numbers::sqrt2) / 2,
                       std::span(z).first(end).last(column.size()));
            }
        }
        std::vector<float> features = known_;
        for (int i = 0; i < count; ++i) {
            std::ranges::transform(features, directions_[i], features.begin(),
                                   [&](float sum, float step) { return static_cast<float>(sum + z[i] * step); });
        }
        return features;
    }

  private:
    /// Turns the means of a category or a bit into its state at that quantile.
    void choose(const Column& column, double quantile, std::span<double> z) const {
        // A linear regression may give a state no chance at all.
        constexpr double least = 0.02;
        const bool is_bit = column.states == 0;
        const double low = is_bit ? column.support.low : 0;
        const double range = is_bit ? column.support.high - low : 1;
        const float* mean = &all_.mean_[column.first];
        const float* scale = &all_.scale_[column.first];
        std::vector<double> sums;
        double total = 0;
        const auto add = [&](double chance, double usual) { sums.push_back(total += std::max(chance, least * usual)); };
        for (std::size_t state = 0; state < z.size(); ++state) {
            const double usual = (mean[state] - low) / range;
            const double chance = usual + z[state] * scale[state] / range;
            add(chance, usual);
            if (is_bit) {
                add(1 - chance, 1 - usual);
            }
        }
        const auto chosen = std::ranges::lower_bound(sums, quantile * total) - sums.begin();
        for (int state = 0; state < std::ssize(z); ++state) {
            z[state] = (low + (state == chosen ? range : 0) - mean[state]) / scale[state];
        }
    }

    const Covariates& all_;
    std::vector<Column> columns_;
    /// w, the columns of B, G, and -G⁻¹ B'w.
    std::vector<float> known_;
    std::vector<std::vector<float>> directions_;
    std::vector<double> factor_;
    std::vector<double> pull_;
};

Covariates::Covariates(const std::vector<Group>& groups, std::span<const int> given) {
    int place = 0;
    int count = 0;
    for (const Group& group : groups) {
        const int size = group.size / std::max(group.columns(), 1);
        Group rest = group;
        for (const int end = place + group.columns(); place < end; ++place) {
            if (std::ranges::binary_search(given, place)) {
                given_.push_back({place, group.indexed ? size : 0, count, group.unit->support()});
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

void Covariates::write_raw_features(ConstMatrix row, float* features) const {
    for (const Column& column : given_) {
        const float value = row[column.place];
        for (int state = 0; state < column.size(); ++state) {
            *features++ = column.states == 0 || std::isnan(value)
                              ? value
                              : static_cast<float>(value == static_cast<float>(state));
        }
    }
}

Rows Covariates::raw_features(const Rows& rows) const {
    return rows.mapped(features(), [this](ConstMatrix in, Matrix out) {
        for (int row = 0; row < in.rows; ++row) {
            write_raw_features(in.row(row), out.row(row).data);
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

std::vector<float> Covariates::whitened(std::vector<float> values) const {
    const ConstMatrix factor = view_of(factor_, factor_.empty() ? 0 : features(), features());
    for (int i = 0; i < factor.rows; ++i) {
        values[i] = static_cast<float>(
            (values[i] - std::inner_product(&factor(i, 0), &factor(i, i), values.data(), 0.0)) / factor(i, i));
    }
    return values;
}

void Covariates::note_gaps(const Rows& training) {
    std::set<int> places(filled_.begin(), filled_.end());
    training.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            for (const Column& column : given_) {
                if (std::isnan(block(row, column.place))) {
                    places.insert(column.place);
                }
            }
        }
    });
    filled_.assign(places.begin(), places.end());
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
    const Rows scores =
        raw.select(evenly_spaced(most_rows, raw.count())).mapped(features(), [this](ConstMatrix in, Matrix out) {
            map_columns(in, out, [this](float value, int col) { return (value - mean_[col]) / scale_[col]; });
        });
    const algebra::Dense correlations = correlations_of(scores, {});
    // Pairs that come from different rows may contradict each other.
    const double contradiction = scores.has_gaps() ? -algebra::spectrum_of(correlations).values.back() : 0;
    std::vector<double> factor(correlations.values().begin(), correlations.values().end());
    const View<double> matrix = view_of(factor, features(), features());
    for (int i = 0; i < features(); ++i) {
        matrix(i, i) = std::max(matrix(i, i), 1.0) + ridge + 2 * std::max(contradiction, 0.0);
    }
    factorise(matrix);
    factor_.assign(factor.begin(), factor.end());
}

std::vector<float> Covariates::learned(ConstMatrix row) const {
    std::vector<float> cells(row.data, row.data + row.cols);
    for (const Column& column : given_) {
        const std::span<const float> shares = std::span(mean_).subspan(column.first, column.states);
        float& cell = cells[column.place];
        if (!shares.empty() && !std::isnan(cell) && shares[std::lround(cell)] == 0 && std::ranges::max(shares) > 0) {
            cell = NAN;
        }
    }
    return cells;
}

Rows Covariates::modelled_of(const Rows& rows) const { return select_columns(rows, kept_); }

Rows Covariates::joined(const Rows& rows) const {
    const Rows modelled = modelled_of(rows);
    Rows all(modelled.width() + features());
    std::vector<float> line(all.width());
    rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            modelled.read(first + row, view_of(line).col_range(0, modelled.width()));
            std::ranges::copy(Regression(*this, block.row(row))({}), line.begin() + modelled.width());
            all.append(view_of(line));
        }
    });
    return all;
}

Unknowns Covariates::unknowns_of(ConstMatrix cells) const {
    const std::vector<float> row = learned(cells);
    Regression regression(*this, view_of(row));
    const bool is_as_trained = std::ranges::all_of(given_, [&](const Column& column) {
        return !std::isnan(row[column.place]) || std::ranges::binary_search(filled_, column.place);
    });
    return {is_as_trained ? 0 : regression.unknowns(), std::move(regression)};
}

void Covariates::state(State& state) {
    const std::size_t count = mean_.size();
    state.field("mean", mean_);
    state.field("scale", scale_);
    state.field("factor", factor_);
    if (state.is_restoring() ? state.has("filled") : !filled_.empty()) {
        state.field("filled", filled_);
    }
    if (mean_.size() != count || scale_.size() != count || (!factor_.empty() && factor_.size() != count * count)) {
        throw InputError("the entries given.mean, given.scale and given.factor do not fit ", count, " features");
    }
}

} // namespace harmonium::conditional
