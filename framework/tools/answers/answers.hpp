#pragma once

#include "engine/run/application.hpp"

#include <harmonium/toolkit/detail/couplings.hpp>

/// Questions about rows, put to a model that is no stack. Answers are in the file's own words and units, and come as
/// lines of cells under a header.
namespace harmonium {

using LineSink = std::function<void(const std::vector<std::string>& cells)>;

/// A model and the rows that it is asked about.
struct Inquiry {
    Session& session;
    const Stack& model;
    Application& rows;
    std::uint64_t seed = 1;
    mutable std::optional<GapEffort> kept_effort{};

    const Stage& stage() const { return model.stages.front(); }
    /// More than a measure spends, whose errors average out over the rows.
    const GapEffort& gap_effort() const;
    /// All rows, with that effort.
    BatchLoader& loader() const;
    /// Warns if the sum over some rows' gaps has not settled, or if the model gives only bounds.
    void warn_of_approximations() const;
    /// Adds log p(y | x) for each of these rows that has a class.
    void add_given_labels(std::vector<double>& log_weights, BatchLoader& asked, std::span<const int> classes) const;

    /// The input's column for one of the model's.
    int column_at(int place) const;
    /// What one of the model's columns stands for, if it has bins, or if it is a group of bits; otherwise null.
    const CodedColumn* bins_at(int place) const;
    const CodedColumn* bits_at(int place) const;
    /// A row as it was read, if the model is one of a table with a type for each column; otherwise empty.
    std::vector<float> table_row(int position) const;
    /// A value of one of the model's columns, as the input would have it. It is no difference.
    std::string spelled(int place, double value) const;
    /// Warns if the name of one of the first so many sequences gives a range that its letters do not fill.
    void warn_of_numbering(int sequences) const;
    /// Throws unless each column of the model's space is one of the input's, as it was read. `what` needs that.
    void require_own_columns(std::string_view what) const;
    void require_no_covariates(std::string_view what) const;
};

/// Throws for a stack, whose rows have no probability as a whole, and for a model that has not learned theirs.
void require_single(const Stack& model, std::string_view command);

/// log Z, and log p of each row.
struct Scores {
    double log_z;
    std::vector<double> log_probabilities;
};

/// Unless log Z is known from earlier scores, `estimator` gives it. Without one, the model's own serves.
Scores score_rows(const Inquiry& inquiry, const std::optional<Choice>& estimator, std::optional<double> log_z = {});

enum class Completion : std::uint8_t { best, mean, samples };

/// The rows with their gaps filled. The application has kept their fields. If there are any, the cells are spelled as
/// those of a file in its dialect already.
void complete_rows(const Inquiry& inquiry, Completion how, int count, const LineSink& write);
void list_probabilities(const Inquiry& inquiry, const LineSink& write);

void list_mutations(const Inquiry& inquiry, const LineSink& write);

/// Between the model's columns, with the average product taken off.
Couplings coupling_scores(Session& session, const Stage& stage, BatchLoader& rows, std::uint64_t seed);
void list_couplings(const Inquiry& inquiry, const LineSink& write);

} // namespace harmonium
