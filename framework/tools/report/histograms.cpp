#include "tools/report/histograms.hpp"

#include "engine/data/notation.hpp"
#include "engine/data/words.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/data/lattice.hpp>
#include <numeric>

namespace harmonium {
namespace {

/// A column's values, each with its share of the weight.
using Shares = std::map<float, double>;

Shares shares_in(const Rows& rows, std::span<const float> weights, int col) {
    Shares shares;
    double total = 0;
    rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            if (const double weight = weights.empty() ? 1 : weights[first + row]; !std::isnan(block(row, col))) {
                shares[block(row, col)] += weight;
                total += weight;
            }
        }
    });
    for (auto& [value, share] : shares) {
        share /= total;
    }
    return shares;
}

double quantile_of(const Shares& shares, double level) {
    auto entry = shares.begin();
    for (; std::next(entry) != shares.end() && entry->second < level; ++entry) {
        level -= entry->second;
    }
    return entry->first;
}

constexpr std::array series_names{"rows", "samples"};

void draw_words(Chart& chart, const std::vector<std::string>& words, const std::array<Shares, 2>& both) {
    constexpr std::size_t most_words = 16;
    std::vector<std::pair<float, double>> shown(both[0].begin(), both[0].end());
    std::ranges::stable_sort(shown, std::greater(), &std::pair<float, double>::second);
    chart.x_label = "share (%)";
    chart.y_label = shown.size() > most_words ? text("the ", most_words, " commonest values") : "value";
    shown.resize(std::min(shown.size(), most_words));
    for (const int side : {0, 1}) {
        Series& series = chart.series.emplace_back(Series{series_names[side], {}, Mark::discs});
        for (std::size_t line = 0; line < shown.size(); ++line) {
            const auto found = both[side].find(shown[line].first);
            series.points.push_back({found != both[side].end() ? 100 * found->second : 0, static_cast<double>(line)});
        }
    }
    for (const auto& [index, share] : shown) {
        chart.y_names.push_back(words.at(std::lround(index)));
    }
}

/// The outermost cells take in all that lies beyond them.
void draw_numbers(Chart& chart, const Notation* notation, const std::array<Shares, 2>& both) {
    constexpr double most_cells = 20;
    std::vector<float> values;
    std::ranges::transform(both[0], std::back_inserter(values), [](const auto& entry) { return entry.first; });
    const double step = Lattice::of(values).step;
    const double low = quantile_of(both[0], 0.002);
    const double high = quantile_of(both[0], 0.998);
    const bool is_date = notation != nullptr && !notation->calendar.empty();
    chart.log_x = !is_date && low > 0 && high > 100 * low && high > 20 * quantile_of(both[0], 0.5);
    // Each cell has equally many of the values that the column can hold.
    const double first = chart.log_x ? std::log(low) : low - step / 2;
    const double width = chart.log_x ? std::log(high / low) / most_cells
                                     : step * std::ceil(std::round((high - low) / step + 1) / most_cells);
    const int cells = static_cast<int>(chart.log_x ? most_cells : std::ceil((high - first) / width));
    const auto edge = [&](int cell) { return chart.log_x ? std::exp(first + cell * width) : first + cell * width; };
    for (const int side : {0, 1}) {
        std::vector<double> heights(cells);
        for (const auto& [value, share] : both[side]) {
            const double place = ((chart.log_x ? std::log(std::max<double>(value, low)) : value) - first) / width;
            heights[static_cast<int>(std::clamp(place, 0.0, cells - 1.0))] += 100 * share;
        }
        Series& series = chart.series.emplace_back(Series{series_names[side], {{edge(0), 0}}});
        for (int cell = 0; cell < cells; ++cell) {
            series.points.insert(series.points.end(), {{edge(cell), heights[cell]}, {edge(cell + 1), heights[cell]}});
        }
        series.points.push_back({edge(cells), 0});
    }
    chart.x_label = is_date ? "date or time" : "value (data's unit)";
    chart.y_label = "share (%)";
    for (int power = 0; chart.log_x && 10 * decade_of(low) * std::pow(10, power) <= high; ++power) {
        const double place = 10 * decade_of(low) * std::pow(10, power);
        chart.x_ticks.emplace_back(place, text(static_cast<float>(place)));
    }
    for (const int cell : is_date ? std::vector{cells / 6, cells - cells / 6} : std::vector<int>()) {
        chart.x_ticks.emplace_back(edge(cell), write_notated(*notation, static_cast<float>(edge(cell))));
    }
}

/// The largest difference between two distribution functions.
double distance_between(const std::array<Shares, 2>& both) {
    Shares differences = both[0];
    for (const auto& [value, share] : both[1]) {
        differences[value] -= share;
    }
    double sum = 0;
    double largest = 0;
    for (const auto& [value, difference] : differences) {
        largest = std::max(largest, std::abs(sum += difference));
    }
    return largest;
}

} // namespace

std::vector<Figure> histograms(const Schema& columns, const Rows& rows, std::span<const float> weights,
                               const Rows& samples, std::span<const int> left_out) {
    constexpr std::size_t most_shown = 30;
    constexpr int most_compared = 300;
    const auto both_at = [&](int col) {
        return std::array{shares_in(rows, weights, col), shares_in(samples, {}, col)};
    };
    std::vector<int> shown = evenly_spaced(most_compared, rows.width());
    std::erase_if(shown, [&](int col) { return std::ranges::binary_search(left_out, col); });
    if (shown.size() > most_shown) {
        std::map<int, double> distances;
        for (const int col : shown) {
            distances[col] = distance_between(both_at(col));
        }
        std::ranges::stable_sort(shown, std::greater(), [&](int col) { return distances[col]; });
        shown.resize(most_shown);
        std::ranges::sort(shown);
    }
    std::vector<Figure> figures;
    for (const int col : shown) {
        const std::array<Shares, 2> both = both_at(col);
        if (both[0].empty()) {
            continue;
        }
        Chart chart{columns.names.empty() ? column_text(columns, col) : column_name(columns, col), ""};
        holds_words(columns, col) ? draw_words(chart, columns.words[col], both)
                                  : draw_numbers(chart, notation_of(columns, col), both);
        figures.push_back(
            {text(histogram_name, col + 1, ".svg"), chart,
             text("The ", column_text(columns, col), " in the training rows and in ", samples.count(), " samples.")});
    }
    return figures;
}

} // namespace harmonium
