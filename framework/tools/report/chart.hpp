#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace harmonium {

struct Point {
    double x;
    double y;
    /// Half the height of a band around a line, or of an error bar.
    double spread = 0;
};

enum class Mark : std::uint8_t { line, dots, arrows, contours, intervals, discs, bars, error_bars };

struct Series {
    /// An unnamed series has no entry in the legend.
    std::string name;
    /// Arrows, contours and intervals take theirs in pairs, from and to.
    std::vector<Point> points;
    Mark mark = Mark::line;
    /// The numbers of its colour, and of its dashes and symbol; by default its place in the chart.
    int colour = -1;
    int stroke = -1;
};

/// Series take their colours, which colour-blind readers can tell apart, in order; and so their dashes and their
/// symbols, which tell them apart in grey print. The legend stands below the axes.
struct Chart {
    std::string title;
    std::string x_label;
    std::string y_label{};
    std::vector<Series> series{};
    /// Both axes have one scale, as in a map.
    bool equal_scales = false;
    /// Names in place of numbers on the y axis, for y = 0, 1, ... from the top down.
    std::vector<std::string> y_names{};
    /// A heat map around 0: for each of those names in turn, its values at x = 1, 2, ...
    std::vector<double> cells{};
    /// Places on the x axis with their words, in place of round numbers.
    std::vector<std::pair<double, std::string>> x_ticks{};
    /// It needs `x_ticks`.
    bool log_x = false;
    /// y grows downward, as a picture's rows do.
    bool y_down = false;
    /// The axes also reach these, which are not drawn. So several charts can have the same.
    std::vector<Point> reach{};

    /// A whole SVG document, which can also stand inside a page. Points that are not finite are left out.
    std::string svg() const;
    /// Whether a file that begins like this is such a document.
    static bool is_chart(std::string_view head);

    /// A line for each point or cell: its series, x, y, and any error. Names stand in place of their numbers.
    std::string csv() const;
    static bool is_csv(std::string_view head);
};

/// A document that Chart::is_chart knows, around some markup.
std::string svg_document(const std::string& title, double width, double height, const std::string& markup);

} // namespace harmonium
