#include "tools/report/sample_charts.hpp"

#include "tools/report/column_charts.hpp"
#include <harmonium/inference/axes.hpp>

#include <algorithm>
#include <cmath>
#include <fmt/format.h>
#include <numeric>

namespace harmonium {
namespace {

void add_projections(std::vector<Figure>& figures, const Rows& data, const Rows& samples, bool is_standardized) {
    constexpr int most_dots = 1000;
    const Axes axes = leading_axes(data, 4);
    const std::size_t count = axes.directions.size();
    const std::vector<double> variances = Moments(data).variance;
    const double total = std::accumulate(variances.begin(), variances.end(), 0.0);
    const auto axis_label = [&](std::size_t axis) {
        return fmt::format("principal axis {} ({:.1f}% of the variance)", axis + 1, 100 * axes.variances[axis] / total);
    };
    // Clouds can be compared by eye only if they have equally many dots.
    const int dots = std::min({most_dots, data.count(), samples.count()});
    const auto cloud = [&](const char* name, const Rows& rows, std::size_t first) {
        const std::vector<double> places = axes.project(rows.select(evenly_spaced(dots, rows.count())));
        Series series{name, {}, Mark::dots};
        for (std::size_t at = first; at < places.size(); at += count) {
            series.points.push_back({places[at], places[at + 1]});
        }
        return series;
    };
    for (std::size_t first = 0; first + 1 < count; first += 2) {
        figures.push_back({first == 0 ? "axes.svg" : "axes-2.svg",
                           {text("Principal axes ", first + 1, " and ", first + 2),
                            axis_label(first),
                            axis_label(first + 1),
                            {cloud("data", data, first), cloud("samples", samples, first)},
                            true},
                           text(dots, " training rows and as many samples on the principal axes of the data",
                                is_standardized ? "'s standardised columns." : ".",
                                first == 0 ? " Each cluster should hold as many of one as of the other." : "")});
    }
}

/// The samples' figures over the data's, with the line on which they would be equal.
Chart agreement(const std::string& title, const std::string& unit, const std::string& dot, std::vector<Point> points) {
    double low = 0;
    double high = 0;
    for (const Point& point : points) {
        low = std::min({low, point.x, point.y});
        high = std::max({high, point.x, point.y});
    }
    constexpr std::size_t few = 100;
    const Mark mark = points.size() <= few ? Mark::discs : Mark::dots;
    return {title,
            text("in the data (", unit, ")"),
            text("in the samples (", unit, ")"),
            {{dot, std::move(points), mark}, {"equal", {{low, low}, {high, high}}}},
            true};
}

/// Of each pair of these columns, and of each with itself.
std::vector<double> covariances_of(const Rows& rows, const std::vector<int>& columns, const ColumnCharts& units) {
    const std::vector<double> means = Moments(rows).mean;
    std::vector<double> sums(columns.size() * (columns.size() + 1) / 2);
    std::vector<double> deviations(columns.size());
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            auto sum = sums.begin();
            for (std::size_t i = 0; i < columns.size(); ++i) {
                deviations[i] = (block(row, columns[i]) - means[columns[i]]) / units.unit(columns[i]);
                for (std::size_t j = 0; j <= i; ++j) {
                    *sum++ += deviations[i] * deviations[j] / rows.count();
                }
            }
        }
    });
    return sums;
}

std::vector<Point> paired(const std::vector<double>& xs, const std::vector<double>& ys) {
    constexpr int most_pairs = 4000;
    std::vector<Point> points;
    for (const int index : evenly_spaced(most_pairs, static_cast<int>(xs.size()))) {
        points.push_back({xs[index], ys[index]});
    }
    return points;
}

void add_covariances(std::vector<Figure>& figures, const Rows& data, const Rows& samples, const ColumnCharts& units) {
    constexpr int most_columns = 80;
    std::vector<int> varying = evenly_spaced(0, data.width());
    std::erase_if(varying, [&](int column) { return units.moments().constant(column); });
    std::vector<int> columns = evenly_spaced(most_columns, static_cast<int>(varying.size()));
    std::ranges::transform(columns, columns.begin(), [&](int index) { return varying[index]; });
    if (columns.empty()) {
        return;
    }
    figures.push_back({"covariances.svg",
                       agreement("Covariances", units.standardizes() ? "standardised" : text(units.unit_name(), "²"),
                                 "a pair of columns",
                                 paired(covariances_of(data, columns, units), covariances_of(samples, columns, units))),
                       text("The variances and covariances of ",
                            columns.size() < varying.size() ? text(columns.size(), " evenly spaced") : "the",
                            " columns in ", samples.count(), " samples and in the training rows",
                            units.standardizes() ? ", in the data's standard deviations." : ".")});
}

} // namespace

std::vector<Figure> sample_charts(const Stack& model, const Rows& data, const Rows& samples) {
    std::vector<Figure> figures;
    const Rows data_columns = model.preprocess.to_input_columns(data);
    const Rows sample_columns = model.preprocess.to_input_columns(samples);
    const ColumnCharts columns(model, data_columns);
    add_projections(figures, columns.standardized(data_columns), columns.standardized(sample_columns),
                    columns.standardizes());
    const Moments sampled(sample_columns);
    const std::string both = text(" in ", samples.count(), " samples and in the training rows.");
    // Means in different units would share no scale.
    if (!columns.standardizes()) {
        figures.push_back(
            {"means.svg",
             agreement("Means", columns.unit_name(), "a column", paired(columns.moments().mean, sampled.mean)),
             "Each column's mean" + both});
    }
    add_covariances(figures, data_columns, sample_columns, columns);
    if (!model.image) {
        figures.push_back(
            {"columns.svg", columns.spreads(sampled), "The columns' means and standard deviations" + both});
    }
    return figures;
}

} // namespace harmonium
