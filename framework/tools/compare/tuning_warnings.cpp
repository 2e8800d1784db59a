#include "tools/compare/tuning_warnings.hpp"

#include <algorithm>
#include <harmonium/data/text_file.hpp>

namespace harmonium {
namespace {

/// The values that were tried for one path, in order.
using Tried = std::map<double, std::string>;

void warn_of_edges(const Cell& cell, const std::string& path, const Tried& tried, std::vector<std::string>& warnings) {
    for (const bool is_largest : {false, true}) {
        const auto& edge = is_largest ? *tried.rbegin() : *tried.begin();
        const auto count = std::ranges::count_if(cell.finished, [&](const Outcome* run) {
            return run->job.tune.contains(path) && run->job.tune.at(path) == edge.second;
        });
        // At 0 a setting is off, and nothing lies beyond.
        if (count > 0 && 2 * count >= std::ssize(cell.finished) && edge.first != 0) {
            warnings.push_back(text(in_quotes(cell.name), ": tuning chose ", path, " ", edge.second, " in ", count,
                                    " of ", cell.finished.size(), " runs, which is the edge of its values; try a ",
                                    is_largest ? "larger" : "smaller", " one too"));
        }
    }
}

} // namespace

std::vector<std::string> tuning_warnings(const std::vector<Outcome>& outcomes, const std::vector<Cell>& cells) {
    std::map<std::string, std::map<std::string, Tried>> tried;
    for (const Outcome& outcome : outcomes) {
        for (const auto& [path, value] : outcome.job.tune) {
            if (const std::optional<double> number = parse_number(value)) {
                tried[outcome.job.cell()][path][*number] = value;
            }
        }
    }
    std::vector<std::string> warnings;
    for (const Cell& cell : cells) {
        const auto unranked =
            std::ranges::find_if(cell.finished, [](const Outcome* run) { return !run->unranked.empty(); });
        if (unranked != cell.finished.end()) {
            warnings.push_back(text(in_quotes(cell.name),
                                    ": what tuning chose means nothing, since among its candidates ",
                                    (*unranked)->unranked, "; put these values under `grid`"));
            continue;
        }
        for (const auto& [path, values] : tried[cell.name]) {
            if (values.size() > 1) {
                warn_of_edges(cell, path, values, warnings);
            }
        }
    }
    return warnings;
}

} // namespace harmonium
