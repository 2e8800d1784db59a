#include "tools/compare/comparison_charts.hpp"

#include "engine/io/files.hpp"
#include "tools/compare/tabulation.hpp"
#include "tools/folder/folder.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/data/text_file.hpp>

namespace harmonium {
namespace {

namespace fs = std::filesystem;

/// One job's monitored values, by chart title.
std::map<std::string, std::vector<Metric>> curves_of_job(const Outcome& outcome) {
    const fs::path file = outcome.folder / folder::metrics;
    std::map<std::string, std::vector<Metric>> curves;
    for (const Metric& metric : parse_metrics(fs::exists(file) ? read_file(file) : "", file.string())) {
        if (metric.is_on_split() && metric.estimator.find('.') == std::string::npos) {
            const std::string& layer = metric.moment.layer;
            curves[text(layer, layer.empty() ? "" : ": ", metric.estimator, " on ", metric.split)].push_back(metric);
        }
    }
    return curves;
}

/// The mean of several runs' curves, as far as all of them reach, in a band of one standard error.
Series mean_curve(const std::string& name, const std::vector<std::vector<Metric>>& runs, bool by_seconds) {
    Series series{name, {}};
    const std::size_t length = runs.empty() ? 0 : std::ranges::min(runs, {}, &std::vector<Metric>::size).size();
    for (std::size_t index = 0; index < length; ++index) {
        std::vector<double> places;
        std::vector<double> values;
        for (const std::vector<Metric>& run : runs) {
            places.push_back(by_seconds ? run[index].moment.seconds : static_cast<double>(run[index].moment.update));
            values.push_back(run[index].value);
        }
        const MeanOfRuns estimate(values);
        series.points.push_back({mean_of(places), estimate.mean, runs.size() > 1 ? estimate.error : 0});
    }
    return series;
}

/// The values of a path under `grid`, as places on an axis.
struct GridAxis {
    std::string path;
    /// In rising order: numbers at their own place, and words at 0, 1, 2, ...
    std::vector<std::pair<double, std::string>> ticks{};
    /// What the label says of a logarithmic scale; empty for a linear one.
    std::string scale{};

    GridAxis(std::string grid_path, const std::vector<Cell>& cells) : path(std::move(grid_path)) {
        for (const Cell& cell : cells) {
            if (const std::string& value = cell.job().grid.at(path); tick_of(value) == ticks.end()) {
                ticks.emplace_back(static_cast<double>(ticks.size()), value);
            }
        }
        if (std::ranges::all_of(ticks, [](const auto& tick) { return parse_number(tick.second).has_value(); })) {
            for (auto& [place, value] : ticks) {
                place = parse_number(value).value_or(0);
            }
            std::ranges::sort(ticks);
            choose_scale();
        }
    }

    /// A sweep of a penalty begins at 0, which then stands one and a half mean steps before the others.
    void choose_scale() {
        const bool has_zero = ticks.size() > 2 && ticks.front().first == 0;
        const double least = ticks[has_zero ? 1 : 0].first;
        if (least <= 0 || ticks.back().first <= 10 * least) {
            return;
        }
        scale = has_zero ? " (logarithmic, with 0 set apart)" : " (logarithmic)";
        if (has_zero) {
            ticks.front().first =
                least / std::pow(ticks.back().first / least, 1.5 / static_cast<double>(ticks.size() - 2));
        }
    }

    std::vector<std::pair<double, std::string>>::const_iterator tick_of(const std::string& value) const {
        return std::ranges::find(ticks, value, &std::pair<double, std::string>::second);
    }
};

/// A line joins the cells that differ only in this axis' value, and are in one space.
Chart grid_chart(Chart chart, const GridAxis& axis, const std::vector<Cell>& cells, const CellValues& measure) {
    chart.x_label = axis.path + axis.scale;
    chart.x_ticks = axis.ticks;
    chart.log_x = !axis.scale.empty();
    for (std::size_t index = 0; index < cells.size(); ++index) {
        Job others = cells[index].job();
        const double place = axis.tick_of(others.grid.extract(axis.path).mapped())->first;
        std::string name = others.cell();
        if (std::ranges::max(measure.spaces) > 0) {
            name += text(name.empty() ? "" : ", ", "space ", measure.spaces[index] + 1);
        }
        auto line = std::ranges::find(chart.series, name, &Series::name);
        if (line == chart.series.end()) {
            line = chart.series.insert(line, {name, {}, Mark::error_bars});
        }
        if (const std::vector<double>& values = measure.values[index]; !values.empty()) {
            const MeanOfRuns estimate(values);
            line->points.push_back({place, estimate.mean, values.size() > 1 ? estimate.error : 0});
            std::ranges::sort(line->points, {}, &Point::x);
        }
    }
    return chart;
}

} // namespace

void add_grid_charts(Session& session, Page& page, Figures& figures, const std::vector<Cell>& cells,
                     const std::string& split) {
    const std::vector<CellValues> measures = values_of(cells, split);
    if (measures.empty()) {
        return;
    }
    bool has_heading = false;
    for (const auto& setting : cells.front().job().grid) {
        const GridAxis axis(setting.first, cells);
        if (axis.ticks.size() < 2) {
            continue;
        }
        if (!std::exchange(has_heading, true)) {
            page.heading("Along the grid");
            page.paragraph("Means over the runs, with bars of one standard error. Each is also in figures/.");
        }
        for (const CellValues& measure : measures) {
            const std::string estimator = measure.key.substr(measure.key.rfind('.') + 1);
            const Chart blank{measure.title, "", axis_label(session, Kind::estimator, estimator, measure.number)};
            figures.add(grid_chart(blank, axis, cells, measure), Against::grid, axis.path);
        }
    }
}

void add_curves(Session& session, Page& page, Figures& figures, const std::vector<Cell>& cells) {
    std::map<std::string, std::vector<std::vector<std::vector<Metric>>>> by_title_and_cell;
    std::map<std::string, std::string> estimators;
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
        for (const Outcome* outcome : cells[cell].finished) {
            for (auto& [title, curve] : curves_of_job(*outcome)) {
                estimators[title] = curve.front().estimator;
                by_title_and_cell[title].resize(cells.size());
                by_title_and_cell[title][cell].push_back(std::move(curve));
            }
        }
    }
    if (!estimators.empty()) {
        page.heading("Curves");
        page.paragraph("Means over the runs, in bands of one standard error. Each is also in figures/.");
    }
    for (const auto& [title, runs] : by_title_and_cell) {
        for (const bool by_seconds : {false, true}) {
            Chart chart{title, by_seconds ? "training (seconds)" : "training (updates)",
                        axis_label(session, Kind::estimator, estimators[title])};
            for (std::size_t cell = 0; cell < cells.size(); ++cell) {
                // A cell without this curve keeps its place, and so every other its colour.
                chart.series.push_back(mean_curve(runs[cell].empty() ? "" : cells[cell].name, runs[cell], by_seconds));
            }
            figures.add(chart, by_seconds ? Against::seconds : Against::updates);
        }
    }
}

} // namespace harmonium
