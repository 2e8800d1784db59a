#pragma once

#include "tools/compare/outcomes.hpp"

namespace harmonium {

/// A mean with its standard error, which is NaN for a single value.
struct MeanOfRuns {
    double mean;
    double error;

    explicit MeanOfRuns(std::span<const double> values);
};

/// The split that the main table shows: test, or else validation, or else train.
std::string main_split(const std::vector<Cell>& cells);

/// A row for each cell, with each estimator's mean and standard error on a split. The main split's table
/// also has the noise rows' likelihood, the gap, the time and the tuned values.
TextTable means_table(const std::vector<Cell>& cells, const std::string& split);

/// A column of that table, before its means are taken.
struct CellValues {
    /// Such as "ais on test".
    std::string title;
    /// The measurement's.
    std::string key;
    /// "value", unless it is one of the further numbers.
    std::string number;
    /// For each cell, those of its runs.
    std::vector<std::vector<double>> values{};
    /// For each cell, the number of its space, from 0. Values in different spaces cannot be ranked.
    std::vector<std::size_t> spaces{};
};

std::vector<CellValues> values_of(const std::vector<Cell>& cells, const std::string& split);

/// Each cell less the first variant's with the same grid values, paired by seed and fold, with 95%
/// intervals from Student's t. Empty if nothing pairs. Values in different spaces have no difference.
TextTable differences_table(const std::vector<Cell>& cells);

/// A sentence for each cell with values that cannot be set against the first cell's, or its reference's.
std::vector<std::string> space_warnings(const std::vector<Cell>& cells);

/// A sentence for each name under `also` that no finished job has.
std::vector<std::string> also_warnings(const std::vector<Outcome>& outcomes);

/// The content of results.csv: a line for each measurement of a chosen job, or for its failure.
TextTable results_rows(const std::vector<Outcome>& outcomes);

/// The content of jobs.csv: a line for every job, tuning candidates included.
TextTable job_rows(const std::vector<Outcome>& outcomes, const std::string& tune_by);

} // namespace harmonium
