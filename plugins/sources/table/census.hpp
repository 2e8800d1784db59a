#pragma once

#include "sample.hpp"

#include <set>
#include <unordered_set>

// What a table's columns hold, over all its rows.
namespace harmonium::table {

struct Content {
    /// How many cells hold one.
    int numbers = 0;
    int words = 0;
    /// Hashes of the distinct words, and of the first few distinct numbers.
    std::unordered_set<std::size_t> distinct_words{};
    std::unordered_set<std::size_t> distinct_numbers{};
    int fractions = 0;
    /// How many numbers surely have their digits in groups, are such as 007, and suit only one decimal mark.
    int grouped = 0;
    int padded = 0;
    int with_point = 0;
    int with_comma = 0;
    /// How many words begin with a letter or #, are signs or a spreadsheet's errors, are like EU or APAC, and stand in
    /// quotes.
    int lettered = 0;
    int signs = 0;
    int abbreviations = 0;
    int quoted = 0;
    /// How many cells are NA without quotes.
    int bare_na = 0;

    void add(std::string_view field, bool is_quoted);
    void add_number(std::string_view field);

    /// Whether the words hardly repeat.
    bool names_rows() const;
    /// Whether the words among its numbers are no slips: the column holds a few grades such as 1, 2 and 3+, or codes
    /// such as 1001 and PC 1002.
    bool mixes_on_purpose() const;
    /// Whether it holds numbers in one notation that groups thousands.
    bool has_groups() const { return words == 0 && grouped > 0 && (with_point == 0 || with_comma == 0); }
    /// Whether it holds whole numbers, some with zeros before them.
    bool has_codes() const { return words == 0 && padded > 0 && fractions == 0; }
    /// Whether its NA may well be one more abbreviation, as for North America.
    bool has_doubtful_na() const { return bare_na > 0 && numbers == 0 && quoted == 0 && abbreviations * 2 > words; }
};

/// Tells which words among a column's numbers mark a summary.
class SummaryWords {
  public:
    /// Only totals come again. Another word that does, such as "all" beside 1, 2 and 3, may be a value.
    bool admit(std::string_view field);

  private:
    std::set<std::string> seen_;
};

/// Counts the `wanted` columns anew, over all rows from `first_line` on.
void take_census(Records records, std::int64_t first_line, const Options& options, const std::vector<int>& wanted,
                 std::vector<Content>& contents);

} // namespace harmonium::table
