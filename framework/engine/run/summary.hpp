#pragma once

#include "engine/io/tables.hpp"
#include "engine/run/measures.hpp"
#include "engine/run/metrics.hpp"
#include "engine/run/trial_record.hpp"
#include "engine/run/verdict.hpp"

namespace harmonium {

/// What a finished run has to say: the content of summary.json.
struct Summary {
    std::vector<Measurement> measurements{};
    /// Findings that belong to no split, by section and name, such as a sampler's under "sampler".
    std::map<std::string, std::map<std::string, Result>> findings{};
    /// Spent on updates alone.
    double training_seconds = 0;
    double total_seconds = 0;
    std::int64_t updates = 0;
    /// Plain facts for a reader, such as "model" and "backend".
    std::vector<std::pair<std::string, std::string>> about{};
    std::vector<std::string> classes{};
    std::optional<Verdict> verdict{};
    std::vector<TrialRecord> trials{};

    std::string json() const;
    /// Reads the summary.json of a run folder.
    static Summary read(const std::filesystem::path& file);
};

/// One object for each measurement of a single split, as `harmonium evaluate` prints them.
std::string measurements_json(const std::vector<Measurement>& measurements);

/// A line for each estimator, and a column for each split.
TextTable results_table(const std::vector<Measurement>& measurements);

/// That table for a terminal, with its remarks.
std::string results_text(const std::vector<Measurement>& measurements);

/// Sentences that a reader of the table needs, such as which space a value is in, or a bracket.
std::vector<std::string> remarks_on(const std::vector<Measurement>& measurements);

/// Each distinct warning, after its estimator's name; and one for each bracket that is wide or crossed.
std::vector<std::string> warnings_of(const std::vector<Measurement>& measurements);

/// Those of training, such as a sampler's, and then those of the measurements. The verdict's are not among them.
std::vector<std::string> warnings_of(const Summary& summary);

} // namespace harmonium
