#include "engine/data/named_dataset.hpp"

#include "host/config/node.hpp"

#include <algorithm>
#include <harmonium/data/text_file.hpp>

namespace harmonium {
namespace {

template <class T> std::vector<T> picked(const std::vector<T>& all, const std::vector<int>& indices, int before = 0) {
    std::vector<T> result(all.begin(), all.begin() + (all.empty() ? 0 : before));
    for (std::size_t index = 0; !all.empty() && index < indices.size(); ++index) {
        result.push_back(all[before + indices[index]]);
    }
    return result;
}

} // namespace

int NamedDataset::row_number(int row) const {
    // gaps[k] - k rows stand before gap k.
    const auto passed =
        std::ranges::partition_point(gaps, [&](const int& gap) { return gap - (&gap - gaps.data()) <= row; });
    return rows_before + row + static_cast<int>(passed - gaps.begin()) + 1;
}

std::string NamedDataset::place(int row, int col) const {
    return text(origin, ": row ", row_number(row), ", ", column_text(data.columns, col));
}

void NamedDataset::keep(const std::vector<int>& kept) {
    std::vector<int> all = gaps;
    for (int row = 0; row < data.rows.count(); ++row) {
        if (!std::ranges::binary_search(kept, row)) {
            all.push_back(row_number(row) - rows_before - 1);
            if (!data.fields.empty()) {
                data.other_fields[row_number(row) - 1] = data.fields[row + 1];
            }
        }
    }
    std::ranges::sort(all);
    gaps = std::move(all);
    data = subset(data, kept);
}

void NamedDataset::cut(int first, int end) {
    std::vector<int> kept;
    for (int row = 0; row < data.rows.count(); ++row) {
        if (const int number = row_number(row); number > first && number <= end) {
            kept.push_back(row);
        }
    }
    std::erase_if(gaps, [&](int gap) { return gap < first || gap >= end; });
    for (int& gap : gaps) {
        gap -= first;
    }
    rows_before = first;
    data = subset(data, kept);
}

Dataset subset(const Dataset& data, const std::vector<int>& indices) {
    return {.rows = data.rows.select(indices),
            .labels = picked(data.labels, indices),
            .image = data.image,
            .decisions = data.decisions,
            .mixing = data.mixing,
            .columns = data.columns,
            .settled = data.settled,
            .weights = picked(data.weights, indices),
            .fields = picked(data.fields, indices, 1),
            .other_fields = data.other_fields,
            .label_field = data.label_field,
            .dialect = data.dialect,
            .row_names = picked(data.row_names, indices),
            .numberings = picked(data.numberings, indices),
            .site_columns = data.site_columns,
            .groups = picked(data.groups, indices)};
}

int column_number(const Columns& columns, int col) { return columns.numbers.empty() ? col + 1 : columns.numbers[col]; }

std::string column_name(const Columns& columns, int col) {
    return columns.names.empty() || columns.names[col].empty() ? text(column_number(columns, col)) : columns.names[col];
}

std::string column_text(const Columns& columns, int col) {
    const bool is_named = !columns.names.empty() && !columns.names[col].empty();
    return "column " + (is_named ? in_quotes(columns.names[col]) : text(column_number(columns, col)));
}

std::string some_of(const Columns& columns, const std::vector<int>& chosen) {
    constexpr std::size_t most = 8;
    std::vector<std::string> names;
    for (const int col : std::span(chosen).first(std::min(most, chosen.size()))) {
        names.push_back(column_text(columns, col).substr(std::string_view("column ").size()));
    }
    return joined(names) + (chosen.size() > most ? text(" and ", chosen.size() - most, " more") : "");
}

std::vector<std::optional<int>> residue_numbers(const Dataset& data, int row, std::span<const float> letters) {
    const Numbering numbering = data.numberings.empty() ? Numbering() : data.numberings[row];
    const auto gap = static_cast<float>(data.columns.alphabet.find('-'));
    std::vector<std::optional<int>> numbers;
    int next = numbering.first;
    auto unshown = numbering.unshown.begin();
    for (int col = 0; col < std::ssize(letters); ++col) {
        for (; unshown != numbering.unshown.end() && *unshown < column_number(data.columns, col); ++unshown) {
            ++next;
        }
        numbers.push_back(letters[col] == gap ? std::nullopt : std::optional(next++));
    }
    return numbers;
}

std::optional<int> find_column(const Dataset& data, std::string_view name) {
    const std::vector<std::string>& names = data.columns.names;
    const double number = parse_number(name).value_or(0);
    for (int col = 0; col < data.rows.width(); ++col) {
        if (column_number(data.columns, col) == number) {
            return col;
        }
    }
    if (std::ranges::count(names, name) == 1) {
        return static_cast<int>(std::ranges::find(names, name) - names.begin());
    }
    if (name == "first" || name == "last") {
        return name == "first" ? 0 : data.rows.width() - 1;
    }
    return std::nullopt;
}

void keep_columns(Dataset& data, const std::vector<int>& order) {
    Columns& columns = data.columns;
    for (int number = 1; std::ssize(columns.numbers) < data.rows.width(); ++number) {
        columns.numbers.push_back(number);
    }
    columns.numbers = picked(columns.numbers, order);
    columns.names = picked(columns.names, order);
    columns.words = picked(columns.words, order);
    columns.notations = picked(columns.notations, order);
    data.rows = select_columns(data.rows, order);
}

void leave_out_columns(Dataset& data, const std::vector<int>& unwanted) {
    if (unwanted.empty()) {
        return;
    }
    std::vector<Columns::Other> others = data.columns.others;
    std::vector<int> rest;
    for (int col = 0; col < data.rows.width(); ++col) {
        if (std::ranges::binary_search(unwanted, col)) {
            others.push_back(
                {number_among_others(data.columns, col), data.columns.names.empty() ? "" : data.columns.names[col]});
        } else {
            rest.push_back(col);
        }
    }
    std::ranges::sort(others, {}, &Columns::Other::number);
    data.columns.others = std::move(others);
    keep_columns(data, rest);
}

std::vector<bool> columns_in(const Dataset& data, std::string_view list) {
    std::vector<bool> listed(data.rows.width() + 1);
    const auto find = [&](std::string_view name) { return find_column(data, name).value_or(data.rows.width()); };
    for (const int col : listed_columns(list, [&](auto name) { return find_column(data, name).has_value(); }, find)) {
        listed[col] = true;
    }
    listed.pop_back();
    return listed;
}

int number_among_others(const Columns& columns, int col) {
    // `others` count after any index column, and `numbers` with it.
    int number = col + 1;
    for (const Columns::Other& other : columns.others) {
        number += other.number <= number ? 1 : 0;
    }
    return number;
}

} // namespace harmonium
