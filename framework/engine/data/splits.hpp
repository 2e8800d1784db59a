#pragma once

#include "engine/data/classes.hpp"
#include "engine/data/sources.hpp"

#include <optional>

namespace harmonium {

/// Rows in memory, by the split that they are for. They must outlive the plan's use.
using GivenRows = std::map<std::string, const Table*>;

/// The config's `data` section.
struct DataPlan {
    /// By split; "train" is first.
    std::vector<std::pair<std::string, Choice>> sources{};
    std::optional<Choice> noise{};
    Options options{};
    GivenRows given{};

    static DataPlan read(Session& session, const Node& data, const GivenRows& given = {});
    void write(Node& data) const;
    bool has(const std::string& split) const;
    /// Its own, or else that of the training rows.
    const Choice& source_of(const std::string& split) const;
};

/// The reader options that stand directly under `data`.
Node shared_reader_options(const Node& data);

/// The train split, then those of validation and test that exist, all with the same columns. `start` is what a saved
/// model expects of them. Options of the plan that say `auto` get the values that their readers settled.
std::vector<Table> read_splits(Session& session, DataPlan& plan, std::uint64_t seed, const Expectation& start = {});

/// The two halves of `read_splits`: the first reads the files, and the second sets the plan's fractions or folds aside
/// and fills the gaps.
std::vector<Table> read_sources(Session& session, DataPlan& plan, std::uint64_t seed, const Expectation& start = {});
void divide_rows(Session& session, const DataPlan& plan, std::uint64_t seed, std::vector<Table>& datasets);

/// The rows of the training file that `divide_rows` will leave once it has taken the test rows and any validation fold;
/// nothing if it takes no test rows from there.
std::optional<Table> without_test_rows(Session& session, const DataPlan& plan, std::uint64_t seed, const Table& whole);

/// Changes whenever a value, a class or their order does.
std::string fingerprint(const std::vector<Table>& datasets);

} // namespace harmonium
