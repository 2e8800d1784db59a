#include "tools/report/chart.hpp"

#include "tools/report/axis.hpp"
#include "tools/report/html.hpp"

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <cmath>
#include <fmt/format.h>
#include <map>
#include <numbers>
#include <span>

namespace harmonium {
namespace {

// Okabe and Ito's palette, less its yellow, which is faint on white. Neighbours differ in lightness too.
constexpr std::array colours{"#0072b2", "#e69f00", "#000000", "#56b4e9", "#d55e00", "#009e73", "#cc79a7"};
// Outlines around the pen's place: a ring, a cross, a square, a triangle, a plus, a diamond and a wedge.
constexpr std::array symbols{"m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
                             "m-3-3l6 6m0-6l-6 6",
                             "m-3-3h6v6h-6z",
                             "m0-4l3.5 6.5h-7z",
                             "m-4 0h8m-4-4v8",
                             "m0-4l4 4-4 4-4-4z",
                             "m0 4l3.5-6.5h-7z"};
constexpr auto small_cross = "m-2-2l4 4m0-4l-4 4";
constexpr std::array dashes{"none", "7 3", "2 3", "9 3 2 3"};

constexpr double chart_width = 530;
constexpr double usual_left = 68;
constexpr double plot_right = chart_width - 16;
constexpr double plot_top = 32;

bool is_finite(const Point& point) { return std::isfinite(point.x + point.y + point.spread); }

bool is_dotted(const Series& series) { return series.mark == Mark::dots || series.mark == Mark::discs; }

bool is_joined(const Series& series) { return series.mark == Mark::line || series.mark == Mark::error_bars; }

/// Bars are evenly spaced.
double bar_width(const Series& series) {
    return series.points.size() > 1 ? series.points[1].x - series.points[0].x : 1;
}

std::string label(double x, double y, const std::string& words, std::string_view attributes) {
    return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" {}>{}</text>)", x, y, attributes, escaped(words));
}

/// Of a line with more points than the page has pixels, keeps the ends and each stretch's lowest and highest.
void thin_out(std::vector<Point>& points) {
    constexpr std::size_t stretches = 250;
    if (points.size() <= 2 * stretches) {
        return;
    }
    std::vector<Point> kept{points.front()};
    const std::span inner = std::span(points).subspan(1, points.size() - 2);
    for (std::size_t stretch = 0; stretch < stretches; ++stretch) {
        const std::size_t first = inner.size() * stretch / stretches;
        const auto [lowest, highest] = std::ranges::minmax_element(
            inner.subspan(first, inner.size() * (stretch + 1) / stretches - first), {}, &Point::y);
        kept.insert(kept.end(), {*std::min(lowest, highest), *std::max(lowest, highest)});
    }
    kept.push_back(points.back());
    points = std::move(kept);
}

/// A name that fits beside the plot. It is cut between letters, and keeps its end, where numbered names differ.
std::string shortened(const std::string& name) {
    constexpr std::size_t most_letters = 24;
    constexpr std::size_t at_end = 8;
    const std::u32string letters = boost::locale::conv::utf_to_utf<char32_t>(name);
    return letters.size() <= most_letters
               ? name
               : boost::locale::conv::utf_to_utf<char>(letters.substr(0, most_letters - at_end - 1) + U"…" +
                                                       letters.substr(letters.size() - at_end));
}

double left_margin(const Chart& chart) {
    double margin = usual_left;
    for (const std::string& name : chart.y_names) {
        const auto bytes = static_cast<double>(shortened(name).size());
        margin = std::max(margin, std::min(7.5 * bytes + (chart.y_label.empty() ? 12 : 30), chart_width / 2));
    }
    return margin;
}

double plot_bottom(const Chart& chart) {
    if (!chart.y_names.empty()) {
        const auto lines = static_cast<double>(chart.y_names.size());
        return plot_top + std::max(16 * lines, std::min(32 * lines, 238.0));
    }
    return chart.equal_scales ? plot_top + plot_right - usual_left : 270;
}

/// From dark blue at -1 over grey to light yellow at 1, so that the lightness alone tells the value.
std::string diverging_colour(double value) {
    constexpr std::array blue{0, 32, 110};
    constexpr std::array yellow{255, 240, 130};
    constexpr double grey = 150;
    std::string colour = "#";
    for (const int end : value < 0 ? blue : yellow) {
        colour += fmt::format("{:02x}", std::lround(std::lerp(grey, end, std::abs(value))));
    }
    return colour;
}

class Plot {
  public:
    explicit Plot(const Chart& chart) : chart_(chart), left_(left_margin(chart)), bottom_(plot_bottom(chart)) {
        x_.logarithmic = chart.log_x;
        include(chart.reach);
        for (const Series& series : chart.series) {
            include(series.points);
            if (series.mark == Mark::bars && !series.points.empty()) {
                x_.include(series.points.front().x - bar_width(series) / 2);
                x_.include(series.points.back().x + bar_width(series) / 2);
                y_.include(0);
            }
        }
        for (const auto& [place, words] : chart.x_ticks) {
            x_.include(place);
        }
        x_.from = left_;
        x_.to = plot_right;
        y_.from = chart.y_down ? plot_top : bottom_;
        y_.to = chart.y_down ? bottom_ : plot_top;
        x_.pad(chart.x_ticks.empty() ? 0.02 : 0.08);
        y_.pad(0.04);
        if (!chart.y_names.empty()) {
            y_ = {
                .low = -0.5, .high = static_cast<double>(chart.y_names.size()) - 0.5, .from = plot_top, .to = bottom_};
        }
        if (!chart.cells.empty()) {
            x_ = {.low = 0.5, .high = cells_across() + 0.5, .from = left_, .to = plot_right};
        }
        if (chart.equal_scales) {
            const double scale = std::max(x_.units_per_pixel(), y_.units_per_pixel());
            x_.stretch_to(scale);
            y_.stretch_to(scale);
        }
    }

