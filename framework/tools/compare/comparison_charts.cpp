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
std::vector<Point> mean_curve(const std::vector<std::vector<Metric>>& runs, bool by_seconds) {
    std::vector<Point> points;
    const std::size_t length = runs.empty() ? 0 : std::ranges::min(runs, {}, &std::vector<Metric>::size).size();
    for (std::size_t index = 0; index < length; ++index) {
        std::vector<double> places;
        std::vector<double> values;
        for (const std::vector<Metric>& run : runs) {
            places.push_back(by_seconds ? run[index].moment.seconds : static_cast<double>(run[index].moment.update));
            values.push_back(run[index].value);
        }
        const MeanOfRuns estimate(values);
        points.push_back({mean_of(places), estimate.mean, runs.size() > 1 ? estimate.error : 0});
    }
    return points;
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

/// The lines of a figure. Each variant has one colour in all figures, and a line that has company in its colour has
/// other dashes. Too many for one chart are cut into several with the same axes.
class Multiples {
  public:
    Multiples(Chart blank, const std::vector<Cell>& cells) : blank_(std::move(blank)) {
        for (const Cell& cell : cells) {
            if (std::ranges::count(variants_, cell.job().variant) == 0) {
                variants_.push_back(cell.job().variant);
            }
        }
    }

    /// The line of that name, which is made at need. Those with the same `setting` stay together.
    Series& line(const std::string& name, const std::string& variant, const Settings& setting) {
        auto found = std::ranges::find_if(lines_, [&](const Line& line) { return line.series.name == name; });
        if (found == lines_.end()) {
            const auto place =
                variants_.size() > 1 ? std::ranges::find(variants_, variant) - variants_.begin() : std::ssize(lines_);
            found = lines_.insert(found, {{.name = name, .points = {}, .colour = static_cast<int>(place)}, setting});
        }
        return found->series;
    }

    void add_to(Figures& figures, Against against, const std::string& detail = "") const {
        const std::vector<std::vector<Series>> panels = cut();
        Chart chart = blank_;
        for (const Line& line : lines_) {
            std::ranges::copy(line.series.points, std::back_inserter(chart.reach));
        }
        for (std::size_t panel = 0; panel < panels.size(); ++panel) {
            chart.title = blank_.title + (panels.size() > 1 ? text(": part ", panel + 1, " of ", panels.size()) : "");
            chart.series = panels[panel];
            std::map<int, int> earlier;
            for (Series& series : chart.series) {
                // The step leads past the other variants' strokes, and never to the same of the four dashes.
                const int step = static_cast<int>(variants_.size() % 4 == 0 ? variants_.size() + 1 : variants_.size());
                series.stroke = series.colour + step * earlier[series.colour]++;
            }
            figures.add(chart, against, detail);
        }
    }

  private:
    static constexpr std::size_t most_lines = 6;

    struct Line {
        Series series;
        Settings setting;
    };

    std::vector<std::vector<Series>> cut() const {
        std::vector<Line> left = lines_;
        std::erase_if(left, [](const Line& line) { return line.series.points.empty(); });
        const bool by_setting = left.size() > most_lines && variants_.size() > 1;
        std::vector<std::vector<Series>> panels;
        while (!left.empty()) {
            const Settings setting = left.front().setting;
            const auto end = std::stable_partition(
                left.begin(), left.end(), [&](const Line& line) { return !by_setting || line.setting == setting; });
            const auto count = static_cast<std::size_t>(end - left.begin());
            const std::size_t first = panels.size();
            const std::size_t parts = (count + most_lines - 1) / most_lines;
            panels.resize(first + parts);
            for (std::size_t index = 0; index < count; ++index) {
                panels[first + index * parts / count].push_back(left[index].series);
            }
            left.erase(left.begin(), end);
        }
        return panels;
    }

    Chart blank_;
    std::vector<std::string> variants_;
    std::vector<Line> lines_;
};

/// A line joins the cells that differ only in this axis' value, and are in one space.
Multiples grid_chart(Chart chart, const GridAxis& axis, const std::vector<Cell>& cells, const CellValues& measure) {
    chart.x_label = axis.path + axis.scale;
    chart.x_ticks = axis.ticks;
    chart.log_x = !axis.scale.empty();
    Multiples lines(std::move(chart), cells);
    for (std::size_t index = 0; index < cells.size(); ++index) {
        Job others = cells[index].job();
        const double place = axis.tick_of(others.grid.extract(axis.path).mapped())->first;
        std::string name = others.cell();
        if (std::ranges::max(measure.spaces) > 0) {
            name += text(name.empty() ? "" : ", ", "space ", measure.spaces[index] + 1);
        }
        Series& line = lines.line(name, others.variant, others.grid);
        line.mark = Mark::error_bars;
        if (const std::vector<double>& values = measure.values[index]; !values.empty()) {
            const MeanOfRuns estimate(values);
            line.points.push_back({place, estimate.mean, values.size() > 1 ? estimate.error : 0});
            std::ranges::sort(line.points, {}, &Point::x);
        }
    }
    return lines;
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
            grid_chart(blank, axis, cells, measure).add_to(figures, Against::grid, axis.path);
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
            Multiples lines({title, by_seconds ? "training (seconds)" : "training (updates)",
                             axis_label(session, Kind::estimator, estimators[title])},
                            cells);
            for (std::size_t cell = 0; cell < cells.size(); ++cell) {
                const Job& job = cells[cell].job();
                lines.line(cells[cell].name, job.variant, job.grid).points = mean_curve(runs[cell], by_seconds);
            }
            lines.add_to(figures, by_seconds ? Against::seconds : Against::updates);
        }
    }
}

} // namespace harmonium
