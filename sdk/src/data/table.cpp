#include <algorithm>
#include <cmath>
#include <harmonium/data/table.hpp>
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

int Table::row_number(int row) const {
    // empty_rows[k] - k rows stand before the k-th of them.
    const auto passed = std::ranges::partition_point(
        empty_rows, [&](const int& empty) { return empty - (&empty - empty_rows.data()) <= row; });
    return rows_before + row + static_cast<int>(passed - empty_rows.begin()) + 1;
}

std::string Table::place(int row, int col) const {
    return text(origin, ": row ", row_number(row), ", ", column_text(columns, col));
}

void Table::keep(const std::vector<int>& kept) {
    Table rest = subset(*this, kept);
    rest.empty_rows = empty_rows;
    rest.rows_before = rows_before;
    for (int row = 0; row < rows.count(); ++row) {
        if (!std::ranges::binary_search(kept, row)) {
            rest.empty_rows.push_back(row_number(row) - rows_before - 1);
            if (!fields.empty()) {
                rest.other_fields[row_number(row) - 1] = fields[row + 1];
            }
        }
    }
    std::ranges::sort(rest.empty_rows);
    *this = std::move(rest);
}

void Table::cut(int first, int end) {
    std::vector<int> kept;
    for (int row = 0; row < rows.count(); ++row) {
        if (const int number = row_number(row); number > first && number <= end) {
            kept.push_back(row);
        }
    }
    Table rest = subset(*this, kept);
    for (const int empty : empty_rows) {
        if (empty >= first && empty < end) {
            rest.empty_rows.push_back(empty - first);
        }
    }
    rest.rows_before = first;
    *this = std::move(rest);
}

Table subset(const Table& data, const std::vector<int>& indices) {
    return {.rows = data.rows.select(indices),
            .labels = picked(data.labels, indices),
            .image = data.image,
            .decisions = data.decisions,
            .mixing = data.mixing,
            .columns = data.columns,
            .weights = picked(data.weights, indices),
            .fields = picked(data.fields, indices, 1),
            .other_fields = data.other_fields,
            .label_field = data.label_field,
            .dialect = data.dialect,
            .row_names = picked(data.row_names, indices),
            .numberings = picked(data.numberings, indices),
            .site_columns = data.site_columns,
            .groups = picked(data.groups, indices),
            .split = data.split,
            .origin = data.origin,
            .incomplete_rows = data.incomplete_rows};
}

std::vector<std::optional<int>> residue_numbers(const Table& data, int row, std::span<const float> letters) {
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

std::vector<int> listed_columns(std::string_view list, const std::function<bool(std::string_view)>& is_name,
                                const std::function<int(std::string_view)>& find) {
    std::vector<int> columns;
    for (const std::string_view part : pieces_of(list, ',')) {
        for (const std::string_view item : is_name(part) ? std::vector{part} : pieces_of(part, ' ')) {
            const std::size_t dash = is_name(item) ? std::string_view::npos : item.find('-', 1);
            const int from = find(item.substr(0, dash));
            const int to = dash == std::string_view::npos ? from : find(item.substr(dash + 1));
            for (int col = std::min(from, to); col <= std::max(from, to); ++col) {
                columns.push_back(col);
            }
        }
    }
    return columns;
}

std::optional<int> find_column(const Table& data, std::string_view name) {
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

void keep_columns(Table& data, const std::vector<int>& order) {
    Schema& columns = data.columns;
    for (int number = 1; std::ssize(columns.numbers) < data.rows.width(); ++number) {
        columns.numbers.push_back(number);
    }
    columns.numbers = picked(columns.numbers, order);
    columns.names = picked(columns.names, order);
    columns.words = picked(columns.words, order);
    columns.notations = picked(columns.notations, order);
    data.rows = select_columns(data.rows, order);
}

void leave_out_columns(Table& data, const std::vector<int>& unwanted) {
    if (unwanted.empty()) {
        return;
    }
    std::vector<Schema::Other> others = data.columns.others;
    std::vector<int> rest;
    for (int col = 0; col < data.rows.width(); ++col) {
        if (std::ranges::binary_search(unwanted, col)) {
            others.push_back(
                {number_among_others(data.columns, col), data.columns.names.empty() ? "" : data.columns.names[col]});
        } else {
            rest.push_back(col);
        }
    }
    std::ranges::sort(others, {}, &Schema::Other::number);
    data.columns.others = std::move(others);
    keep_columns(data, rest);
}

std::vector<bool> columns_in(const Table& data, std::string_view list) {
    std::vector<bool> listed(data.rows.width() + 1);
    const auto find = [&](std::string_view name) { return find_column(data, name).value_or(data.rows.width()); };
    for (const int col : listed_columns(list, [&](auto name) { return find_column(data, name).has_value(); }, find)) {
        listed[col] = true;
    }
    listed.pop_back();
    return listed;
}

std::vector<float> copies_by_weight(const Table& data) {
    const auto is_whole = [](float weight) { return weight == std::floor(weight); };
    return !data.weights.empty() && std::ranges::all_of(data.weights, is_whole)
               ? data.weights
               : std::vector<float>(data.rows.count(), 1);
}

Rows select_columns(const Rows& rows, std::span<const int> columns) {
    const auto width = static_cast<int>(columns.size());
    Rows result = rows.sparse_cells() != nullptr ? Rows::sparse(rows.count(), width) : Rows(width);
    result.reserve(rows.count());
    std::vector<float> values(columns.size());
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            std::ranges::transform(columns, values.begin(), [&](int col) { return block(row, col); });
            result.append(view_of(values));
        }
    });
    return result;
}

} // namespace harmonium
