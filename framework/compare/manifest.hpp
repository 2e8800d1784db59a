#pragma once

#include <cstdint>
#include <filesystem>
#include <harmonium/options.hpp>
#include <string>
#include <vector>

namespace harmonium {

/// One run of a comparison.
struct Job {
    /// The name of its run folder.
    std::string name;
    std::string variant;
    /// Its values of the paths under `grid` and `tune`.
    Settings grid;
    Settings tune;
    std::uint64_t seed = 0;
    /// From 1; 0 without folds.
    int fold = 0;
    /// Whether all seeds have the same test rows, so that they can be tuned together without seeing any.
    bool shares_test_rows = false;
    /// Of the data, as the first seed and fold see it.
    std::string fingerprint;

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

    static Manifest read(const std::filesystem::path& comparison);
    void write(const std::filesystem::path& comparison) const;
};

std::filesystem::path job_folder(const std::filesystem::path& comparison, const Job& job);

/// In a job's folder: its output, and the reason if it has failed.
inline constexpr auto job_log = "log.txt";
inline constexpr auto job_failure = "failure.txt";

/// Such as "units 64, rate 0.1": each value after the shortest end of its path that tells it from the others.
std::string settings_text(const Settings& settings);

/// Users' text as part of a file name.
std::string file_name_of(const std::string& words);

} // namespace harmonium
