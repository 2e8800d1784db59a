#include "engine/data/lags.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium {
namespace {

template <class T> void repeat_for_lags(std::vector<T>& values, int lags) {
    const std::vector<T> own = values;
    for (int lag = 0; lag < lags; ++lag) {
        values.insert(values.end(), own.begin(), own.end());
    }
}

void widen_schema(Schema& columns, int width, int lags) {
    const int last = width + static_cast<int>(columns.others.size());
    repeat_for_lags(columns.names, lags);
    repeat_for_lags(columns.words, lags);
    repeat_for_lags(columns.notations, lags);
    for (int col = width; col < width * (lags + 1); ++col) {
        if (!columns.names.empty()) {
            columns.names[col] += text(" (t-", col / width, ")");
        }
        columns.numbers.insert(columns.numbers.end(), columns.numbers.empty() ? 0 : 1, last + col - width + 1);
    }
    columns.lags = lags;
}

void add_lags(Table& data, int lags, bool needs_past) {
    const int width = data.rows.width();
    const int count = data.rows.count();
    require_memory(sizeof(float) * (lags + 1.0) * width * count, text(lags, " lags of ", data.origin));
    Rows wide(width * (lags + 1));
    std::vector<float> line(wide.width());
    std::vector<int> whole;
    for (int row = 0; row < count; ++row) {
        std::ranges::fill(line, NAN);
        const int number = data.row_number(row);
        int found = 0;
        for (int earlier = row; earlier >= 0 && number - data.row_number(earlier) <= lags; --earlier, ++found) {
            data.rows.read(earlier, view_of(line).col_range((number - data.row_number(earlier)) * width, width));
        }
        wide.append(view_of(line));
        whole.insert(whole.end(), found > lags ? 1 : 0, row);
    }
    data.rows = std::move(wide);
    data.image = {};
    widen_schema(data.columns, width, lags);
    if (!needs_past) {
        return;
    }
    if (whole.empty()) {
        throw InputError(data.origin, ": no row has ", lags,
                         " rows before it; lower data.lags, or give a longer series");
    }
    constexpr int stretches = 50;
    for (int row = 0; row < count; ++row) {
        data.groups.push_back(static_cast<int>(std::int64_t{row} * std::min(stretches, count) / count));
    }
    data.keep(whole);
}

} // namespace

Schema without_lags(Schema columns, int width) {
    const auto own = static_cast<std::size_t>(own_columns(columns, width));
    const auto cut = [own](auto& values) { values.resize(std::min(values.size(), own)); };
    cut(columns.names);
    cut(columns.numbers);
    cut(columns.words);
    cut(columns.notations);
    columns.lags = 0;
    return columns;
}

Expectation without_lags(Expectation expected) {
    const int width = std::exchange(expected.width, own_columns(expected.schema, expected.width));
    if (expected.schema.lags > 0) {
        expected.schema = without_lags(std::move(expected.schema), width);
    }
    return expected;
}

void settle_lags(Table& data, const Options& options, const Expectation& expected) {
    const int asked = options.has("lags") ? options.integer("lags") : 0;
    const int lags = expected.width > 0 ? expected.schema.lags : asked;
    if (options.has("lags") && asked != lags) {
        throw options.error("lags", "the model has ", lags, "; remove this key, or train a new model");
    }
    if (lags > 0 && !data.groups.empty()) {
        throw options.error("split_by", "lags make the rows one series, in which a group's past would be another "
                                        "group; remove it, or give each row its past as columns under model.given");
    }
    if (lags > 0 && (expected.width == 0 || data.rows.width() == own_columns(expected.schema, expected.width))) {
        add_lags(data, lags, expected.labels_wanted);
    }
}

std::vector<float> next_row(const Schema& columns, const std::vector<float>& row) {
    const auto width = static_cast<int>(row.size());
    const int own = own_columns(columns, width);
    std::vector<float> next(width, NAN);
    for (int col = own; col < width; ++col) {
        const float value = row[col - own];
        if (!holds_words(columns, col) || std::isnan(value)) {
            next[col] = value;
            continue;
        }
        // Each column has a list of its own.
        const auto index = static_cast<std::size_t>(value);
        const std::vector<std::string>& words = columns.words[col];
        const auto found =
            std::ranges::find(words, holds_words(columns, col - own) ? columns.words[col - own][index] : text(value));
        next[col] = found != words.end() ? static_cast<float>(found - words.begin()) : NAN;
    }
    return next;
}

} // namespace harmonium