    std::string svg() {
        draw_axes();
        double x = left_;
        double y = bottom_ + 58;
        if (!chart_.cells.empty()) {
            draw_cells(y);
            x = chart_width;
        }
        for (std::size_t index = 0; index < chart_.series.size(); ++index) {
            const Series& series = chart_.series[index];
            const Style style = style_of(index);
            draw(series, style);
            if (series.name.empty()) {
                continue;
            }
            const double needed = 48 + 7.5 * static_cast<double>(series.name.size());
            if (x > left_ && x + needed > chart_width) {
                x = left_;
                y += 18;
            }
            draw_key(series, style, x, y - 4);
            out_ += label(x + 29, y, series.name, "");
            x += needed;
        }
        return svg_document(chart_.title, chart_width, x > left_ ? y + 10 : bottom_ + 44, out_);
    }

  private:
    struct Style {
        const char* colour;
        /// The attributes of its lines.
        std::string stroke;
        /// Null where nothing needs telling apart.
        const char* symbol;
    };

    void include(const std::vector<Point>& points) {
        for (const Point& point : points) {
            if (is_finite(point)) {
                x_.include(point.x);
                y_.include(point.y - point.spread);
                y_.include(point.y + point.spread);
            }
        }
    }

    Style style_of(std::size_t index) const {
        const Series& series = chart_.series[index];
        const auto is_alike = [&](const Series& other) { return other.mark == series.mark; };
        const bool has_look = series.stroke >= 0;
        const std::size_t stroke = has_look ? series.stroke : index;
        const char* colour = colours[(series.colour >= 0 ? series.colour : index) % colours.size()];
        const char* symbol = nullptr;
        if (is_dotted(series)) {
            const bool is_first = std::ranges::none_of(std::span(chart_.series).first(index), is_dotted);
            symbol = is_first ? nullptr : small_cross;
        } else if (series.mark == Mark::error_bars || has_look ||
                   ((series.mark == Mark::line || series.mark == Mark::intervals) &&
                    std::ranges::count_if(chart_.series, is_alike) > 1)) {
            // Each time the colours begin anew, they meet other symbols.
            symbol = symbols[(stroke + stroke / colours.size()) % symbols.size()];
        }
        return {colour,
                fmt::format(R"(fill="none" stroke="{}" stroke-dasharray="{}")", colour,
                            is_joined(series) ? dashes[stroke % dashes.size()] : "none"),
                symbol};
    }

