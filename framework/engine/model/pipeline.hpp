#pragma once

#include "host/session.hpp"

#include <harmonium/abilities/column_coding.hpp>
#include <optional>

namespace harmonium {

/// How far the invertible steps at a pipeline's end carry a log-density back.
struct InputSpace {
    /// To add to a mean log-density in the model's space.
    double log_determinant = 0;
    /// Such as "the input" or "the output of remove_row_mean".
    std::string name;
    /// The same for each row, if that was asked for.
    std::vector<double> of_rows{};
};

class Redraw;

/// How rows go through a pipeline.
struct Passage {
    /// A step that can gives the mean of its draws.
    bool by_means = false;
    /// Whether InputSpace::of_rows is wanted.
    bool each_row = false;
    std::span<const float> weights{};
    /// Where to keep what it takes to draw the rows again, if a step asks for that; or null.
    std::optional<Redraw>* redraw = nullptr;
};

/// With no weights, all values count alike.
double weighted_mean(std::span<const double> values, std::span<const float> weights);

/// A model's preprocessors, in order. The last may be a `coding`, and the others then take only the real columns.
class Pipeline {
  public:
    struct Step {
        Choice choice;
        std::shared_ptr<Preprocessor> plugin;
        int input_width = 0;
        int output_width = 0;
    };

    Pipeline() = default;
    Pipeline(Session& session, const std::vector<Choice>& choices, int input_width);

    const std::vector<Step>& steps() const { return steps_; }
    int input_width() const { return input_width_; }
    int output_width() const {
        return coding ? coding->output_width(input_width_) : steps_.empty() ? input_width_ : steps_.back().output_width;
    }

    /// Maps rows in place. The first call on a pipeline that has not been restored fits it on these rows.
    /// `origin` names them in messages.
    std::optional<InputSpace> apply(Rows& rows, const std::string& origin, Random random, Passage how = {});
    /// The same under a coding. It gives what to add to each row's log-density for the table's own units.
    std::vector<double> encode_table(Rows& rows, const std::string& origin, Random random,
                                     std::span<const float> weights);
    /// A table's rows through the coding alone.
    Rows coded(const Rows& rows) const;
    /// Maps points of the model's space back to the input's. Under a coding each gets a value that its column can
    /// hold, drawn within its bin if it has one.
    Rows invert(Rows rows, Random& random) const;
    /// The same for a value of one of the model's columns, if no step mixes them. A bin becomes its mean, and nothing
    /// is rounded.
    double invert(int place, double value) const;
    /// The same, but only as far as it takes for each column to be one of the input's again; under a coding, to one
    /// value for each unit.
    Rows to_input_columns(Rows rows) const;
    /// A direction goes back so far as the difference between its image and the origin's. There is no coding.
    Rows directions_to_input_columns(Rows directions) const;

    /// Such as "remove_row_mean, zca (rank 195 of 196)".
    std::string description() const;

    void state(State& state);

    std::shared_ptr<ColumnCoding> coding;

  private:
    void require_width(const Rows& rows, const std::string& origin) const;
    std::optional<InputSpace> apply_steps(Rows& rows, const std::string& origin, Random random, Passage how);
    Rows invert_from(std::size_t first, Rows rows) const;

    std::vector<Step> steps_;
    int input_width_ = 0;
    bool fitted_ = false;
};

/// Rows as they reach a step that draws them anew for every epoch, with that step and all after it.
class Redraw {
  public:
    Redraw(Rows rows, std::span<const Pipeline::Step> steps)
        : rows_(std::move(rows)), steps_(steps.begin(), steps.end()) {}

    Rows draw(Random random) const;

  private:
    Rows rows_;
    std::vector<Pipeline::Step> steps_;
};

} // namespace harmonium
