#pragma once

#include "numbers.hpp"
#include "records.hpp"

#include <harmonium/source.hpp>
#include <optional>

// The first lines of a table, and the separator that they show.
namespace harmonium::table {

struct Separator {
    char letter;
    std::string_view name;
};

struct Line {
    std::int64_t number;
    std::vector<std::string> fields;
    std::vector<bool> quoted;
    /// The mark that a comment's first field began with.
    std::string mark{};

    int size() const { return static_cast<int>(fields.size()); }
    bool is_quoted(int col) const { return col < std::ssize(quoted) && quoted[col]; }
};

/// The first lines that are not empty.
struct Sample {
    std::vector<Line> lines;
    std::vector<Line> comments;
    Shape shape;
};

inline bool is_number(const std::string& field) { return looks_numeric(field); }
inline bool is_word(const std::string& field) { return !marks_missing(field) && !looks_numeric(field); }

/// Whether a column counts the rows from 0 or 1.
bool counts_rows(std::span<const Line> rows, int col, int fewest_rows);

Sample take_sample(TextFile& file, char separator, const Options& options);

/// The right separator shows the training rows' names, or else leaves the most digits in fields that are numbers. A
/// file of one column has none.
std::optional<Separator> find_separator(TextFile& file, const Options& options, const ReadRequest& request);

} // namespace harmonium::table
