#pragma once

#include <cstdint>
#include <filesystem>
#include <harmonium/core/options.hpp>
#include <string>
#include <vector>

namespace harmonium {

/// One run of a comparison.
struct Job {
    /// The name of its run folder.
    std::string name{};
    std::string variant;
    /// Its values of the paths under `grid` and `tune`.
    Settings grid;
    Settings tune;
    std::uint64_t seed = 0;
    /// From 1; 0 without folds.
    int fold = 0;
    /// Whether all seeds have the same test rows, so that they can be tuned together without seeing any.
    bool shares_test_rows = false;
    /// Of its data.
    std::string fingerprint{};
    /// Stands for its config and its data. A folder with another is left from other settings, and does not count.
    std::string stamp{};

    /// Its variant and grid values, such as "pcd, units 64". Each has a row in the table.
    std::string cell() const;
};

/// What a comparison consists of. With the jobs' folders, it is all that the report needs.
struct Manifest {
    static constexpr auto file = "comparison.json";

    std::vector<Job> jobs;
    std::string tune_by;
    /// The config as the user gave it, in INFO.
    std::string config;
    /// Further numbers of the measures for the tables, each such as "gabor.edge_share".
    std::vector<std::string> also;

    static Manifest read(const std::filesystem::path& comparison);
    void write(const std::filesystem::path& comparison) const;
};

/// The tables in a comparison's folder.
namespace tables {
inline constexpr auto results = "results.csv";
inline constexpr auto jobs = "jobs.csv";
inline constexpr auto markdown = "table.md";
inline constexpr auto latex = "table.tex";
} // namespace tables

inline constexpr auto jobs_folder = "jobs";

std::filesystem::path job_folder(const std::filesystem::path& comparison, const Job& job);

/// In a job's folder: its stamp, its output, and the reason if it has failed.
inline constexpr auto job_stamp = "stamp.txt";
inline constexpr auto job_log = "log.txt";
inline constexpr auto job_failure = "failure.txt";

/// Such as "units 64, rate 0.1": each value after the shortest end of its path that tells it from the others.
std::string settings_text(const Settings& settings);

/// Users' text as part of a file name.
std::string file_name_of(const std::string& words);

} // namespace harmonium
