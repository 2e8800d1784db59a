#include "tools/report/density_map.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/estimator.hpp>
#include <harmonium/toolkit/deep.hpp>
#include <numeric>

namespace harmonium {
namespace {

constexpr int grid_side = 81;
constexpr int most_points = 2000;
constexpr int contour_count = 9;

std::vector<double> log_densities(const Stack& model, const std::vector<Point>& grid) {
    std::vector<float> values;
    for (const Point& point : grid) {
        values.insert(values.end(), {static_cast<float>(point.x), static_cast<float>(point.y)});
    }
    const ConstMatrix table = view_of(values, static_cast<int>(grid.size()), 2);
    std::vector<double> densities(grid.size());
    const Model& first = *model.stages.front().model;
    const Rbm* machine = machine_of(first);
    if (machine == nullptr) {
        dynamic_cast<const Density&>(first).log_density(table, densities);
        return densities;
    }
    Split split{"a grid", Rows(2)};
    split.rows.append(table);
    BatchLoader loader(machine->backend(), split);
    return mean_field_bounds(*machine, loader, settled_mean_field_steps);
}

/// Where a level crosses the edges of a triangle: at none of them, or at two.
void cross(const std::vector<Point>& grid, const std::vector<double>& heights, std::array<int, 3> corners, double level,
           Series& out) {
    for (int edge = 0; edge < 3; ++edge) {
        const int a = corners[edge];
        const int b = corners[(edge + 1) % 3];
        if ((heights[a] < level) != (heights[b] < level)) {
            const double share = (level - heights[a]) / (heights[b] - heights[a]);
            out.points.push_back({std::lerp(grid[a].x, grid[b].x, share), std::lerp(grid[a].y, grid[b].y, share)});
        }
    }
}

Series contours(const Stack& model, Point low, Point high) {
    std::vector<Point> grid;
    for (int row = 0; row < grid_side; ++row) {
        for (int col = 0; col < grid_side; ++col) {
            grid.push_back(
                {std::lerp(low.x, high.x, col / (grid_side - 1.0)), std::lerp(low.y, high.y, row / (grid_side - 1.0))});
        }
    }
    const std::vector<double> heights = log_densities(model, grid);
    const double peak = std::ranges::max(heights);
    Series lines{"log-density", {}, Mark::contours};
    for (int corner = 0; corner < grid_side * (grid_side - 1); ++corner) {
        for (int below = 0; corner % grid_side + 1 < grid_side && below < contour_count; ++below) {
            cross(grid, heights, {corner, corner + 1, corner + grid_side}, peak - 0.5 - below, lines);
            cross(grid, heights, {corner + 1, corner + grid_side, corner + grid_side + 1}, peak - 0.5 - below, lines);
        }
    }
    return lines;
}

} // namespace

Chart density_map(const Stack& model, const Rows* rows) {
    Series points{rows != nullptr ? "rows" : "", {}, Mark::dots};
    Point low{-4, -4};
    Point high{4, 4};
    if (rows != nullptr) {
        const Rows shown = rows->select(evenly_spaced(most_points, rows->count()));
        const Moments moments(shown);
        // Both axes have one scale, so a square lets the contours fill the chart.
        const double reach =
            std::max(moments.maximum[0] - moments.minimum[0], moments.maximum[1] - moments.minimum[1]) / 2;
        const Point middle{std::midpoint(moments.minimum[0], moments.maximum[0]),
                           std::midpoint(moments.minimum[1], moments.maximum[1])};
        low = {middle.x - reach, middle.y - reach};
        high = {middle.x + reach, middle.y + reach};
        shown.for_each_block([&](int /*first*/, ConstMatrix block) {
            for (int row = 0; row < block.rows; ++row) {
                points.points.push_back({block(row, 0), block(row, 1)});
            }
        });
    }
    Chart chart{
        "Density", "column 1 (model's unit)", "column 2 (model's unit)", {points, contours(model, low, high)}, true};
    if (model.stages.front().rbm() != nullptr) {
        const Rbm& rbm = *model.stages.front().rbm();
        const std::vector<float> biases = rbm.parameters.visible.to_host();
        const std::vector<float> weights = as_dense(rbm)->parameters.weights.to_host();
        const Point anchor{biases[0], biases[1]};
        Series arrows{"weights", {}, Mark::arrows};
        for (int unit = 0; unit < rbm.hidden().size(); ++unit) {
            arrows.points.insert(arrows.points.end(),
                                 {anchor, {anchor.x + weights[unit], anchor.y + weights[rbm.hidden().size() + unit]}});
        }
        chart.series.push_back(arrows);
        chart.series.push_back({"visible bias", {anchor}});
    }
    return chart;
}

} // namespace harmonium
