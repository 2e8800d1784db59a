#pragma once

#include <harmonium/estimator.hpp>
#include <harmonium/source.hpp>

namespace harmonium {

/// A chart for the report: a dot at each (x, y), or a bar there.
struct FilterChart {
    std::string title;
    std::string x_label;
    std::string y_label;
    std::string caption;
    std::vector<double> x{};
    std::vector<double> y{};
    bool bars = false;
    /// Both axes have one scale.
    bool equal_scales = false;
    /// y grows downward, as a picture's rows do.
    bool y_down = false;
    /// Places to mark on the x axis, in place of round numbers.
    std::vector<double> x_ticks{};
};

struct FilterFindings {
    /// Each of its series has an entry for each filter.
    Result result;
    /// A picture for each filter, which the report sets beside it; or none.
    Rows fits{};
    std::vector<FilterChart> charts{};
};

/// A Measure of a model's filters as pictures, for any model that has filters. The host takes them from the model's
/// first Gallery of directions, and back through the preprocessors until their columns are pixels.
class FilterMeasure : public Measure {
  public:
    /// `filters` has a picture in each row, line by line.
    virtual FilterFindings measure_filters(const Rows& filters, ImageShape shape) = 0;

    Result measure(const Rbm& /*rbm*/, BatchLoader& /*rows*/, Random& /*random*/) final {
        throw InputError("this estimator measures filters as pictures; call measure_filters with them and their shape");
    }
};

} // namespace harmonium
