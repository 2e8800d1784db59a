#include "engine/data/identifiers.hpp"

#include "engine/data/copies.hpp"
#include "engine/data/notation.hpp"
#include "engine/data/words.hpp"
#include "host/config/node.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <set>
#include <utility>

namespace harmonium {
namespace {

/// What a column's name says of it.
enum class Hint : std::uint8_t {
    none,
    /// Such as "year": its values mean something even if they count the rows.
    quantity,
    /// Such as "sample" or "order no": an ID if its values hardly repeat.
    label,
    /// Such as "patient" or "store_id": an ID even if each has a few rows.
    id,
    /// Such as "patient_name" or "customer no": an ID however many rows each has.
    person,
};

/// In lower case: "PassengerId" and "passenger_id" have the same two.
std::vector<std::string> parts_of_name(std::string_view name) {
    std::string spaced;
    unsigned char before = ' ';
    for (const unsigned char letter : name) {
        spaced += std::islower(before) != 0 && std::isupper(letter) != 0 ? " " : "";
        spaced += std::isalpha(letter) != 0 || letter >= 0x80 ? static_cast<char>(std::tolower(letter)) : ' ';
        before = letter;
    }
    return words_of(spaced);
}

Hint hint_of(const Schema& columns, int col) {
    static const auto ids = words_of("id uid uuid guid identifier userid iid eid seqn ssn mrn");
    static const auto endings =
        words_of("no nr num number code key phone telephone tel mobile fax passport account serial ticket invoice "
                 "nummer numero telefon telefono handy");
    static const auto things = words_of("index idx row record case order sample");
    static const auto people = words_of("subject patient participant respondent person customer client user member "
                                        "employee student name surname username doctor physician nurse author "
                                        "kunde kundin proband teilnehmer mitarbeiter vorname nachname nom prenom "
                                        "prénom nombre apellido nome cognome naam navn namn "
                                        "cliente paciente paziente usuario");
    static const auto kinds_of_name = words_of("first last full given family");
    static const auto own_names = words_of(
        "surname username firstname lastname fullname vorname nachname prenom prénom apellido cognome ssn mrn");
    static const auto quantities =
        words_of("year yr month week day date hour minute second time timestamp t age step epoch x y z rank count n "
                 "dose size length width height depth distance weight mass temperature wavelength frequency angle "
                 "position score price cost income amount years months weeks days hours minutes seconds "
                 "ms mm cm m km mg g kg nm hz ts unix created updated population revenue sales salary budget balance "
                 "gdp total volume area bytes reads views easting northing");
    const std::string name = columns.names.empty() ? "" : columns.names[col];
    const std::vector<std::string> parts = parts_of_name(name);
    const auto has_any = [&](const auto& list) { return std::ranges::find_first_of(parts, list) != parts.end(); };
    const auto is_personal = [](const std::string& part) { return std::ranges::count(people, part) > 0; };
    const auto ends_in = [&](const auto& list) { return std::ranges::count(list, parts.back()) > 0; };
    if (has_any(own_names) ||
        (parts.size() == 2 && ((is_personal(parts.front()) && (ends_in(ids) || parts.back() == "name")) ||
                               (has_any(kinds_of_name) && parts.front() != "family" && parts.back() == "name")))) {
        return Hint::person;
    }
    const auto is_joined_id = [&](const std::string& part) { // such as "customerid"
        const std::string stem = part.ends_with("id") ? part.substr(0, part.size() - 2) : "";
        return is_personal(stem) || std::ranges::count(things, stem) + std::ranges::count(endings, stem) > 0;
    };
    if (has_any(ids) || std::ranges::any_of(parts, is_joined_id) ||
        (!parts.empty() && parts.size() <= 2 && is_personal(parts.back()) &&
         (is_personal(parts.front()) || has_any(kinds_of_name)))) {
        return Hint::id;
    }
    const Notation* notation = notation_of(columns, col);
    if (has_any(quantities) ||
        (notation != nullptr && !(notation->calendar + notation->prefix + notation->suffix).empty())) {
        return Hint::quantity;
    }
    const bool is_label = !parts.empty() && (ends_in(endings) || (parts.size() == 1 && has_any(things)));
    return is_label || name == "#" ? Hint::label : Hint::none;
}

/// How often each value of a column occurs.
struct Tally {
    std::map<float, int> counts;
    double cells = 0;

