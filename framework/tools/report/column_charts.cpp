#include "tools/report/column_charts.hpp"

#include "engine/model/coded_units.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium {
namespace {

constexpr int most_named_columns = 32;

std::vector<std::vector<double>> vectors_of(const Rows& rows, const std::function<double(double, int)>& convert) {
    std::vector<std::vector<double>> vectors;
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            std::vector<double>& vector = vectors.emplace_back(block.cols);
            for (int col = 0; col < block.cols; ++col) {
                vector[col] = convert(block(row, col), col);
            }
        }
    });
    return vectors;
}

double largest_magnitude(const std::vector<double>& values) {
    return std::max(-std::ranges::min(values), std::ranges::max(values));
}

} // namespace

ColumnCharts::ColumnCharts(const Stack& model, const Rows& rows)
    : names_(model.preprocess.coding ? unit_names(*model.preprocess.coding, model.schema) : model.schema.names),
      moments_(rows), is_coded_(model.preprocess.coding != nullptr),
      standardizes_(!model.image && !is_coded_ && !model.stages.front().model->is_discrete()) {
    if (std::ssize(names_) != rows.width()) {
        names_.clear();
        for (int column = 1; column <= rows.width(); ++column) {
            names_.push_back(text("column ", column));
        }
    }
}

double ColumnCharts::unit(int column) const {
    return standardizes_ && !moments_.constant(column) ? std::sqrt(moments_.variance[column]) : 1;
}

Rows ColumnCharts::standardized(const Rows& rows) const {
    return rows.mapped(rows.width(), [this](ConstMatrix in, Matrix out) {
        map_columns(in, out, [this](float value, int col) { return (value - origin(col)) / unit(col); });
    });
}

std::vector<int> ColumnCharts::choose(Chart& chart, const std::vector<double>& scores, const char* reason) const {
    const int width = static_cast<int>(names_.size());
    std::vector<int> columns = evenly_spaced(0, width);
    chart.y_label = "variable";
    if (width > most_named_columns) {
        std::ranges::stable_sort(columns, std::greater(), [&](int column) { return scores[column]; });
        columns.resize(most_named_columns);
        std::ranges::sort(columns);
        chart.y_label = text("the ", most_named_columns, " columns of ", width, " ", reason);
    }
    for (const int column : columns) {
        chart.y_names.push_back(names_[column]);
    }
    return columns;
}

Chart ColumnCharts::spreads(const Moments& samples) const {
    Chart chart{"Columns", standardizes_ ? "mean ± standard deviation (data's standard deviations)"
                                         : text("mean ± standard deviation (", unit_name(), ")")};
    std::vector<double> gaps(names_.size());
    for (int column = 0; column < std::ssize(gaps); ++column) {
        gaps[column] = std::abs(samples.mean[column] - moments_.mean[column]) / unit(column);
    }
    const std::vector<int> columns = choose(chart, gaps, "whose means differ most");
    const auto add = [&](const char* name, const Moments& moments, double lift) {
        Series& series = chart.series.emplace_back(Series{name, {}, Mark::intervals});
        for (int line = 0; line < std::ssize(columns); ++line) {
            const int column = columns[line];
            for (const double side : {-1, 1}) {
                const double end = moments.mean[column] + side * std::sqrt(moments.variance[column]);
                series.points.push_back({(end - origin(column)) / unit(column), line + lift});
            }
        }
    };
    add("data", moments_, -0.18);
    add("samples", samples, 0.18);
    return chart;
}

Chart ColumnCharts::heat_map(Chart chart, const std::vector<std::vector<double>>& vectors) const {
    std::vector<double> squares(names_.size());
    for (const std::vector<double>& vector : vectors) {
        std::ranges::transform(squares, vector, squares.begin(), [](double sum, double x) { return sum + x * x; });
    }
    for (const int column : choose(chart, squares, "with the largest values")) {
        for (const std::vector<double>& vector : vectors) {
            chart.cells.push_back(vector[column]);
        }
    }
    return chart;
}

Chart ColumnCharts::directions(const Rows& vectors, const std::string& x_label) const {
    auto scaled = vectors_of(vectors, [this](double value, int column) { return value / unit(column); });
    for (std::vector<double>& vector : scaled) {
        if (const double largest = largest_magnitude(vector); largest > 0) {
            std::ranges::transform(vector, vector.begin(), [largest](double value) { return value / largest; });
        }
    }
    return heat_map({standardizes_ ? "Weights on standardised columns" : "Weights", x_label}, scaled);
}

Chart ColumnCharts::points(const Rows& vectors, const std::string& x_label) const {
    return heat_map(
        {standardizes_ ? "Standardised values" : "Values", x_label},
        vectors_of(vectors, [this](double value, int column) { return (value - origin(column)) / unit(column); }));
}

} // namespace harmonium