    void draw_key(const Series& series, const Style& style, double x, double y) {
        if (!is_dotted(series) && (series.points.size() != 1 || style.symbol != nullptr)) {
            out_ += fmt::format(R"(<path d="M{:.0f} {:.0f}h24" {} stroke-width="{}"/>)", x, y, style.stroke,
                                series.mark == Mark::contours ? 1 : 2);
        } else if (style.symbol == nullptr) {
            out_ += fmt::format(R"(<circle cx="{:.0f}" cy="{:.0f}" r="4" fill="{}"/>)", x + 12, y, style.colour);
        }
        if (style.symbol != nullptr) {
            draw_outlines(fmt::format("M{:.0f} {:.0f}{}", x + 12, y, style.symbol), style);
        }
    }

    void draw_outlines(const std::string& path, const Style& style) {
        out_ += fmt::format(R"(<path d="{}" fill="#fff" stroke="{}" stroke-width="{}"/>)", path, style.colour,
                            style.symbol == small_cross ? 1 : 1.5);
    }

    /// The chart's own ticks lose their words where those would run into the last ones.
    std::vector<std::pair<double, std::string>> x_ticks() const {
        std::vector<std::pair<double, std::string>> ticks;
        double taken = 0;
        for (const auto& [place, name] : chart_.x_ticks) {
            const std::string words = shortened(name);
            const double reach = 3.75 * static_cast<double>(words.size());
            const bool fits = x_.pixel(place) - reach >= taken;
            ticks.emplace_back(x_.pixel(place), fits ? words : "");
            taken = fits ? x_.pixel(place) + reach : taken;
        }
        return ticks.empty() ? x_.ticks() : ticks;
    }

    int cells_across() const { return static_cast<int>(chart_.cells.size() / chart_.y_names.size()); }

    std::vector<std::pair<double, std::string>> name_ticks() const {
        std::vector<std::pair<double, std::string>> ticks;
        ticks.reserve(chart_.y_names.size());
        for (const std::string& name : chart_.y_names) {
            ticks.emplace_back(y_.pixel(static_cast<double>(ticks.size())), shortened(name));
        }
        return ticks;
    }

    /// Cells of one shade make one path. The key to the shades stands at the height `key_y`.
    void draw_cells(double key_y) {
        constexpr int shades = 10;
        constexpr double key_step = 8;
        constexpr double key_left = (chart_width - key_step * (2 * shades + 1)) / 2;
        double largest = 0;
        for (const double value : chart_.cells) {
            largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
        }
        std::map<long, std::string> paths;
        const auto add = [&](long shade, double x, double y, double width, double height) {
            paths[shade] +=
                fmt::format("M{:.1f} {:.1f}h{:.1f}v{:.1f}h-{:.1f}z", x, y, width + 0.1, height, width + 0.1);
        };
        for (int cell = 0; cell < std::ssize(chart_.cells); ++cell) {
            const double share = chart_.cells[cell] / largest;
            const int line = cell / cells_across();
            add(std::isfinite(share) ? std::lround(shades * share) : 0, x_.pixel(cell % cells_across() + 0.5),
                y_.pixel(line - 0.5), 1 / x_.units_per_pixel(), 1 / y_.units_per_pixel() - 1);
        }
        for (int shade = -shades; shade <= shades; ++shade) {
            add(shade, key_left + key_step * (shade + shades), key_y - 10, key_step, 12);
        }
        for (const auto& [shade, path] : paths) {
            out_ += fmt::format(R"(<path d="{}" fill="{}" shape-rendering="crispEdges"/>)", path,
                                diverging_colour(static_cast<double>(shade) / shades));
        }
        out_ += label(key_left - 6, key_y, fmt::format("{:.3g}", -largest), R"(text-anchor="end")") +
                label(chart_width - key_left + 6, key_y, fmt::format("{:.3g}", largest), "");
    }