    void add(float value) {
        if (!std::isnan(value)) {
            ++counts.try_emplace(counts.end(), value, 0)->second; // IDs mostly come in order.
            ++cells;
        }
    }
    void count_once(const std::set<float>& values) {
        for (const float value : values) {
            cells -= std::exchange(counts.at(value), 1) - 1;
        }
    }
    double distinct() const { return static_cast<double>(counts.size()); }
    bool is_whole() const {
        return std::ranges::all_of(counts, [](const auto& entry) { return entry.first == std::floor(entry.first); });
    }
    /// The chance that two of its cells are equal.
    double collision_rate() const {
        double rate = 0;
        for (const auto& [value, count] : counts) {
            rate += (count / cells) * (count / cells);
        }
        return rate;
    }
    bool has_few_rows_each() const { return distinct() >= 20 && 10 * distinct() >= cells; }
};

std::vector<Tally> tallies_of(const Rows& rows, const std::vector<int>& columns) {
    std::vector<Tally> tallies(rows.width());
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (const int col : columns) {
            for (int row = 0; row < block.rows; ++row) {
                tallies[col].add(block(row, col));
            }
        }
    });
    return tallies;
}

/// Whether values that would meet this often by chance are kept apart on purpose. A few slips are allowed.
bool avoids_repeats(double repeats, double expected) { return expected >= 10 + 5 * repeats; }

/// Such as "Ada Lovelace" or "Lovelace, Ada".
bool is_spelled_as_name(const std::string& word) {
    const auto is_capitalised = [](const std::string& part) {
        const auto is_small = [](unsigned char letter) { return std::islower(letter) != 0 || letter >= 0x80; };
        const auto first = static_cast<unsigned char>(part.front());
        return (std::isupper(first) != 0 || first >= 0x80) && std::ranges::any_of(part, is_small);
    };
    const std::vector<std::string> parts = words_of(word);
    return parts.size() >= 2 && parts.size() <= 4 && word.find_first_of("0123456789") == std::string::npos &&
           is_capitalised(parts.front()) && is_capitalised(parts.back());
}

bool words_name_rows(const Tally& tally, const std::vector<std::string>& words, Hint hint, bool has_weights) {
    double single = 0;
    double addresses = 0;
    double names = 0;
    for (const auto& [value, count] : tally.counts) {
        single += count == 1 ? 1 : 0;
        addresses += is_address(words.at(std::lround(value))) ? count : 0;
        names += is_spelled_as_name(words[std::lround(value)]) ? 1 : 0;
    }
    // A few distinct words with weights are a table of frequencies.
    const bool hardly_repeat =
        tally.distinct() >= 10 ? 2 * single > tally.cells : single == tally.cells && !has_weights;
    // Many places and products are spelled as people are, but hardly all of a list.
    const bool are_names = tally.distinct() >= 5 && names >= 0.9 * tally.distinct();
    return hardly_repeat || 2 * addresses > tally.cells || hint == Hint::person || (hint == Hint::id && are_names) ||
           ((hint == Hint::id || are_names) && tally.has_few_rows_each());
}

/// Beyond this, float32 makes neighbouring whole numbers one.
constexpr double largest_exact = 1 << 24;

/// How many times wider than the rows are many a counter's range may be. IDs mostly come first, and may have holes.
double widest_counter(int col) { return col == 0 ? 3 : 1.25; }

/// Whole numbers that fill their range and yet do not repeat, as no measurements or counts do.
bool is_counter(const Tally& tally, int col) {
    const double last = tally.counts.rbegin()->first;
    const double range = last - tally.counts.begin()->first + 1;
    if (range > widest_counter(col) * tally.cells) {
        return false;
    }
    const auto are_neighbours = [](const auto& low, const auto& high) { return high.first == low.first + 1; };
    if (last > largest_exact) {
        return tally.cells >= 20 && 2 * range > tally.cells;
    }
    return std::ranges::adjacent_find(tally.counts, are_neighbours) != tally.counts.end() &&
           tally.distinct() >= 0.9 * tally.cells &&
           avoids_repeats(tally.cells - tally.distinct(), tally.cells * tally.cells / (2 * range));
}

