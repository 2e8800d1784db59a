#include "engine/data/intake.hpp"
#include <harmonium/data/table.hpp>

#include "host/config/node.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/machine/batch_loader.hpp>
#include <set>
#include <utility>

namespace harmonium {
namespace {

/// Such as `the columns "a", "b", "c" and 7 more`.
std::string some_columns(const std::vector<std::string>& names) {
    constexpr std::size_t most = 3;
    std::vector<std::string> shown(std::min(names.size(), most));
    std::transform(names.begin(), names.begin() + std::ssize(shown), shown.begin(), in_quotes);
    return text(names.size() == 1 ? "the column " : "the columns ", joined(shown),
                names.size() > most ? text(" and ", names.size() - most, " more") : "");
}

std::vector<std::string> all_but(std::vector<std::string> names, const std::vector<std::string>& others) {
    const std::set<std::string> lookup(others.begin(), others.end());
    std::erase_if(names, [&](const std::string& name) { return lookup.contains(name); });
    return names;
}

void require_same_names(const std::vector<std::string>& names, const std::string& origin, const Options& options,
                        const Expectation& expected) {
    const std::vector<std::string>& wanted = expected.schema.names;
    const std::vector<std::string> unknown = all_but(names, wanted);
    const std::vector<std::string> absent = all_but(wanted, names);
    if (!unknown.empty() && !absent.empty()) {
        throw InputError(origin, ": it has ", some_columns(unknown), " where ", expected.owner, " has ",
                         some_columns(absent), "; mend the header, or pass over it with ", options.path("skip"),
                         " to take the columns in their order");
    }
    if (!unknown.empty()) {
        throw InputError(origin, ": it has ", some_columns(unknown), ", which ", expected.owner, " lacks; set ",
                         options.path("ignore"), " or ", options.path("label"), " to leave it out");
    }
    if (!absent.empty()) {
        throw InputError(origin, ": it lacks ", some_columns(absent), ", which ", expected.owner,
                         " has; add it, or check ", options.path("ignore"), " and ", options.path("label"));
    }
    for (const std::vector<std::string>* list : {&names, &wanted}) {
        std::set<std::string_view> seen;
        const auto again = std::ranges::find_if(*list, [&](const auto& name) { return !seen.insert(name).second; });
        if (again != list->end()) {
            throw InputError(origin, ": more than one column has the name ", in_quotes(*again),
                             ", so they cannot be matched by name; give them as ", expected.owner, " has them");
        }
    }
}

} // namespace

void add_absent_columns(Table& data, const Expectation& expected) {
    const int width = data.rows.width();
    const std::vector<std::string>& wanted = expected.schema.names;
    Schema& columns = data.columns;
    std::vector<int> order = evenly_spaced(0, width);
    if (expected.enough.empty()) {
        return;
    }
    if (!columns.names.empty() && !wanted.empty()) {
        std::vector<std::string> names = columns.names;
        for (int col = 0; col < expected.width; ++col) {
            if (!std::ranges::binary_search(expected.enough, col) && std::ranges::count(names, wanted[col]) == 0) {
                columns.names.push_back(wanted[col]);
                order.push_back(static_cast<int>(order.size()));
            }
        }
    } else if (width == std::ssize(expected.enough)) {
        order.assign(expected.width, width);
        for (int col = 0; col < width; ++col) {
            order[expected.enough[col]] = col;
        }
        columns.names.clear();
    }
    if (std::ssize(order) == width) {
        return;
    }
    const int all = std::ranges::max(order) + 1;
    data.rows = data.rows.mapped(all, [](ConstMatrix in, Matrix out) {
        for (int row = 0; row < in.rows; ++row) {
            std::fill(std::copy_n(in.row(row).data, in.cols, out.row(row).data), out.row(row).data + out.cols, NAN);
        }
    });
    columns.words.resize(columns.words.empty() ? 0 : all);
    columns.numbers.clear();
    keep_columns(data, order);
}

void leave_out_unknown_columns(Host& host, Table& data, const std::string& origin, const Expectation& expected,
                               bool is_file) {
    const Schema& known = expected.schema;
    const std::vector<std::string>& names = data.columns.names;
    if (known.names.empty() || names.size() <= known.names.size() || !all_but(known.names, names).empty()) {
        return;
    }
    const std::set<std::string_view> wanted(known.names.begin(), known.names.end());
    std::vector<int> unknown;
    std::vector<std::string> new_names;
    for (int col = 0; col < std::ssize(names); ++col) {
        if (!wanted.contains(names[col])) {
            unknown.push_back(col);
            if (std::ranges::count(known.others, names[col], &Schema::Other::name) == 0) {
                new_names.push_back(names[col]);
            }
        }
    }
    if (!new_names.empty() && !is_file) {
        return;
    }
    if (!new_names.empty()) {
        host.notice(text(origin, ": left out ", some_columns(new_names), ", which ", expected.owner, " lacks"));
    }
    leave_out_columns(data, unknown);
}

void match_columns(Host& host, Table& data, const std::string& origin, const Options& options,
                   const Expectation& expected) {
    if (data.image && expected.image && data.image.height != expected.image.height &&
        data.rows.width() == expected.width) {
        host.warn(text(origin, ": its pictures are ", data.image.height, " x ", data.image.width, ", but those of ",
                       expected.owner, " are ", expected.image.height, " x ", expected.image.width,
                       "; check that the pixels are in the same order"));
    }
    const std::vector<std::string>& wanted = expected.schema.names;
    if (wanted.empty()) {
        return;
    }
    if (data.columns.names.empty()) {
        if (data.rows.width() == std::ssize(wanted)) {
            host.notice(text(origin, ": its columns have no names, so they are taken for ", some_columns(wanted),
                             " of ", expected.owner, ", in that order"));
            data.columns.names = wanted;
        }
        return;
    }
    const std::vector<std::string> names = std::exchange(data.columns.names, wanted);
    if (names == wanted) {
        return;
    }
    require_same_names(names, origin, options, expected);
    std::map<std::string_view, int> places;
    for (const std::string& name : names) {
        places.emplace(name, places.size());
    }
    std::vector<int> order(wanted.size());
    std::ranges::transform(wanted, order.begin(), [&](const std::string& name) { return places[name]; });
    keep_columns(data, order);
    data.columns.names = wanted;
    host.notice(text(origin, ": its columns are put into the order of ", expected.owner, ", by their names"));
}

} // namespace harmonium
