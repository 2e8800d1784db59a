#include "engine/data/notation.hpp"

#include "engine/data/identifiers.hpp"
#include "engine/data/words.hpp"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>
#include <ctime>

#include <array>
#include <harmonium/data/text_file.hpp>
#include <harmonium/preprocessor.hpp>
#include <map>
#include <set>

namespace harmonium {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::array iso_patterns{"%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"};

/// After 1970, in no time zone.
std::optional<std::int64_t> seconds_of(const std::string& cell, const std::string& pattern,
                                       int first_year = Notation().first_year) {
    std::tm parts{};
    parts.tm_mday = 1;
    parts.tm_year = 70;
    const char* end = strptime(cell.c_str(), pattern.c_str(), &parts);
    const int day = parts.tm_mday;
    if (end == nullptr || *end != 0 || parts.tm_year < 1000 - 1900) {
        return std::nullopt;
    }
    if (boost::contains(pattern, "%y")) {
        parts.tm_year = first_year - 1900 + (parts.tm_year + 10'000 - first_year % 100) % 100;
    }
    const std::int64_t seconds = timegm(&parts);
    return parts.tm_mday == day ? std::optional(seconds) : std::nullopt;
}

std::string date_text(std::time_t seconds, const std::string& pattern) {
    std::tm parts{};
    std::array<char, 128> letters{};
    gmtime_r(&seconds, &parts);
    return {letters.data(), std::strftime(letters.data(), letters.size(), pattern.c_str(), &parts)};
}

/// Each comes with and without the zeros before its day and month, and before its hour.
const std::vector<std::string>& calendar_patterns() {
    static const std::vector<std::string> patterns = [] {
        std::vector<std::string> dates{""};
        for (const std::string date :
             {"%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y",
              "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y"}) {
            dates.push_back(date);
            dates.push_back(boost::replace_all_copy(boost::replace_all_copy(date, "%d", "%-d"), "%m", "%-m"));
        }
        std::vector<std::string> all(dates.begin() + 1, dates.end());
        for (const std::string& date : dates) {
            for (const char* time :
                 {"%H:%M", "%H:%M:%S", "%-H:%M", "%-H:%M:%S", "%I:%M %p", "%I:%M:%S %p", "%-I:%M %p", "%-I:%M:%S %p"}) {
                all.push_back(text(date, date.empty() ? "" : " ", time));
            }
        }
        all.insert(all.end(), {"%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"});
        return all;
    }();
    return patterns;
}

/// Such as "Z" or "+02:00", behind a time.
std::string zone_of(const std::string& cell) {
    const std::size_t start = cell.find_first_of("Z+-", cell.find(':'));
    return start == std::string::npos ? "" : cell.substr(start);
}

/// The middle of the longest stretch of two-digit years that no word has, if the usual first year would part them.
int first_year_of(const std::vector<std::string>& words, const std::string& pattern) {
    const int usual = Notation().first_year;
    std::set<int> years;
    for (const std::string& word : boost::contains(pattern, "%y") ? words : std::vector<std::string>()) {
        years.insert(std::stoi(date_text(seconds_of(word, pattern).value_or(0), "%Y")));
    }
    int first = usual;
    int widest = years.empty() ? 0 : *years.begin() + 100 - *years.rbegin();
    if (constexpr int far_apart = 25; widest >= far_apart) {
        return usual;
    }
    for (auto year = years.begin(); year != years.end() && std::next(year) != years.end(); ++year) {
        if (const int stretch = *std::next(year) - *year; stretch > widest) {
            widest = stretch;
            first = *year + (stretch + 1) / 2 - 100;
        }
    }
    return first;
}

/// The calendar notations that read all words, the one that writes most of them as they are first.
std::vector<Notation> calendars_for(const std::vector<std::string>& words) {
    std::multimap<std::ptrdiff_t, Notation, std::greater<>> found;
    for (const std::string& pattern : calendar_patterns()) {
        Notation notation{.calendar = pattern, .suffix = zone_of(words.front())};
        if (!std::ranges::all_of(
                words, [&](const auto& word) { return seconds_of(word, pattern + notation.suffix).has_value(); })) {
            continue;
        }
        notation.first_year = first_year_of(words, pattern + notation.suffix);
        std::vector<std::int64_t> times;
        std::ptrdiff_t kept = 0;
        for (const std::string& word : words) {
            times.push_back(seconds_of(word, pattern + notation.suffix, notation.first_year).value_or(0));
            kept += date_text(times.back(), pattern) + notation.suffix == word ? 1 : 0;
        }
        for (const int unit : {60, 3600, 86'400}) {
            const auto is_whole = [unit](std::int64_t time) { return time % unit == 0; };
            notation.unit = std::ranges::all_of(times, is_whole) ? unit : notation.unit;
        }
        // float32 has every second for half a year, so times count from the month in their middle.
        if (notation.unit < 86'400) {
            std::ranges::nth_element(times, times.begin() + std::ssize(times) / 2);
            notation.origin = seconds_of(date_text(times[times.size() / 2], "%Y-%m"), "%Y-%m").value_or(0);
        }
        found.emplace(kept, notation);
    }
    std::vector<Notation> notations;
    std::ranges::transform(found, std::back_inserter(notations), [](const auto& entry) { return entry.second; });
    return notations;
}

/// An amount, taken apart.
struct Amount {
    std::string prefix;
    std::string digits;
    std::string suffix;
    /// As in Notation, if it is negative.
    std::optional<std::string> negative;

    explicit Amount(std::string_view cell) {
        if (cell.starts_with('-') || (cell.starts_with('(') && cell.ends_with(')'))) {
            negative = cell.substr(0, 1);
            cell = cell.substr(1, cell.size() - (negative == "(" ? 2 : 1));
        }
        const std::size_t first = std::min(cell.find_first_of(decimal_digits), cell.size());
        const std::size_t end = std::max(cell.find_last_of(decimal_digits) + 1, first);
        prefix = cell.substr(0, first);
        digits = cell.substr(first, end - first);
        suffix = cell.substr(end);
        if (!negative && prefix.ends_with('-')) {
            prefix.pop_back();
            negative = "";
        }
    }

    std::optional<double> value(const Notation& notation) const {
        const std::size_t mark = std::min(digits.find(notation.mark), digits.size());
        std::vector<std::string> groups{digits.substr(0, mark)};
        if (!notation.group.empty()) {
            boost::iter_split(groups, digits.substr(0, mark), boost::first_finder(notation.group));
        }
        const bool is_grouped_well =
            groups.size() == 1 ||
            (groups.front().size() <= 3 && !groups.front().starts_with('0') &&
             std::all_of(groups.begin() + 1, groups.end(), [](const auto& group) { return group.size() == 3; }));
        const std::string whole = boost::join(groups, "");
        const std::string decimals = mark < digits.size() ? digits.substr(mark + 1) : "";
        if (!is_grouped_well || whole.empty() ||
            (whole + decimals).find_first_not_of(decimal_digits) != std::string::npos) {
            return std::nullopt;
        }
        return (negative ? -1 : 1) * parse_number(text(whole, ".", decimals, "0")).value_or(NAN);
    }
};

std::optional<double> read_amount(const Notation& notation, const std::string& cell) {
    // Our own files may have an apostrophe before a minus.
    const Amount amount(std::string_view(cell).substr(cell.starts_with('\'') ? 1 : 0));
    const auto agrees = [](const std::string& own, const std::string& usual) {
        return own.empty() || trimmed(own) == trimmed(usual);
    };
    const std::optional<double> value = amount.value(notation);
    return agrees(amount.prefix, notation.prefix) && agrees(amount.suffix, notation.suffix) && value &&
                   std::isfinite(static_cast<float>(*value))
               ? value
               : std::nullopt;
}

bool is_unit_sign(std::string affix) {
    static const auto signs =
        words_of("% $ € £ ¥ ₹ ₩ ₽ ₺ ₪ R$ US$ A$ C$ kr kr. zł Kč USD EUR GBP CHF JPY CNY INR CAD AUD");
    for (const char* space : {" ", "\u00A0", "\u202F"}) {
        boost::erase_all(affix, space);
    }
    return affix.empty() || std::ranges::count(signs, affix) > 0;
}

/// Whether its sign shows that a point is the decimal one.
bool is_english(const Notation& notation) {
    const std::string_view sign = trimmed(notation.prefix);
    return sign == "$" || sign == "US$" || sign == "£";
}

/// Whether training's amounts were too small and too whole to show what this one's point means.
bool has_doubtful_point(const Notation& notation, const std::string& word) {
    const std::string digits = Amount(word).digits;
    return notation.calendar.empty() && notation.group.empty() && notation.decimals == 0 && !is_english(notation) &&
           !notation.suffix.ends_with('%') && digits.size() > 4 && digits.size() < 8 && !digits.starts_with('0') &&
           digits.find('.') == digits.size() - 4;
}

/// The notations of amounts that read all words. Three digits behind a mark are thousands, except in a percentage
/// and behind the point of dollars and pounds.
std::vector<Notation> amounts_for(const std::vector<std::string>& words) {
    Notation base;
    std::vector<Amount> amounts;
    for (const std::string& word : words) {
        const Amount& amount = amounts.emplace_back(word);
        if (amount.digits.empty() || !is_unit_sign(amount.prefix) || !is_unit_sign(amount.suffix)) {
            return {};
        }
        base.prefix = std::max(base.prefix, amount.prefix);
        base.suffix = std::max(base.suffix, amount.suffix);
        base.negative = amount.negative.value_or(base.negative);
    }
    using Marks = std::pair<const char*, const char*>;
    std::vector<Marks> marks{{",", "."}, {".", ","}, {"'", "."}};
    for (const char* space : {" ", "\u00A0", "\u202F"}) {
        marks.insert(marks.end(), {{space, "."}, {space, ","}});
    }
    marks.insert(base.suffix.ends_with('%') ? marks.begin() : marks.end(), {{"", "."}, {"", ","}});
    if (is_english(base)) {
        marks.insert(marks.begin() + 1, {"", "."});
    }
    std::vector<Notation> found;
    for (const auto& [group, mark] : marks) {
        Notation notation = base;
        notation.group = group;
        notation.mark = mark;
        const auto has_group = [&](const Amount& amount) { return amount.digits.find(group) != std::string::npos; };
        if (notation && std::ranges::any_of(amounts, has_group) &&
            std::ranges::all_of(words, [&](const auto& word) { return read_amount(notation, word).has_value(); })) {
            notation.decimals = 9;
            for (const Amount& amount : amounts) {
                const std::size_t at = std::min(amount.digits.find(mark), amount.digits.size() - 1);
                notation.decimals = std::min(notation.decimals, static_cast<int>(amount.digits.size() - 1 - at));
            }
            found.push_back(notation);
        }
    }
    // Digits in groups may be a telephone's.
    const bool is_bare = base.prefix.empty() && base.suffix.empty();
    found.resize(is_bare && std::ranges::all_of(words, is_address) ? 0 : std::min<std::size_t>(found.size(), 1));
    return found;
}

WordLists words_in_use(const Table& data, const std::function<bool(int col)>& is_wanted) {
    std::vector<bool> wanted(data.rows.width());
    for (int col = 0; col < data.rows.width(); ++col) {
        wanted[col] = holds_words(data.columns, col) && data.columns.alphabet.empty() && is_wanted(col);
    }
    return std::ranges::count(wanted, true) > 0 ? occurring_words(data, wanted) : WordLists(wanted.size());
}

void apply_notations(Table& data, const std::map<int, Notation>& notations) {
    if (notations.empty()) {
        return;
    }
    std::vector<std::vector<std::optional<double>>> numbers(data.rows.width());
    for (const auto& [col, notation] : notations) {
        for (const std::string& word : data.columns.words[col]) {
            numbers[col].push_back(read_notated(notation, word));
        }
    }
    int first = 0;
    data.rows = data.rows.mapped(data.rows.width(), [&](ConstMatrix in, Matrix out) {
        for (int row = 0; row < in.rows; ++row) {
            map_columns(in.row(row), out.row(row), [&](float value, int col) -> double {
                const auto number =
                    numbers[col].empty() || std::isnan(value) ? value : numbers[col].at(std::lround(value));
                if (!number) {
                    throw InputError(data.place(first + row, col), ": ", in_quotes(cell_text(data.columns, col, value)),
                                     " is not spelled as this column's values were in training, such as ",
                                     in_quotes(write_notated(notations.at(col), 1234)), "; mend it");
                }
                return *number;
            });
        }
        first += in.rows;
    });
    data.columns.notations.resize(data.rows.width());
    for (const auto& [col, notation] : notations) {
        data.columns.words[col].clear();
        data.columns.notations[col] = notation;
    }
    if (!holds_words(data.columns)) {
        data.columns.words.clear();
    }
}

} // namespace

std::optional<double> read_notated(const Notation& notation, const std::string& cell) {
    if (!notation.calendar.empty()) {
        std::optional<std::int64_t> seconds =
            seconds_of(cell, notation.calendar + notation.suffix, notation.first_year);
        for (const char* pattern : iso_patterns) {
            seconds = seconds ? seconds : seconds_of(cell, pattern);
        }
        return seconds ? std::optional(static_cast<double>(*seconds - notation.origin) / notation.unit) : std::nullopt;
    }
    if (const std::optional<double> value = read_amount(notation, cell); value || !notation.group.empty()) {
        return value;
    }
    // Training may have seen no amount that was large enough for groups.
    Notation grouped = notation;
    grouped.group = notation.mark == "." ? "," : ".";
    return read_amount(grouped, cell);
}

std::string write_notated(const Notation& notation, float value) {
    if (!notation.calendar.empty()) {
        const bool has_time = boost::contains(notation.calendar, ":");
        const double seconds = std::clamp<double>(has_time ? value : std::round(value), -1e11, 1e11) * notation.unit;
        return date_text(notation.origin + std::llround(seconds), notation.calendar) + notation.suffix;
    }
    std::array<char, 64> letters{};
    const std::string plain(
        letters.data(), std::to_chars(letters.begin(), letters.end(), std::abs(value), std::chars_format::fixed).ptr);
    const std::size_t point = std::min(plain.find('.'), plain.size());
    std::string digits = plain.substr(0, point);
    std::string decimals = plain.substr(std::min(point + 1, plain.size()));
    decimals.resize(std::max<std::size_t>(decimals.size(), notation.decimals), '0');
    for (std::size_t at = point; at > 3; at -= 3) {
        digits.insert(at - 3, notation.group);
    }
    const bool is_negative = value < 0;
    return text(is_negative ? notation.negative : "", notation.prefix,
                is_negative && notation.negative.empty() ? "-" : "", digits, decimals.empty() ? "" : notation.mark,
                decimals, notation.suffix, is_negative && notation.negative == "(" ? ")" : "");
}

Json notations_json(const Schema& columns) {
    Json all = Json::array();
    for (int col = 0; col < std::ssize(columns.notations); ++col) {
        if (const Notation* own = notation_of(columns, col)) {
            all.push_back({{"column", col},
                           {"calendar", own->calendar},
                           {"unit", own->unit},
                           {"origin", own->origin},
                           {"prefix", own->prefix},
                           {"suffix", own->suffix},
                           {"group", own->group},
                           {"mark", own->mark},
                           {"decimals", own->decimals},
                           {"negative", own->negative},
                           {"first_year", own->first_year}});
        }
    }
    return all;
}

std::vector<Notation> notations_from(const std::string& saved, int width) {
    const auto corrupt = [] { return InputError("the metadata columns.notations is corrupt"); };
    std::vector<Notation> notations;
    try {
        for (const Json& entry : Json::parse(saved)) {
            const int col = entry.at("column");
            const Notation own{entry.at("calendar"), entry.at("unit"),      entry.at("origin"), entry.at("prefix"),
                               entry.at("suffix"),   entry.at("group"),     entry.at("mark"),   entry.at("decimals"),
                               entry.at("negative"), entry.at("first_year")};
            if (col < 0 || col >= width || own.unit < 1 || own.unit > 86'400 || own.decimals < 0 || own.decimals > 9 ||
                own.mark.size() != 1 || own.first_year < 1800 || own.first_year > 2100 ||
                std::abs(static_cast<double>(own.origin)) > 1e12) {
                throw corrupt();
            }
            notations.resize(width);
            notations[col] = own;
        }
    } catch (const nlohmann::json::exception&) {
        throw corrupt();
    }
    return notations;
}

void find_notations(Host& host, Table& data, std::string_view listed, bool warns) {
    if (!holds_words(data.columns)) {
        return;
    }
    const std::vector<bool> stays = columns_in(data, listed);
    const WordLists lists = words_in_use(data, [&](int col) { return !stays[col]; });
    std::map<int, Notation> found;
    for (int col = 0; col < std::ssize(lists); ++col) {
        const std::vector<std::string>& words = lists[col];
        if (words.size() < 3 || are_numbers(words) ||
            words.front().find_first_of(decimal_digits) == std::string::npos) {
            continue;
        }
        std::vector<Notation> notations = calendars_for(words);
        notations = notations.empty() ? amounts_for(words) : notations;
        const auto differs = [&](const Notation& other) {
            return std::ranges::any_of(words, [&](const std::string& word) {
                return seconds_of(word, other.calendar + other.suffix) !=
                       seconds_of(word, notations.front().calendar + other.suffix);
            });
        };
        const bool is_doubtful = notations.size() > 1 && std::ranges::any_of(notations, differs);
        if (is_doubtful && warns) {
            host.warn(text(data.origin, ": in ", column_text(data.columns, col), ", ", in_quotes(words.back()),
                           " and all others may have the day or the month first, so they are read as words; for "
                           "dates, write them as 2024-12-31"));
        } else if (!is_doubtful && !notations.empty()) {
            found[col] = notations.front();
            data.decisions.push_back(
                text(column_text(data.columns, col), ": ", found[col].calendar.empty() ? "amounts" : "dates or times"));
        }
    }
    apply_notations(data, found);
}

void follow_notations(Table& data, const Schema& known, bool strict) {
    const Schema& columns = data.columns;
    const auto in_training = [&](int col) -> const Notation* {
        const bool by_name = !columns.names.empty() && !known.names.empty();
        const int place =
            by_name ? static_cast<int>(std::ranges::find(known.names, columns.names[col]) - known.names.begin()) : col;
        const Notation* notation = notation_of(known, place);
        return notation != nullptr && !holds_words(known, place) ? notation : nullptr;
    };
    const WordLists lists = words_in_use(data, [&](int col) { return in_training(col) != nullptr; });
    std::map<int, Notation> found;
    for (int col = 0; col < std::ssize(lists); ++col) {
        for (const std::string& word : lists[col]) {
            if (has_doubtful_point(*in_training(col), word)) {
                throw InputError(data.origin, ": in ", column_text(columns, col), ", the point of ", in_quotes(word),
                                 " may mark thousands or decimals; write it without groups, or with a fourth decimal");
            }
        }
        const auto is_read = [&](const std::string& word) { return read_notated(*in_training(col), word).has_value(); };
        if (!lists[col].empty() && (strict || std::ranges::all_of(lists[col], is_read))) {
            found[col] = *in_training(col);
        }
    }
    apply_notations(data, found);
}

} // namespace harmonium
