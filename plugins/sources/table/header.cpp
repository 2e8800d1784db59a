#include "header.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>

namespace harmonium::table {
namespace {

double value_of(const std::string& field) {
    const double value = Numbers('.').read(field);
    return std::isnan(value) ? Numbers(',').read(field) : value;
}

/// The numbers of a line, beside those that stand below them.
struct Comparison {
    std::vector<double> own;
    std::vector<double> below;
    bool own_quoted = true;
    bool below_quoted = false;

    Comparison(const Line& line, std::span<const Line> rows) {
        for (int col = 0; col < line.size(); ++col) {
            if (!is_number(line.fields[col])) {
                continue;
            }
            own.push_back(value_of(line.fields[col]));
            own_quoted = own_quoted && line.is_quoted(col);
            for (const Line& row : rows) {
                // R's header is one name short.
                const int at = col + (row.size() == line.size() + 1 ? 1 : 0);
                if (at < row.size() && is_number(row.fields[at])) {
                    below.push_back(value_of(row.fields[at]));
                    below_quoted = below_quoted || row.is_quoted(at);
                }
            }
        }
    }

    bool ordered(std::size_t fewest) const {
        return own.size() >= fewest && (std::ranges::adjacent_find(own, std::greater_equal()) == own.end() ||
                                        std::ranges::adjacent_find(own, std::less_equal()) == own.end());
    }

    bool evenly_spaced(std::size_t fewest) const {
        const auto uneven = [&](double before, double after) {
            return std::abs(after - before - (own[1] - own[0])) > 1e-6 * std::abs(own[1] - own[0]);
        };
        return ordered(fewest) && std::ranges::adjacent_find(own, uneven) == own.end();
    }

