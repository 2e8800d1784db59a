#pragma once

#include "engine/model/stack.hpp"
#include "tools/report/chart.hpp"

namespace harmonium {

/// Charts with a named line for each of the input's columns. Of a wide table they show those that stand out most.
class ColumnCharts {
  public:
    /// `rows` are data or samples, as Pipeline::to_input_columns gives them; so are all other rows here.
    ColumnCharts(const Stack& model, const Rows& rows);

    const Moments& moments() const { return moments_; }
    /// Whether columns are measured from their means in their standard deviations, as real-valued ones of a table are.
    bool standardizes() const { return standardizes_; }
    double unit(int column) const;
    /// What columns are measured in if they are not standardised here: a table's coding may have done so already.
    const char* unit_name() const { return is_coded_ ? "model's unit" : "data's unit"; }
    Rows standardized(const Rows& rows) const;

    /// The mean and standard deviation of each column, in the rows and in the samples.
    Chart spreads(const Moments& samples) const;
    /// Heat maps of directions, each on its own scale, or of points. `x_label` says what one of them is.
    Chart directions(const Rows& vectors, const std::string& x_label) const;
    Chart points(const Rows& vectors, const std::string& x_label) const;

  private:
    double origin(int column) const { return standardizes_ ? moments_.mean[column] : 0; }
    /// Names the lines of a chart after the columns with the largest scores, and gives those in their own order.
    std::vector<int> choose(Chart& chart, const std::vector<double>& scores, const char* reason) const;
    Chart heat_map(Chart chart, const std::vector<std::vector<double>>& vectors) const;

    std::vector<std::string> names_;
    Moments moments_;
    bool is_coded_;
    bool standardizes_;
};

} // namespace harmonium