    void draw_axes() {
        out_ += label(left_, 18, chart_.title, R"(font-size="14" font-weight="600")");
        for (const auto& [pixel, words] : chart_.y_names.empty() ? y_.ticks() : name_ticks()) {
            out_ += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#e6e9ee"/>)", left_, pixel, plot_right);
            out_ += label(left_ - 6, pixel + 4, words, R"(text-anchor="end")");
        }
        for (const auto& [pixel, words] : x_ticks()) {
            out_ += fmt::format(R"(<path d="M{:.1f} {}v5" stroke="#9aa3b0"/>)", pixel, bottom_);
            out_ += label(pixel, bottom_ + 18, words, R"(text-anchor="middle")");
        }
        out_ += fmt::format(R"(<path d="M{} {}V{}H{}" fill="none" stroke="#9aa3b0"/>)", left_, plot_top, bottom_,
                            plot_right);
        out_ += label((left_ + plot_right) / 2, bottom_ + 36, chart_.x_label, R"(text-anchor="middle")");
        out_ +=
            label(-(plot_top + bottom_) / 2, 13, chart_.y_label, "text-anchor=\"middle\" transform=\"rotate(-90)\"");
    }

    /// Shorter, for clouds of thousands of points.
    std::string at_whole_pixel(const Point& point) const {
        return fmt::format("{:.0f} {:.0f}", x_.pixel(point.x), y_.pixel(point.y));
    }

    std::string at(const Point& point, double side = 0) const {
        return fmt::format("{:.1f} {:.1f}", x_.pixel(point.x), y_.pixel(point.y + side * point.spread));
    }

    std::string arrow_head(const Point& from, const Point& to) const {
        const double angle = std::atan2(y_.pixel(from.y) - y_.pixel(to.y), x_.pixel(from.x) - x_.pixel(to.x));
        constexpr double opening = std::numbers::pi / 7;
        return fmt::format("l{:.1f} {:.1f}M{}l{:.1f} {:.1f}", 9 * std::cos(angle - opening),
                           9 * std::sin(angle - opening), at(to), 9 * std::cos(angle + opening),
                           9 * std::sin(angle + opening));
    }

    void draw(const Series& series, const Style& style) {
        std::vector<Point> points;
        std::ranges::copy_if(series.points, std::back_inserter(points), is_finite);
        if (series.mark == Mark::bars) {
            draw_bars(points, bar_width(series), style);
            return;
        }
        if (series.mark == Mark::line) {
            thin_out(points);
        }
        if (std::ranges::any_of(points, [](const Point& point) { return point.spread > 0; })) {
            series.mark == Mark::error_bars ? draw_error_bars(points, style) : draw_band(points, style);
        }
        if (style.symbol == nullptr || (!is_dotted(series) && points.size() > 1)) {
            draw_path(series, points, style);
        }
        if (style.symbol == small_cross && series.mark == Mark::dots) {
            draw_crosses(points, style);
        } else if (style.symbol != nullptr) {
            draw_symbols(series, points, style);
        }
    }

    /// A cloud of thousands spells its cross once.
    void draw_crosses(const std::vector<Point>& points, const Style& style) {
        std::string path;
        for (const Point& point : points) {
            path += (path.empty() ? "M" : " ") + at_whole_pixel(point);
        }
        out_ +=
            fmt::format(R"svg(<marker id="cross{0}" overflow="visible"><path d="M0 0{1}" stroke="#{0}"/></marker>)svg"
                        R"svg(<path d="{2}" fill="none" style="marker:url(#cross{0})"/>)svg",
                        style.colour + 1, small_cross, path);
    }

    void draw_path(const Series& series, const std::vector<Point>& points, const Style& style) {
        std::string path;
        for (std::size_t index = 0; index < points.size(); ++index) {
            const bool begins = is_dotted(series) || (is_joined(series) ? index == 0 : index % 2 == 0);
            path +=
                (begins ? "M" : "L") + (series.mark == Mark::dots ? at_whole_pixel(points[index]) : at(points[index]));
            if (is_dotted(series) || points.size() == 1) {
                path += "h0";
            } else if (series.mark == Mark::arrows && !begins) {
                path += arrow_head(points[index - 1], points[index]);
            }
        }
        const char* pen = R"(stroke-width="2")";
        if (points.size() == 1 || series.mark == Mark::discs) {
            pen = R"(stroke-width="7" stroke-linecap="round" opacity=".8")";
        } else if (series.mark == Mark::dots) {
            pen = R"(stroke-width="3.5" stroke-linecap="round" opacity=".5")";
        } else if (series.mark == Mark::contours) {
            pen = R"(stroke-width="1" stroke-linecap="round")";
        }
        out_ += fmt::format(R"(<path d="{}" {} {}/>)", path, style.stroke, pen);
    }

    /// A long line has a few, and an interval one in its middle.
    void draw_symbols(const Series& series, const std::vector<Point>& points, const Style& style) {
        constexpr std::size_t most_on_line = 10;
        const bool is_interval = series.mark == Mark::intervals;
        const std::size_t every = series.mark == Mark::line ? (points.size() + most_on_line - 1) / most_on_line
                                  : is_interval             ? 2
                                                            : 1;
        std::string path;
        for (std::size_t index = every - 1; index < points.size(); index += every) {
            const Point point{is_interval ? (points[index - 1].x + points[index].x) / 2 : points[index].x,
                              points[index].y};
            path += "M" + at(point) + style.symbol;
        }
        draw_outlines(path, style);
    }

    void draw_band(const std::vector<Point>& points, const Style& style) {
        std::string band;
        for (std::size_t index = 0; index < 2 * points.size(); ++index) {
            const bool is_upper = index < points.size();
            band += (index == 0 ? "M" : "L") +
                    at(points[is_upper ? index : 2 * points.size() - 1 - index], is_upper ? 1 : -1);
        }
        out_ += fmt::format(R"(<path d="{}Z" fill="{}" opacity=".18"/>)", band, style.colour);
    }

    void draw_error_bars(const std::vector<Point>& points, const Style& style) {
        std::string path;
        for (const Point& point : points) {
            path += fmt::format("M{0}m-4 0h8M{0}L{1}m-4 0h8", at(point, 1), at(point, -1));
        }
        out_ += fmt::format(R"(<path d="{}" fill="none" stroke="{}"/>)", path, style.colour);
    }

    void draw_bars(const std::vector<Point>& points, double width, const Style& style) {
        std::string path;
        for (const Point& point : points) {
            path += fmt::format("M{}V{:.1f}h{:.1f}V{:.1f}z", at({point.x - 0.45 * width, 0}), y_.pixel(point.y),
                                0.9 * width / x_.units_per_pixel(), y_.pixel(0));
        }
        out_ += fmt::format(R"(<path d="{}" fill="{}"/>)", path, style.colour);
    }

    const Chart& chart_;
    double left_;
    double bottom_;
    Axis x_;
    Axis y_;
    std::string out_;
};

} // namespace

std::string svg_document(const std::string& title, double width, double height, const std::string& markup) {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(font-family="system-ui, sans-serif" font-size="12.5" fill="#1c2430"><title>{2}</title>)"
        R"(<rect width="100%" height="100%" fill="#fff"/>{3}</svg>)"
        "\n",
        width, height, escaped(title), markup);
}

std::string Chart::svg() const { return Plot(*this).svg(); }

bool Chart::is_chart(std::string_view head) {
    return head.starts_with(R"(<svg xmlns="http://www.w3.org/2000/svg" role="img" width=")") &&
           head.find(R"(fill="#1c2430"><title>)") != std::string_view::npos;
}

} // namespace harmonium
