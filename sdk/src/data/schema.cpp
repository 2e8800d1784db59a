#include <algorithm>
#include <harmonium/data/schema.hpp>
#include <span>

namespace harmonium {

bool holds_words(const Schema& columns, int col) { return !columns.words.empty() && !columns.words[col].empty(); }

bool holds_words(const Schema& columns) {
    return std::ranges::any_of(columns.words, [](const auto& list) { return !list.empty(); });
}

const Notation* notation_of(const Schema& columns, int col) {
    return col < std::ssize(columns.notations) && columns.notations[col] ? &columns.notations[col] : nullptr;
}

int column_number(const Schema& columns, int col) { return columns.numbers.empty() ? col + 1 : columns.numbers[col]; }

std::string column_name(const Schema& columns, int col) {
    return columns.names.empty() || columns.names[col].empty() ? text(column_number(columns, col)) : columns.names[col];
}

std::string column_text(const Schema& columns, int col) {
    const bool is_named = !columns.names.empty() && !columns.names[col].empty();
    return "column " + (is_named ? in_quotes(columns.names[col]) : text(column_number(columns, col)));
}

std::string some_of(const Schema& columns, const std::vector<int>& chosen) {
    constexpr std::size_t most = 8;
    std::string names;
    for (const int col : std::span(chosen).first(std::min(most, chosen.size()))) {
        names += text(names.empty() ? "" : ", ", column_text(columns, col).substr(std::string_view("column ").size()));
    }
    return names + (chosen.size() > most ? text(" and ", chosen.size() - most, " more") : "");
}

int number_among_others(const Schema& columns, int col) {
    // `others` count after any index column, and `numbers` with it.
    int number = col + 1;
    for (const Schema::Other& other : columns.others) {
        number += other.number <= number ? 1 : 0;
    }
    return number;
}

} // namespace harmonium
