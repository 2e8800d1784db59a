#include "sample.hpp"

#include <algorithm>
#include <array>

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

} // namespace

Sample take_sample(TextFile& file, char separator, const Options& options) {
    constexpr std::size_t most_lines = 200;
    constexpr std::size_t enough_fields = 20'000;
    constexpr std::size_t fewest_lines = 12;
    Sample sample;
    std::size_t seen = 0;
    Records records(file, separator, options.text("comments"));
    while (sample.lines.size() < (seen < enough_fields ? most_lines : fewest_lines) && records.next()) {
        std::vector<Line>& lines = records.is_comment() ? sample.comments : sample.lines;
        if (records.line() > options.integer("skip") && extent(records.fields()) > 0 && lines.size() < most_lines) {
            require_memory(2.0 * sizeof(std::string) * static_cast<double>(records.fields().size()), file.path());
            seen += lines.emplace_back(Line{records.line(), {records.fields().begin(), records.fields().end()}}).size();
        }
    }
    return sample;
}

std::optional<Separator> find_separator(TextFile& file, const Options& options, bool labels_only) {
    if (const std::string& given = options.text("separator"); given != "auto") {
        return given == "none" ? std::nullopt : std::optional(*std::ranges::find(separators, given, &Separator::name));
    }
    std::optional<Separator> best;
    std::int64_t most_digits = -1;
    for (const Separator& separator : separators) {
        if (separator.letter == ',' && options.text("decimal") == "comma") {
            continue;
        }
        std::int64_t digits = 0;
        int split_lines = 0;
        int whole_numbers = 0;
        bool words = false;
        for (const Line& line : take_sample(file, separator.letter, options).lines) {
            split_lines += line.size() > 1 ? 1 : 0;
            whole_numbers += line.size() == 1 && is_number(line.fields[0]) ? 1 : 0;
            words = words || !std::ranges::all_of(line.fields, is_number);
            digits += line.size() > 1 ? digits_in_numbers(line) : 0;
        }
        const bool phrases = separator.letter == spaces && (digits == 0 || (labels_only && words));
        if (split_lines > 0 && split_lines >= whole_numbers && digits > most_digits && !phrases) {
            best = separator;
            most_digits = digits;
        }
    }
    return best;
}

} // namespace harmonium::table
