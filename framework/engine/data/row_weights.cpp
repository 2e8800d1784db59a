#include "engine/data/row_weights.hpp"

#include "engine/data/words.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/data/reweighting.hpp>
#include <numeric>

namespace harmonium {

namespace {

/// The place that the training file's weights had among the values that its reader gave.
int weight_place(const Expectation& expected) {
    const int number = expected.schema.weight_number;
    const auto before = std::ranges::count_if(expected.schema.others,
                                              [&](const Schema::Other& other) { return other.number < number; });
    return std::clamp(number - 1 - static_cast<int>(before), 0, expected.width);
}

std::optional<int> find_weights(Host& host, const Table& data, const Options& options, const Expectation& expected) {
    if (options.has("weight")) {
        const std::optional<int> col = find_column(data, options.text("weight"));
        if (!col || holds_words(data.columns, *col)) {
            throw options.error("weight", data.origin, " has no column ", in_quotes(options.text("weight")),
                                " among its numbers; give its name or its number from 1, and do not ignore it");
        }
        return col;
    }
    if (expected.schema.weight.empty() || data.rows.width() <= expected.width) {
        return std::nullopt;
    }
    if (const std::vector<std::string>& names = data.columns.names; !names.empty() && !expected.schema.names.empty()) {
        const auto found = std::ranges::find(names, expected.schema.weight);
        return found != names.end() ? std::optional<int>(found - names.begin()) : std::nullopt;
    }
    if (data.rows.width() != expected.width + 1) {
        return std::nullopt;
    }
    host.notice(text(data.origin, ": ", column_text(data.columns, weight_place(expected)),
                     " is taken for the weights, as in training"));
    return weight_place(expected);
}

} // namespace

void expect_weight_column(ReadRequest& request, const Expectation& expected) {
    std::vector<Schema::Other>& others = request.columns.others;
    const auto own = std::ranges::find(others, expected.schema.weight_number, &Schema::Other::number);
    // With names, a later file may well lack it.
    if (own != others.end() && request.columns.names.empty()) {
        if (!request.columns.words.empty()) {
            request.columns.words.emplace(request.columns.words.begin() + weight_place(expected));
        }
        ++request.width;
    }
    if (own != others.end()) {
        others.erase(own);
    }
}

void take_weight_column(Host& host, Table& data, const Options& options, const Expectation& expected) {
    if (options.has("weight") + options.has("weights") + options.has("reweight.identity") > 1) {
        throw options.error("", "a row's weight comes from just one of weight, weights and reweight; keep one");
    }
    const std::optional<int> col = find_weights(host, data, options, expected);
    if (!col) {
        return;
    }
    data.weights.resize(data.rows.count());
    select_columns(data.rows, std::array{*col}).read(0, view_of(data.weights).as_column());

    data.columns.weight = column_name(data.columns, *col);
    data.columns.weight_number = number_among_others(data.columns, *col);
    leave_out_columns(data, {*col});
}

void settle_weights(Host& host, Table& data, const Options& options) {
    const std::vector<float>& weights = data.weights;
    std::vector<int> kept;
    for (int row = 0; row < std::ssize(weights); ++row) {
        if (!(weights[row] >= 0) || std::isinf(weights[row])) {
            throw InputError(
                options.has("weights") ? options.text("weights") : data.origin, ": row ", data.row_number(row),
                data.columns.weight.empty() ? "" : ", column " + in_quotes(data.columns.weight), ": the weight is ",
                std::isnan(weights[row]) ? "missing" : text(weights[row]), "; give each row a weight of at least 0");
        }
        if (weights[row] > 0) {
            kept.push_back(row);
        }
    }
    if (kept.size() < weights.size()) {
        host.notice(text(data.origin, ": left out ", weights.size() - kept.size(), " rows of weight 0"));
        data.keep(kept);
    }
}

void reweight(Host& host, Table& data, const Options& options) {
    if (options.has("reweight.identity")) {
        std::vector<float>& weights = data.weights;
        weights = neighbour_weights(host, data.rows, options.real("reweight.identity"));
        host.notice(text(data.origin, ": reweighted at an identity of ", options.text("reweight.identity"), ", its ",
                         weights.size(), " rows count as ",
                         std::llround(std::accumulate(weights.begin(), weights.end(), 0.0))));
    }
}

} // namespace harmonium