    /// All far outside the range of those below, or all whole above fractions.
    bool stands_out() const {
        const auto whole = [](double value) { return value == std::floor(value); };
        const auto range = std::ranges::minmax(below);
        const double span = range.max - range.min;
        const auto far = [&](double value) { return value > range.max + span || value < range.min - span; };
        return below.size() >= 2 * own.size() &&
               (std::ranges::all_of(own, far) || (own.size() > 2 && std::ranges::all_of(own, whole) &&
                                                  10 * std::ranges::count_if(below, whole) < std::ssize(below)));
    }
};

/// Whether the line has words, none of which comes again in its column as a class would.
bool has_lone_words(const Line& line, std::span<const Line> rows) {
    for (int col = 0; col < line.size(); ++col) {
        const auto repeats = [&](const Line& row) { return col < row.size() && row.fields[col] == line.fields[col]; };
        if (is_word(line.fields[col]) && std::ranges::any_of(rows, repeats)) {
            return false;
        }
    }
    return std::ranges::any_of(line.fields, is_word);
}

/// The words below one of the line, if they are a few classes; otherwise none.
std::set<std::string_view> classes_below(const Line& line, int col, std::span<const Line> rows) {
    std::set<std::string_view> below;
    for (const Line& row : is_word(line.fields[col]) ? rows : rows.first(0)) {
        below.insert(col < row.size() ? std::string_view(row.fields[col]) : "");
    }
    return 3 * below.size() <= rows.size() ? below : std::set<std::string_view>();
}

/// Whether a word of the line stands above a column of a few classes.
bool heads_classes(const Line& line, std::span<const Line> rows) {
    for (int col = 0; col < line.size(); ++col) {
        if (!classes_below(line, col, rows).empty()) {
            return true;
        }
    }
    return false;
}

std::string folded(std::string_view name) {
    std::string plain(name.substr(std::min(name.find_first_not_of("'#% "), name.size())));
    std::ranges::transform(plain, plain.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return plain;
}

} // namespace

std::vector<std::string> as_known(std::vector<std::string> names, std::span<const std::string> known) {
    const std::set<std::string> given(names.begin(), names.end());
    const std::set<std::string_view> exact(known.begin(), known.end());
    std::multimap<std::string, std::string_view> absent;
    for (const std::string& name : known) {
        if (!given.contains(name) && !name.empty()) {
            absent.emplace(folded(name), name);
        }
    }
    for (std::string& name : names) {
        if (!absent.empty() && !name.empty() && !exact.contains(name) && absent.count(folded(name)) == 1) {
            name = absent.find(folded(name))->second;
        }
    }
    return names;
}

std::optional<std::size_t> find_known_header(std::span<const Line> lines, std::span<const std::string> known) {
    for (std::size_t index = 0; index < lines.size() && std::ranges::any_of(known, is_word); ++index) {
        const Line& line = lines[index];
        if (line.fields.size() >= known.size() && std::ranges::any_of(line.fields, is_word) &&
            holds_all({line.number, as_known(line.fields, known), {}}, known)) {
            return index;
        }
    }
    return std::nullopt;
}

bool mostly_heads_classes(const Line& line, std::span<const Line> rows) {
    int count = 0;
    for (int col = 0; col < line.size(); ++col) {
        const std::set<std::string_view> below = classes_below(line, col, rows);
        count += !below.empty() && !below.contains(line.fields[col]) ? 1 : 0;
    }
    return 2 * count >= line.size();
}

bool heads_numbers(const Line& line, std::span<const Line> rows) {
    for (int col = 0; col < line.size(); ++col) {
        int lead = 0;
        for (const Line& row : is_word(line.fields[col]) ? rows : rows.first(0)) {
            if (col < row.size()) {
                lead += is_number(row.fields[col]) ? 1 : -static_cast<int>(is_word(row.fields[col]));
            }
        }
        if (lead > 0) {
            return true;
        }
    }
    return false;
}

bool holds_all(const Line& line, std::span<const std::string> names) {
    const std::set<std::string_view> fields(line.fields.begin(), line.fields.end());
    return !names.empty() && std::ranges::all_of(names, [&](const std::string& name) { return fields.contains(name); });
}

Evidence names_columns(std::span<const Line> lines, std::span<const std::string> known) {
    if (lines.size() < 2) {
        return Evidence::none;
    }
    const Line& line = lines.front();
    const std::span rows = lines.subspan(1);
    const Comparison numbers(line, rows);
    if (numbers.below.empty()) {
        return Evidence::none;
    }
    // Two bits are "0" and "1" too, in any order, and so are the names that pandas gives to two columns.
    const bool is_known = known.size() > 2 && holds_all(line, known);
    if (is_known || (numbers.own_quoted && !numbers.below_quoted)) {
        return Evidence::clear;
    }
    const bool lone_words = has_lone_words(line, rows);
    const bool by_index = line.fields[0].empty() && have_row_names(rows);
    const bool stands_out = numbers.ordered(2) && numbers.stands_out();
    const bool counted = rows.size() > 1 && (rows[0].fields[0] == "0" || rows[0].fields[0] == "1");
    if (by_index && (stands_out || is_word(rows[0].fields[0]) || (counted && numbers.ordered(2)))) {
        return Evidence::clear;
    }
    if (stands_out && (lone_words || holds_all(line, known))) {
        return Evidence::clear;
    }
    const bool beside_names = by_index || (lone_words && heads_classes(line, rows));
    if (beside_names && numbers.evenly_spaced(3)) {
        return Evidence::clear;
    }
    const bool doubtful = (numbers.ordered(3) && (beside_names || stands_out)) || numbers.evenly_spaced(5);
    return doubtful ? Evidence::doubtful : Evidence::none;
}

bool gives_units(const Line& line, const Line& above) {
    const int width = extent(above.fields);
    const auto could_name = [&](const Line& other) {
        std::set<std::string_view> seen{""};
        return other.size() >= width && std::all_of(other.fields.begin(), other.fields.begin() + width,
                                                    [&](const std::string& name) { return seen.insert(name).second; });
    };
    const auto in_brackets = [](const std::string& field) { return field.starts_with('[') || field.starts_with('('); };
    return above.number + 1 == line.number && above.size() == line.size() && width >= extent(line.fields) &&
           could_name(above) && (!could_name(line) || 2 * std::ranges::count_if(line.fields, in_brackets) > width);
}

bool have_row_names(std::span<const Line> rows) {
    std::set<std::string_view> seen;
    return std::ranges::all_of(rows, [&](const Line& row) {
        const std::string& name = row.fields[0];
        const bool is_measured = !row.is_quoted(0) && is_number(name) && name.find_first_of(".,") != std::string::npos;
        return !name.empty() && !is_measured && seen.insert(name).second;
    });
}

} // namespace harmonium::table
