#pragma once

#include <harmonium/core/options.hpp>
#include <optional>
#include <string>
#include <vector>

namespace harmonium {

/// How a table spells the numbers of a column of dates, times or amounts.
struct Notation {
    /// The pattern of a date or a time, as strftime takes it; empty for an amount.
    std::string calendar{};
    /// A date's number counts this many seconds at a time, from `origin` seconds after 1970 on.
    int unit = 1;
    std::int64_t origin = 0;
    /// What stands around the digits, such as "$" or " %".
    std::string prefix{};
    std::string suffix{};
    /// What stands between thousands, and before the decimals.
    std::string group{};
    std::string mark = ".";
    /// How many decimals are always written.
    int decimals = 0;
    /// The start of a negative amount: "-" or "(" before the prefix, or empty for a minus behind it.
    std::string negative = "-";
    /// A year of two digits is one of the hundred from this one on.
    int first_year = 1969;

    explicit operator bool() const { return !(calendar.empty() && prefix.empty() && suffix.empty() && group.empty()); }
};

/// What a file's columns were taken for, and how it was read. A model keeps that of its training file, so that later
/// files are read alike and matched to it.
struct Schema {
    /// A column of a table that is no part of the rows.
    struct Other {
        /// From 1, after any index column.
        int number = 0;
        std::string name{};
        bool is_label = false;
    };

    /// One for each value of a row, or none.
    std::vector<std::string> names{};
    std::vector<Other> others{};
    /// Each value's column in the file, from 1 and as the option `ignore` counts; or none, if they are all there are.
    std::vector<int> numbers{};
    /// One list for each value of a row, or none. A column with a list holds indices into it, and any other numbers.
    std::vector<std::vector<std::string>> words{};
    /// For sequences, in the place of `words`: every column holds indices into these letters.
    std::string alphabet{};
    /// One for each value of a row, or none. The host finds them in a reader's words.
    std::vector<Notation> notations{};
    /// The reader's options that a later file needs too, with the values that were used. The host gives them to those
    /// of the same reader's options that say `auto`.
    Settings settled{};

    // The host sets the rest.

    /// The source's name.
    std::string reader{};
    /// The value of the option `negative_class`, or empty.
    std::string negative_class{};
    /// The name or number of the column of weights, or empty; and its number among the `others`.
    std::string weight{};
    int weight_number = 0;
    /// Whether it was read with `missing keep`.
    bool keeps_gaps = false;
    /// The value of the option `missing_values`.
    std::optional<std::string> missing_values{};
    /// How many training rows there were. A model that does not say is taken to have had these.
    int rows = 1000;
    /// How many earlier rows stand beside each, as further columns after its own.
    int lags = 0;
};

bool holds_words(const Schema& columns, int col);
bool holds_words(const Schema& columns);
/// That of a column, or null if it has none.
const Notation* notation_of(const Schema& columns, int col);

/// A column's number in its file, from 1.
int column_number(const Schema& columns, int col);
/// Its name, or else that number.
std::string column_name(const Schema& columns, int col);
/// Such as `column "age"` or `column 3`.
std::string column_text(const Schema& columns, int col);
/// Such as `"a", "b", "c" and 7 more`.
std::string some_of(const Schema& columns, const std::vector<int>& chosen);
/// A column's number among `others`, were it one of them.
int number_among_others(const Schema& columns, int col);

} // namespace harmonium
