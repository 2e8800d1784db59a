#include "sample.hpp"

#include "header.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace harmonium::table {
namespace {

/// Of two that suit a file equally, the earlier wins.
constexpr std::array separators{Separator{'\t', "tab"}, Separator{';', "semicolon"}, Separator{'|', "bar"},
                                Separator{',', "comma"}, Separator{spaces, "spaces"}};

std::int64_t digits_in_numbers(const Line& line) {
    const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
    std::int64_t digits = 0;
    for (const std::string& field : line.fields) {
        digits += is_number(field) ? std::ranges::count_if(field, is_digit) : 0;
    }
    return digits;
}

/// Such as "1 2 3" or "cat 1 2", but not "Class 1".
bool is_run_of_numbers(const std::string& field) {
    const std::vector<std::string> parts = pieces(field, " \t");
    const auto both = [&](std::size_t at) { return is_number(parts[at]) && is_number(parts[at + 1]); };
    return parts.size() > 1 && (both(0) || both(parts.size() - 2));
}

bool has_decimal_comma(const std::string& field) {
    const std::vector<std::string> parts = pieces(field, " \t");
    return std::ranges::any_of(
        parts, [](const std::string& part) { return part.find(',') != std::string::npos && is_number(part); });
}

/// How a separator cuts the first lines.
struct Trial {
    std::int64_t digits = 0;
    int split_lines = 0;
    int whole_numbers = 0;
    int lines = 0;
    bool words = false;
    bool leaves_runs = false;
    bool decimal_commas = false;
    /// Whether nearly all lines have one number of fields, above 1.
    bool is_regular = false;
    /// Whether all do.
    bool is_uniform = false;

    explicit Trial(const Sample& sample) : lines(static_cast<int>(sample.lines.size())) {
        std::map<int, int> sizes;
        for (const Line& line : sample.lines) {
            const int alike = ++sizes[line.size()];
            is_regular = is_regular || (line.size() > 1 && 4 * alike >= 3 * std::max(lines, 3));
            split_lines += line.size() > 1 ? 1 : 0;
            whole_numbers += line.size() == 1 && is_number(line.fields[0]) ? 1 : 0;
            words = words || !std::ranges::all_of(line.fields, is_number);
            digits += line.size() > 1 ? digits_in_numbers(line) : 0;
            leaves_runs = leaves_runs || std::ranges::any_of(line.fields, is_run_of_numbers);
            decimal_commas = decimal_commas || std::ranges::any_of(line.fields, has_decimal_comma);
        }
        is_uniform = is_regular && sizes.size() == 1;
    }

    bool splits_most() const { return 2 * split_lines > lines; }

    /// If so, the spaces that are left belong to their cells.
    bool explains_all() const { return digits > 0 && splits_most() && !leaves_runs; }
};

/// A missing value that the options name is given as a question mark.
Sample sample_with(TextFile& file, char separator, const Options& options, const Shape& shape) {
    constexpr std::size_t most_lines = 200;
    constexpr std::size_t enough_fields = 20'000;
    constexpr std::size_t fewest_lines = 12;
    std::vector<std::string> gaps = missing_values(options);
    std::erase_if(gaps, is_number);
    Sample sample{.lines = {}, .comments = {}, .shape = shape};
    std::size_t seen = 0;
    Records records(file, separator, options.text("comments"), shape);
    while (sample.lines.size() < (seen < enough_fields ? most_lines : fewest_lines) && records.next()) {
        std::vector<Line>& lines = records.is_comment() ? sample.comments : sample.lines;
        if (records.line() > options.integer("skip") && extent(records.fields()) > 0 && lines.size() < most_lines) {
            require_memory(2.0 * sizeof(std::string) * static_cast<double>(records.fields().size()), file.path());
            lines.push_back({records.line(),
                             {records.fields().begin(), records.fields().end()},
                             records.quoted(),
                             std::string(records.is_comment() ? records.attached_mark() : "")});
            for (const std::string& gap : gaps) {
                std::ranges::replace(lines.back().fields, gap, std::string("?"));
            }
            seen += lines.back().size();
        }
    }
    return sample;
}

/// As the lines without a comment mark show it, or the last line if all have one.
Shape shape_of(const Sample& sample) {
    if (sample.lines.empty()) {
        const bool has_row = !sample.comments.empty() && std::ranges::any_of(sample.comments.back().fields, is_number);
        return {std::vector<bool>(has_row ? sample.comments.back().size() : 0),
                std::numeric_limits<std::int64_t>::max()};
    }
    std::map<int, int> votes;
    int size = sample.lines.front().size();
    for (const Line& line : sample.lines) {
        size = ++votes[line.size()] >= votes[size] ? line.size() : size;
    }
    std::vector<int> leads(size);
    for (const Line& line : sample.lines) {
        const bool is_row =
            line.size() == size && (&line != sample.lines.data() || std::ranges::any_of(line.fields, is_number));
        for (int col = 0; is_row && col < size; ++col) {
            leads[col] += is_number(line.fields[col]) ? 1 : -static_cast<int>(is_word(line.fields[col]));
        }
    }
    Shape shape{.first_line = sample.lines.front().number};
    std::ranges::transform(leads, std::back_inserter(shape.numeric), [](int lead) { return lead > 0; });
    return shape;
}

} // namespace

bool counts_rows(std::span<const Line> rows, int col, int fewest_rows) {
    const auto counts_from = [&](int next) {
        return std::ranges::all_of(
            rows, [&](const Line& row) { return col < row.size() && row.fields[col] == text(next++); });
    };
    return std::ssize(rows) >= fewest_rows && (counts_from(0) || counts_from(1));
}

Sample take_sample(TextFile& file, char separator, const Options& options) {
    Sample sample = sample_with(file, separator, options, {});
    if (!has_former_rules(options)) {
        sample.shape = shape_of(sample);
    }
    return sample.comments.empty() ? sample : sample_with(file, separator, options, sample.shape);
}

std::optional<Separator> find_separator(TextFile& file, const Options& options, const ReadRequest& request) {
    if (const std::string& given = options.text("separator"); given != "auto") {
        return given == "none" ? std::nullopt : std::optional(*std::ranges::find(separators, given, &Separator::name));
    }
    const bool is_current = !has_former_rules(options);
    std::optional<Separator> best;
    Trial leader{Sample()};
    for (const Separator& separator : separators) {
        if (separator.letter == ',' && options.text("decimal") == "comma") {
            continue;
        }
        const Sample sample = take_sample(file, separator.letter, options);
        const Trial trial(sample);
        if (is_current && trial.splits_most() && request.columns.names.size() > 1 &&
            find_known_header(sample.lines, request.columns.names)) {
            return separator;
        }
        const bool in_cells = best && leader.explains_all() && (best->letter != ',' || !trial.decimal_commas);
        const bool cuts_words = leader.digits == 0 && leader.is_regular && !trial.is_regular;
        const bool phrases =
            separator.letter == spaces && (trial.digits == 0 || (request.labels_only && trial.words) || in_cells ||
                                           cuts_words || (is_current && leader.is_uniform && !trial.is_uniform));
        // A letter that only a few cells hold separates nothing.
        const bool is_better =
            is_current && leader.splits_most() != trial.splits_most()
                ? trial.splits_most() && (trial.is_regular || trial.digits > leader.digits)
                : trial.digits > leader.digits || (leader.digits == 0 && trial.split_lines > leader.split_lines);
        if (trial.split_lines > 0 && trial.split_lines >= trial.whole_numbers && (!best || is_better) && !phrases) {
            best = separator;
            leader = trial;
        }
    }
    return best;
}

} // namespace harmonium::table
