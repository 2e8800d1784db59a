#include "engine/data/pivot.hpp"

#include "engine/data/classes.hpp"
#include "engine/data/copies.hpp"
#include "engine/data/words.hpp"
#include "engine/io/tables.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/data/text_file.hpp>
#include <utility>

namespace harmonium {
namespace {

/// The names of the columns of users, items and values.
std::vector<std::string> pivot_names(const Options& options) {
    const std::string& list = options.text("pivot");
    const TextTable cells = parse_csv(list + '\n');
    std::vector<std::string> names =
        list.find(',') != std::string::npos && !cells.empty() ? cells.front() : words_of(list);
    if (names.size() != 3) {
        throw options.error("pivot", "give three columns, by name or number, as in \"user, item, rating\"");
    }
    std::ranges::transform(names, names.begin(), [](const std::string& name) { return std::string(trimmed(name)); });
    return names;
}

/// A line of the long layout.
struct LongCell {
    int line;
    std::string item;
    float value;
};

std::vector<int> pivot_columns(const Table& data, const Options& options) {
    std::vector<int> columns;
    for (const std::string& name : pivot_names(options)) {
        const std::optional<int> col = find_column(data, name);
        if (!col || std::ranges::count(columns, *col) > 0) {
            throw options.error("pivot", data.origin, " has no column ", in_quotes(name),
                                ", or it is named twice; give three of its columns, by name or number from 1");
        }
        columns.push_back(*col);
    }
    return columns;
}

/// In the order of their first lines. It adds their names to `user_names`.
std::vector<std::vector<LongCell>> cells_by_user(const Table& data, const std::vector<int>& columns,
                                                 std::vector<std::string>& user_names) {
    const Table& lines = data;
    std::map<float, std::size_t> places;
    std::vector<std::vector<LongCell>> users;
    lines.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            const float user = block(row, columns[0]);
            const float item = block(row, columns[1]);
            if (std::isnan(user) || std::isnan(item)) {
                throw InputError(data.place(first + row, columns[std::isnan(user) ? 0 : 1]),
                                 " is missing, so the value has no place in the pivoted table; remove the line");
            }
            if (places.try_emplace(user, users.size()).second) {
                user_names.push_back(cell_text(lines.columns, columns[0], user));
                users.emplace_back();
            }
            if (const float value = block(row, columns[2]); !std::isnan(value)) {
                users[places[user]].push_back({first + row, cell_text(lines.columns, columns[1], item), value});
            }
        }
    });
    return users;
}

/// Those that enough users have. Of one that hardly any has, the rows that train may have no value.
std::vector<std::string> common_items(Host& host, const std::string& origin,
                                      const std::vector<std::vector<LongCell>>& users) {
    std::map<std::string, int> counts;
    for (const std::vector<LongCell>& cells : users) {
        for (const LongCell& cell : cells) {
            ++counts[cell.item];
        }
    }
    const int least = std::ssize(users) >= 10 * std::int64_t{many_copies} ? many_copies : 1;
    if (const auto rare = std::erase_if(counts, [&](const auto& entry) { return entry.second < least; }); rare > 0) {
        host.notice(text(origin, ": left out ", rare, " of ", rare + counts.size(),
                         " columns of the pivoted table, which have under ", least, " values each"));
    }
    std::vector<std::string> items;
    std::ranges::transform(counts, std::back_inserter(items), [](const auto& entry) { return entry.first; });
    return class_names(items);
}

} // namespace

void request_long_layout(ReadRequest& request, const Options& options) {
    const std::vector<std::string> names = pivot_names(options);
    request.width = 0;
    // By these the reader knows a header, in any case and above any cells.
    const bool are_names = std::ranges::none_of(names, [](const auto& name) { return parse_number(name).has_value(); });
    request.columns = {.names = are_names ? names : std::vector<std::string>()};
    request.takes_words = true;
    request.word_columns = text(names[0], ", ", names[1]);
    request.seeks_label = request.fields_wanted = false;
}

void pivot(Host& host, Table& data, const Options& options, const Schema& known, bool fields_wanted) {
    const Table& lines = data;
    const std::vector<int> columns = pivot_columns(data, options);
    std::vector<std::string> user_names;
    const std::vector<std::vector<LongCell>> users = cells_by_user(data, columns, user_names);
    const std::vector<std::string> items = known.names.empty() ? common_items(host, data.origin, users) : known.names;
    for (const int col : {columns[0], columns[1]}) {
        const std::string doubt = holds_words(data.columns, col) ? doubt_about_classes(data.columns.words[col]) : "";
        if (!doubt.empty()) {
            host.warn(text(data.origin, ": in ", column_text(data.columns, col), ", ", doubt));
        }
    }
    const int width = static_cast<int>(items.size());
    require_memory(static_cast<double>(users.size()) * width * (fields_wanted ? 40 : 8), data.origin + ", pivoted");
    Table wide{.rows = Rows(width), .decisions = lines.decisions, .dialect = lines.dialect};
    wide.columns = {.names = items, .others = {{1, column_name(lines.columns, columns[0])}}};
    wide.columns.words.assign(holds_words(lines.columns, columns[2]) ? width : 0, holds_words(lines.columns, columns[2])
                                                                                      ? lines.columns.words[columns[2]]
                                                                                      : std::vector<std::string>());
    std::map<std::string_view, int> item_places;
    for (int col = 0; col < width; ++col) {
        item_places[items[col]] = col;
        wide.columns.numbers.push_back(col + 2);
    }
    const auto add_fields = [&](const std::string& name, const auto& cell_at) {
        std::vector<std::string>& fields = wide.fields.emplace_back(1, csv_cell(name, wide.dialect.separator));
        for (int col = 0; col < width; ++col) {
            fields.push_back(csv_cell(cell_at(col), wide.dialect.separator));
        }
    };
    if (fields_wanted) {
        add_fields(wide.columns.others.front().name, [&](int col) { return items[col]; });
    }
    int unknown = 0;
    for (std::size_t user = 0; user < users.size(); ++user) {
        std::vector<float> row(width, NAN);
        for (const LongCell& cell : users[user]) {
            const auto place = item_places.find(cell.item);
            if (place == item_places.end()) {
                ++unknown;
            } else if (!std::isnan(std::exchange(row[place->second], cell.value))) {
                throw InputError(data.place(cell.line, columns[2]), " is a second value for ",
                                 in_quotes(user_names[user]), " and ", in_quotes(cell.item),
                                 "; keep one line for each pair");
            }
        }
        wide.rows.append(view_of(row));
        if (fields_wanted) {
            add_fields(user_names[user],
                       [&](int col) { return cell_text(wide.columns, col, row[col], wide.dialect.decimal_mark); });
        }
    }
    if (unknown > 0 && !known.names.empty()) {
        host.notice(text(data.origin, ": left out ", unknown, " lines, for which the training rows have no column"));
    }
    wide.decisions.push_back(text("pivoted: ", lines.rows.count(), " lines as ", users.size(), " x ", width));
    wide.split = data.split;
    wide.origin = data.origin;
    data = std::move(wide);
}

} // namespace harmonium
