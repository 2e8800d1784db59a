#include "fit.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/abilities/filter_measure.hpp>
#include <harmonium/abilities/quantities.hpp>
#include <numbers>

using namespace harmonium;
using gabor::Gabor;

namespace {

using Fits = std::vector<Gabor>;

double degrees(double angle) { return angle * 180 / std::numbers::pi; }
double orientation_of(const Gabor& fit) { return degrees(fit.orientation); }
double phase_of(const Gabor& fit) { return degrees(fit.phase); }
/// The envelope in wavelengths (Ringach 2002).
double shape_across(const Gabor& fit) { return fit.sigma_across * fit.frequency; }
double shape_along(const Gabor& fit) { return fit.sigma_along * fit.frequency; }
double row_of(const Gabor& fit) { return fit.row + 1; }
double column_of(const Gabor& fit) { return fit.column + 1; }

template <class Property> std::vector<double> each(const Fits& fits, Property property) {
    std::vector<double> values(fits.size());
    std::ranges::transform(fits, values.begin(), std::identity(), property);
    return values;
}

/// Between the two nearest values; 0 if there are none.
double quantile(std::vector<double> values, double share) {
    if (values.empty()) {
        return 0;
    }
    std::ranges::sort(values);
    const double place = share * static_cast<double>(values.size() - 1);
    const auto below = static_cast<std::size_t>(place);
    return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], place - static_cast<double>(below));
}

/// Of values from 0 to `end`.
FilterChart histogram(FilterChart chart, const std::vector<double>& values, double end, int bins) {
    chart.bars = true;
    chart.y.resize(bins);
    for (int bin = 0; bin < bins; ++bin) {
        chart.x.push_back((bin + 0.5) * end / bins);
    }
    for (const double value : values) {
        ++chart.y[std::clamp(static_cast<int>(value / end * bins), 0, bins - 1)];
    }
    return chart;
}

std::vector<FilterChart> charts_of(const Fits& all, const Fits& good, double cut) {
    std::vector charts{histogram({"Gabor fits", "R² (share of a filter's variance)", "filters (count)",
                                  text("How well a Gabor function fits each of the ", all.size(), " filters.")},
                                 each(all, &Gabor::r_squared), 1, 20)};
    if (good.empty()) {
        return charts;
    }
    const std::string which = text(" the ", good.size(), " fits with an R² of at least ", cut, ".");
    charts.push_back({"Shapes", "σ across the stripes (wavelengths)", "σ along the stripes (wavelengths)",
                      "The envelopes of" + which + " Dots and blobs lie near 0, and edges and bars higher up.",
                      each(good, shape_across), each(good, shape_along)});
    const char* angle = "orientation (degrees; 0 is horizontal)";
    const std::vector<double> angles{0, 45, 90, 135, 180};
    charts.push_back({"Orientations and frequencies", angle, "frequency (cycles per pixel)", "The waves of" + which,
                      each(good, orientation_of), each(good, &Gabor::frequency)});
    charts.back().x_ticks = angles;
    charts.push_back(histogram({"Orientations", angle, "filters (count)", "The orientations of" + which},
                               each(good, orientation_of), 180, 12));
    charts.back().x_ticks = angles;
    charts.push_back({"Centres", "column (pixels)", "row from the top (pixels)", "The centres of" + which,
                      each(good, column_of), each(good, row_of)});
    charts.back().equal_scales = true;
    charts.back().y_down = true;
    return charts;
}

} // namespace

class GaborMeasure final : public Estimator, public FilterMeasure, public Quantities {
  public:
    static constexpr auto name = "gabor";
    static constexpr auto summary =
        "The median R² of Gabor functions fitted to the filters, with their frequencies, orientations and shapes";
    static constexpr std::array options{
        Option::real("cut", 0.7, "a fit counts as good from this R² on").at_least(0).at_most(1),
        Option::real("min_length", 0.3, "a good fit counts as an edge from this σ along its stripes on, in wavelengths")
            .at_least(0),
    };

    explicit GaborMeasure(const Context& context)
        : host_(context.host), cut_(context.options.real("cut")), min_length_(context.options.real("min_length")) {}

    Better better() const override { return Better::higher; }
    std::string quantity(std::string_view figure) const override {
        return figure == "value" ? "median R² of the Gabor fits" : "";
    }

    FilterFindings measure_filters(const Rows& filters, ImageShape shape) override {
        FilterFindings findings{{}, Rows(filters.width())};
        std::vector<float> filter(filters.width());
        std::vector<float> drawn(filters.width());
        Fits all;
        for (int index = 0; index < filters.count(); ++index) {
            filters.read(index, view_of(filter));
            all.push_back(
                gabor::fit(view_of(filter, shape.height, shape.width), view_of(drawn, shape.height, shape.width)));
            findings.fits.append(view_of(drawn));
            host_.progress(name, index + 1, filters.count());
        }
        Fits good = all;
        std::erase_if(good, [this](const Gabor& fit) { return fit.r_squared < cut_; });
        findings.result = result_of(all, good);
        if (filters.width() < 50) {
            findings.result.warnings.push_back(text("a Gabor function has 9 parameters, which fit much of any ",
                                                    filters.width(), " pixels; use pictures of at least 8 x 8"));
        }
        findings.charts = charts_of(all, good, cut_);
        return findings;
    }

  private:
    Result result_of(const Fits& all, const Fits& good) const {
        const double count = std::max(static_cast<double>(all.size()), 1.0);
        const auto edges =
            std::ranges::count_if(good, [this](const Gabor& fit) { return shape_along(fit) >= min_length_; });
        const std::vector<double> scores = each(all, &Gabor::r_squared);
        Result result{.numbers = {{"value", quantile(scores, 0.5)},
                                  {"lower_quartile", quantile(scores, 0.25)},
                                  {"upper_quartile", quantile(scores, 0.75)},
                                  {"good_share", static_cast<double>(good.size()) / count},
                                  {"edge_share", static_cast<double>(edges) / count}},
                      .series = {{"r_squared", scores},
                                 {"frequency", each(all, &Gabor::frequency)},
                                 {"orientation", each(all, orientation_of)},
                                 {"shape_across", each(all, shape_across)},
                                 {"shape_along", each(all, shape_along)},
                                 {"sigma_across", each(all, &Gabor::sigma_across)},
                                 {"sigma_along", each(all, &Gabor::sigma_along)},
                                 {"row", each(all, row_of)},
                                 {"column", each(all, column_of)},
                                 {"amplitude", each(all, &Gabor::amplitude)},
                                 {"phase", each(all, phase_of)},
                                 {"offset", each(all, &Gabor::offset)}}};
        if (!good.empty()) {
            result.numbers["median_frequency"] = quantile(each(good, &Gabor::frequency), 0.5);
            result.numbers["median_shape_across"] = quantile(each(good, shape_across), 0.5);
            result.numbers["median_shape_along"] = quantile(each(good, shape_along), 0.5);
        }
        return result;
    }

    Host& host_;
    double cut_;
    double min_length_;
};

HARMONIUM_PLUGIN(GaborMeasure)