bool is_named_number(const Tally& tally, Hint hint) {
    const bool hardly_repeat = tally.distinct() >= 0.9 * tally.cells || tally.counts.rbegin()->first > largest_exact;
    if (hint == Hint::person && tally.distinct() > 2) {
        return true;
    }
    return hint >= Hint::id ? (hardly_repeat && tally.cells >= 5) || tally.has_few_rows_each()
                            : hint == Hint::label && hardly_repeat && tally.cells >= 20;
}

/// Numbers that are handed out at random have six digits or more.
constexpr double least_drawn = 1e5;

/// Whether the distinct values lie evenly in their range, by Kolmogorov's test at about 0.1%.
bool is_flat(const Tally& tally) {
    const double low = tally.counts.begin()->first;
    const double range = tally.counts.rbegin()->first - low;
    double rank = 0;
    return std::ranges::all_of(tally.counts, [&](const auto& entry) {
        return std::abs((entry.first - low) / range - rank++ / (tally.distinct() - 1)) <
               2 / std::sqrt(tally.distinct());
    });
}

/// Long whole numbers that look drawn by lot. Measurements crowd around a middle or near 0, or are round.
bool looks_drawn(const Tally& tally) {
    const double low = tally.counts.begin()->first;
    const double high = tally.counts.rbegin()->first;
    const auto round =
        std::ranges::count_if(tally.counts, [](const auto& entry) { return std::fmod(entry.first, 10) == 0; });
    const bool are_dates = low >= 1800'00'00 && high < 2100'00'00;
    if (low < 0 || high < least_drawn || !tally.has_few_rows_each() ||
        2.0 * static_cast<double>(round) > tally.distinct() || are_dates) {
        return false;
    }
    const bool are_equally_long = low > 0 && std::floor(std::log10(low)) == std::floor(std::log10(high));
    if (high < 10 * least_drawn) {
        return are_equally_long && high - low > 7 * least_drawn && is_flat(tally);
    }
    // Telephone and account numbers crowd behind their prefixes.
    return (are_equally_long && low >= 1e8) || is_flat(tally);
}

/// Whether another column correlates with this one more than chance allows among so many `values`.
bool tells_of_others(const Rows& rows, const Moments& moments, int col, double values) {
    std::vector<std::array<double, 3>> sums(rows.width());
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            const double own = block(row, col) - moments.mean[col];
            for (int other = 0; other < block.cols; ++other) {
                if (const double theirs = block(row, other) - moments.mean[other];
                    other != col && !std::isnan(own * theirs)) {
                    sums[other][0] += own * theirs;
                    sums[other][1] += own * own;
                    sums[other][2] += theirs * theirs;
                }
            }
        }
    });
    const double most_by_chance = (10 + 2 * std::log(rows.width())) / values;
    return std::ranges::any_of(sums,
                               [&](const auto& sum) { return sum[0] * sum[0] > most_by_chance * sum[1] * sum[2]; });
}

std::vector<int> find_identifiers(const Table& data, const std::vector<bool>& kept) {
    const Schema& columns = data.columns;
    const auto has_text = [&](int col) { return holds_words(columns, col) && !are_numbers(columns.words[col]); };
    const bool has_codes = std::ranges::any_of(columns.words, are_numbers);
    const Rows decoded = has_codes ? as_numbers(data.rows, columns) : Rows();
    const Rows& rows = has_codes ? decoded : data.rows;
    const Moments moments(rows);
    std::vector<int> candidates;
    for (int col = 0; col < rows.width(); ++col) {
        const double range = (moments.maximum[col] - moments.minimum[col] + 1.0) / rows.count();
        const bool may_count = range * many_copies > 0.5 && range <= widest_counter(col) && range * rows.count() >= 20;
        const bool may_be_drawn = moments.maximum[col] >= least_drawn && moments.minimum[col] >= 0;
        if (const Hint hint = hint_of(columns, col);
            !kept[col] &&
            (has_text(col) || hint >= Hint::label || (hint == Hint::none && (may_count || may_be_drawn)))) {
            candidates.push_back(col);
        }
    }
    std::vector<Tally> tallies = tallies_of(rows, candidates);
    const std::vector<std::set<float>> copied =
        values_of_copied_rows(rows, std::vector<float>(rows.count(), 1), candidates);
    std::vector<int> found;
    std::vector<int> counters;
    std::vector<int> drawn;
    for (const int col : candidates) {
        tallies[col].count_once(copied[col]);
        const Tally& tally = tallies[col];
        const Hint hint = hint_of(columns, col);
        if (tally.cells == 0 || !tally.is_whole()) {
            continue;
        }
        if (has_text(col) ? words_name_rows(tally, columns.words[col], hint, !data.weights.empty())
                          : is_named_number(tally, hint)) {
            found.push_back(col);
        } else if (!has_text(col) && is_counter(tally, col)) {
            counters.push_back(col);
        } else if (!has_text(col) && looks_drawn(tally)) {
            drawn.push_back(col);
        }
    }
    if (drawn.size() <= 4 && std::ssize(found) + std::ssize(drawn) < rows.width()) {
        std::ranges::copy_if(drawn, std::back_inserter(found),
                             [&](int col) { return !tells_of_others(rows, moments, col, tallies[col].distinct()); });
    }
    // Many such columns are ranks, and a table's only column is what it is about.
    if (counters.size() <= 2 && std::ssize(found) + std::ssize(counters) < rows.width()) {
        found.insert(found.end(), counters.begin(), counters.end());
    }
    std::ranges::sort(found);
    return found;
}

} // namespace

