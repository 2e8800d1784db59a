#include "census.hpp"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <cctype>
#include <cmath>
#include <map>

namespace harmonium::table {
namespace {

constexpr std::size_t few_values = 12;

bool is_letter(unsigned char letter) { return std::isalpha(letter) != 0 || letter >= 0x80; }

bool is_abbreviation(std::string_view word) {
    return word.size() >= 2 && word.size() <= 5 && word != "YES" && word != "NO" &&
           std::ranges::all_of(word, [](char letter) { return letter >= 'A' && letter <= 'Z'; });
}

} // namespace

void Content::add_number(std::string_view field) {
    ++numbers;
    fractions += field.find_first_of(".,") != std::string_view::npos ? 1 : 0;
    padded += is_padded(field) ? 1 : 0;
    if (field.find_first_not_of("0123456789") != std::string_view::npos) {
        grouped += std::isnan(Numbers(0).read(field)) ? 1 : 0;
        with_point += std::isnan(Numbers(',').read(field)) ? 1 : 0;
        with_comma += std::isnan(Numbers('.').read(field)) ? 1 : 0;
    }
    if (distinct_numbers.size() <= few_values) {
        distinct_numbers.insert(std::hash<std::string_view>()(field));
    }
}

void Content::add(std::string_view field, bool is_quoted) {
    if (marks_missing(field)) {
        bare_na += field == "NA" && !is_quoted ? 1 : 0;
    } else if (looks_numeric(field)) {
        add_number(field);
    } else {
        ++words;
        distinct_words.insert(std::hash<std::string_view>()(field));
        lettered += is_letter(field[0]) || field[0] == '#' ? 1 : 0;
        const auto is_sign = [](unsigned char letter) { return std::ispunct(letter) != 0; };
        signs += std::ranges::all_of(field, is_sign) || field.ends_with('!') || field == "#NAME?" ? 1 : 0;
        abbreviations += is_abbreviation(field) ? 1 : 0;
        quoted += is_quoted ? 1 : 0;
    }
}

bool Content::names_rows() const {
    constexpr int fewest = 10;
    return numbers + words >= fewest && 4 * std::ssize(distinct_words) > 3 * std::int64_t{words};
}

bool Content::mixes_on_purpose() const {
    const auto kinds = std::ssize(distinct_words);
    const bool are_grades = distinct_words.size() + distinct_numbers.size() <= few_values && words >= 3 * kinds;
    const bool are_codes = fractions == 0 && kinds >= 3 && 4 * kinds >= words && 2 * lettered > words &&
                           100 * std::int64_t{words} >= numbers && (kinds >= 10 || 10 * kinds >= numbers);
    return words > 0 && signs == 0 && (are_grades || are_codes);
}

bool SummaryWords::admit(std::string_view field) {
    return names_summary(field) && (boost::icontains(field, "total") || seen_.emplace(field).second);
}

void take_census(Records records, std::int64_t first_line, const Options& options, const std::vector<int>& wanted,
                 std::vector<Content>& contents) {
    const std::vector<std::string> gaps = missing_values(options);
    std::vector<bool> numeric(contents.size());
    std::map<int, SummaryWords> summaries;
    for (const int col : wanted) {
        numeric[col] = contents[col].numbers > contents[col].words;
        contents[col] = {};
    }
    while (!wanted.empty() && records.next()) {
        if (records.is_comment() || records.line() < first_line) {
            continue;
        }
        for (const int col : wanted) {
            const std::string_view field = col < std::ssize(records.fields()) ? records.fields()[col] : "";
            if (std::ranges::count(gaps, field) == 0 && !(numeric[col] && summaries[col].admit(field))) {
                contents[col].add(field, col < std::ssize(records.quoted()) && records.quoted()[col]);
            }
        }
    }
}

} // namespace harmonium::table
