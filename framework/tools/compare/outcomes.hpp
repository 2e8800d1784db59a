#pragma once

#include "engine/run/summary.hpp"
#include "tools/compare/manifest.hpp"
#include "tools/compare/spaces.hpp"

namespace harmonium {

/// What became of a job.
struct Outcome {
    Job job;
    std::filesystem::path folder;
    /// Empty unless it has finished.
    Summary summary{};
    Space space{};
    bool finished = false;
    /// Empty unless it has failed.
    std::string failure{};
    /// Whether it stands for its cell, seed and fold. Tuning candidates that have lost do not.
    bool chosen = false;
    /// The number that tuning judged it by: "value", or "value_input_space" if the candidates share only that space.
    std::string tuning_field = "value";
    /// Why it could not be ranked against the other candidates. Only a folder of release 0.1 has such jobs.
    std::string unranked{};
    /// The manifest's.
    std::vector<std::string> also{};

    const Measurement* find(const std::string& split, const std::string& key) const;
    /// The names of a measurement's numbers that the tables show beside its value.
    std::vector<std::string> further_numbers(const Measurement& made) const;
    /// What tuning judges it by, on the validation rows; null if it has no such measure.
    const Measurement* judged_by(const std::string& estimator) const;
};

/// Reads the jobs' folders, and picks among tuning candidates by their validation rows.
///
/// One seed's or fold's validation rows may be another's test rows, so each picks for itself. Only where
/// the test rows have a source of their own do a cell's seeds pick together, by their mean.
std::vector<Outcome> read_outcomes(Session& session, const std::filesystem::path& comparison, const Manifest& manifest);

/// The chosen jobs of one row of the table.
struct Cell {
    std::string name;
    std::vector<const Outcome*> finished{};
    std::vector<const Outcome*> unfinished{};

    const Job& job() const { return (finished.empty() ? unfinished : finished).front()->job; }
};

std::vector<Cell> cells_of(const std::vector<Outcome>& outcomes);

} // namespace harmonium