bool is_address(std::string_view word) {
    const std::size_t at = word.find('@');
    const auto digits = std::ranges::count_if(word, [](unsigned char letter) { return std::isdigit(letter) != 0; });
    // A range such as 10000-20000 has just one mark.
    const auto marks =
        std::ranges::count_if(word, [](char letter) { return letter == '-' || letter == '(' || letter == '.'; });
    const bool is_dialled = word.starts_with('+') || word.starts_with('0') || (marks >= 2 && digits <= 11);
    return (at > 0 && at != std::string_view::npos && word.find('.', at) != std::string_view::npos) ||
           (digits >= 9 && is_dialled && word.find_first_not_of("0123456789+-()./ ") == std::string_view::npos &&
            !word.starts_with("0.") && word.find(" - ") == std::string_view::npos && digits <= 15);
}

void leave_out_identifiers(Host& host, Table& data, const Options& options, std::string_view kept) {
    const std::vector<int> found = find_identifiers(data, columns_in(data, kept));
    if (std::ssize(found) == data.rows.width()) {
        throw InputError(data.origin,
                         ": its values hardly repeat in any column, as those of an ID, so nothing can be "
                         "learned; check that it is a table, and ",
                         options.path("separator"), ", or set ", options.path("identifiers"), " to keep");
    }
    for (const int col : found) {
        const std::string& decision = data.decisions.emplace_back(
            text("left out: ", column_text(data.columns, col), ", which seems to be an ID"));
        host.notice(text(data.origin, ": ", decision, "; to model it, list it under model.columns, or set ",
                         options.path("identifiers"), " to keep"));
    }
    leave_out_columns(data, found);
}

void remark_on_long_layout(Host& host, const Table& data) {
    if (data.rows.width() < 3 || data.rows.width() > 4) {
        return;
    }
    const std::vector<Tally> tallies = tallies_of(data.rows, {0, 1});
    for (const int col : {0, 1}) {
        const Tally& tally = tallies[col];
        if (!tally.is_whole() || tally.distinct() < 10 || tally.cells < data.rows.count() ||
            2 * tally.distinct() > tally.cells || hint_of(data.columns, col) == Hint::quantity) {
            return;
        }
    }
    std::set<std::pair<float, float>> pairs;
    data.rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            pairs.emplace(block(row, 0), block(row, 1));
        }
    });
    const double rows = data.rows.count();
    const double repeats = rows - static_cast<double>(pairs.size());
    if (repeats <= 0.02 * rows &&
        avoids_repeats(repeats, rows * rows / 2 * tallies[0].collision_rate() * tallies[1].collision_rate())) {
        host.warn(text(data.origin,
                       ": it seems to be in the long layout, such as user, item, rating: each line is one "
                       "cell of a table of ",
                       tallies[0].distinct(), " x ", tallies[1].distinct(), ", which ", column_text(data.columns, 0),
                       " and ", column_text(data.columns, 1),
                       " name. A model needs a row for each user and a column for each item; set data.pivot to \"",
                       column_name(data.columns, 0), ", ", column_name(data.columns, 1), ", ",
                       column_name(data.columns, 2), "\""));
    }
}

} // namespace harmonium
