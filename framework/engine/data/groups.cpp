#include "engine/data/groups.hpp"

#include "engine/data/row_weights.hpp"
#include "host/config/node.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/data/reweighting.hpp>
#include <harmonium/data/text_file.hpp>

namespace harmonium {
namespace {

constexpr auto split_key = "split_by";
constexpr auto by_identity = "identity";

bool names_column(const Options& options) {
    return options.has(split_key) && options.text(split_key) != by_identity && options.text(split_key) != "rows";
}

} // namespace

void expect_group_column(ReadRequest& request, const Options& options) {
    if (!names_column(options) || request.split != "train") {
        return;
    }
    // The reader would pass over it as one that a saved model has left out, so the host matches the columns.
    if (request.width > 0) {
        request.seeks_label = std::ranges::any_of(request.columns.others, &Schema::Other::is_label);
        request.width = 0;
        request.columns = {};
    }
    request.takes_words = true;
    request.word_columns += text(request.word_columns.empty() ? "" : ", ", options.text(split_key));
}

void take_group_column(Table& data, const Options& options) {
    if (!names_column(options) || data.split != "train") {
        return;
    }
    const std::optional<int> col = find_column(data, options.text(split_key));
    if (!col) {
        throw options.error(split_key, data.origin, " has no column ", in_quotes(options.text(split_key)),
                            ", or it is the label or is ignored; give a column's name or number, ", by_identity,
                            " or rows");
    }
    std::vector<float> values(data.rows.count());
    select_columns(data.rows, std::array{*col}).read(0, view_of(values).as_column());
    std::map<float, int> numbers;
    int count = 0;
    for (const float value : values) {
        // A row of no group is one of its own.
        data.groups.push_back(std::isnan(value) ? count : numbers.try_emplace(value, count).first->second);
        count += data.groups.back() == count ? 1 : 0;
    }
    leave_out_columns(data, {*col});
}

std::vector<int> groups_to_keep(Host& host, const Table& data, const Options& options) {
    const bool is_usual = !data.columns.alphabet.empty() && !has_former_rules(options);
    if (options.has(split_key) ? options.text(split_key) != by_identity : !is_usual) {
        return data.groups;
    }
    const double identity =
        options.has("reweight.identity") ? options.real("reweight.identity") : parse_number(usual_identity).value_or(1);
    return neighbour_groups(host, data.rows, identity);
}

} // namespace harmonium
