#include "tools/compare/tabulation.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <fmt/format.h>

namespace harmonium {
namespace {

/// A number that a finished job may have.
struct Column {
    std::string title;
    std::string split;
    std::string key;
    std::string field;

    bool operator==(const Column&) const = default;

    std::optional<double> of(const Outcome& outcome) const {
        const Measurement* made = outcome.find(split, key);
        if (made == nullptr) {
            return std::nullopt;
        }
        const auto found = made->result.numbers.find(is_in_input_space() && outcome.space.is_input() ? "value" : field);
        return found != made->result.numbers.end() ? std::optional(found->second) : std::nullopt;
    }

    std::vector<double> of(const Cell& cell) const {
        std::vector<double> values;
        for (const Outcome* outcome : cell.finished) {
            if (const std::optional<double> value = of(*outcome)) {
                values.push_back(*value);
            }
        }
        return values;
    }

    bool is_in_input_space() const { return field == "value_input_space"; }
};

/// One cell's values less another's, paired by seed and fold.
struct Differences {
    std::vector<double> values{};
    /// Why there are none, although both have values.
    std::string obstacle{};
};

Differences differences_of(const Cell& cell, const Cell& reference, const Column& column) {
    Differences found;
    for (const Outcome* outcome : cell.finished) {
        const auto partner = std::ranges::find_if(reference.finished, [&](const Outcome* other) {
            return other->job.seed == outcome->job.seed && other->job.fold == outcome->job.fold;
        });
        const Measurement* own = outcome->find(column.split, column.key);
        const Measurement* theirs =
            partner != reference.finished.end() ? (*partner)->find(column.split, column.key) : nullptr;
        const std::string field = column.is_in_input_space() ? "value" : column.field;
        if (own == nullptr || theirs == nullptr || !own->result.numbers.contains(field) ||
            !theirs->result.numbers.contains(field)) {
            continue;
        }
        const Space& other = (*partner)->space;
        if (const std::string why = column.is_in_input_space() ? outcome->space.input_obstacle(*own, other, *theirs)
                                                               : outcome->space.obstacle(*own, other);
            !why.empty()) {
            return {.obstacle = why};
        }
        found.values.push_back(column.is_in_input_space()
                                   ? value_toward_input(*own) - value_toward_input(*theirs)
                                   : own->result.numbers.at(field) - theirs->result.numbers.at(field));
    }
    return found;
}

/// The first variant's cell with the same grid values or, for a grid without variants, the first cell.
const Cell& reference_of(const Cell& cell, const std::vector<Cell>& cells) {
    if (cell.job().variant.empty()) {
        return cells.front();
    }
    return *std::ranges::find_if(cells, [&](const Cell& other) { return other.job().grid == cell.job().grid; });
}

std::vector<Column> columns_of(const std::vector<Cell>& cells, const std::string& split) {
    std::vector<Column> columns;
    const auto add = [&](const Column& column) {
        if (std::ranges::count(columns, column) == 0) {
            columns.push_back(column);
        }
    };
    for (const Cell& cell : cells) {
        for (const Measurement& made :
             cell.finished.empty() ? std::span<const Measurement>() : cell.finished.front()->summary.measurements) {
            if (made.split != split) {
                continue;
            }
            add({made.key, split, made.key, "value"});
            if (made.result.numbers.contains("value_input_space")) {
                add({made.key + " in input space", split, made.key, "value_input_space"});
            }
            if (made.result.numbers.contains("noise_gap")) {
                add({made.key + " on noise", "noise", made.key, "value"});
                add({made.key + " gap", split, made.key, "noise_gap"});
            }
            for (const std::string& name : cell.finished.front()->further_numbers(made)) {
                add({text(made.key, ".", name), split, made.key, name});
            }
        }
    }
    return columns;
}

/// Enough decimals for two digits of an uncertainty.
int decimals_for(double uncertainty) {
    return std::clamp(1 - static_cast<int>(std::floor(std::log10(uncertainty))), 0, 8);
}

std::string estimate_text(const std::vector<double>& values) {
    if (values.empty()) {
        return "";
    }
    const MeanOfRuns estimate(values);
    if (!std::isnormal(estimate.error)) {
        return rounded(estimate.mean);
    }
    return fmt::format("{0:.{2}f} ± {1:.{2}f}", estimate.mean, estimate.error, decimals_for(estimate.error));
}

std::string interval_text(const std::vector<double>& differences) {
    if (differences.empty()) {
        return "";
    }
    const MeanOfRuns estimate(differences);
    if (!std::isnormal(estimate.error)) {
        return fmt::format("{:+.4g}", estimate.mean);
    }
    const double reach =
        estimate.error * quantile(boost::math::students_t(static_cast<double>(differences.size() - 1)), 0.975);
    return fmt::format("{0:+.{3}f} [{1:+.{3}f}, {2:+.{3}f}]{4}", estimate.mean, estimate.mean - reach,
                       estimate.mean + reach, decimals_for(reach), std::abs(estimate.mean) > reach ? " *" : "");
}

double milliseconds_per_update(const Summary& summary) {
    return 1e3 * summary.training_seconds / static_cast<double>(summary.updates);
}

std::string time_text(const Cell& cell) {
    std::vector<double> times;
    for (const Outcome* outcome : cell.finished) {
        if (outcome->summary.updates > 0) {
            times.push_back(milliseconds_per_update(outcome->summary));
        }
    }
    return times.empty() ? "" : fmt::format("{:.3f}", mean_of(times));
}

std::string runs_text(const Cell& cell) {
    const auto failed =
        std::ranges::count_if(cell.unfinished, [](const Outcome* outcome) { return !outcome->failure.empty(); });
    const auto waiting = std::ssize(cell.unfinished) - failed;
    return text(cell.finished.size(), failed > 0 ? text(", ", failed, " failed") : "",
                waiting > 0 ? text(", ", waiting, " not run") : "");
}

/// The values that tuning chose most often.
std::string tuned_text(const Cell& cell) {
    std::map<std::string, std::size_t> counts;
    for (const Outcome* outcome : cell.finished) {
        ++counts[settings_text(outcome->job.tune)];
    }
    const auto usual = std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second);
    if (usual == counts.end()) {
        return "";
    }
    return usual->first + (counts.size() > 1 ? text(" (", usual->second, " of ", cell.finished.size(), ")") : "");
}

std::vector<std::string> paths_of(const std::vector<Outcome>& outcomes) {
    std::set<std::string> paths;
    for (const Outcome& outcome : outcomes) {
        for (const Settings* settings : {&outcome.job.grid, &outcome.job.tune}) {
            std::ranges::transform(*settings, std::inserter(paths, paths.end()), &Settings::value_type::first);
        }
    }
    return {paths.begin(), paths.end()};
}

/// A job's variant, seed and fold, then `middle`, then its value of each path, then `last`.
std::vector<std::string> line_of(const Job& job, const std::vector<std::string>& middle,
                                 const std::vector<std::string>& paths, const std::vector<std::string>& last) {
    std::vector<std::string> line{job.variant, text(job.seed), text(job.fold)};
    line.insert(line.end(), middle.begin(), middle.end());
    Settings settings = job.tune;
    settings.insert(job.grid.begin(), job.grid.end());
    std::ranges::transform(paths, std::back_inserter(line), [&](const std::string& path) { return settings[path]; });
    line.insert(line.end(), last.begin(), last.end());
    return line;
}

std::vector<std::string> header_of(std::vector<std::string> first, const std::vector<std::string>& paths,
                                   const std::vector<std::string>& last) {
    first.insert(first.begin(), {"variant", "seed", "fold"});
    first.insert(first.end(), paths.begin(), paths.end());
    first.insert(first.end(), last.begin(), last.end());
    return first;
}

std::string number_in(const Measurement* made, const std::string& field) {
    return made != nullptr && made->result.numbers.contains(field) ? text(made->result.numbers.at(field)) : "";
}

} // namespace

MeanOfRuns::MeanOfRuns(std::span<const double> values) : mean(mean_of(values)) {
    double squares = 0;
    for (const double value : values) {
        squares += (value - mean) * (value - mean);
    }
    error = values.size() > 1 ? std::sqrt(squares / static_cast<double>(values.size() * (values.size() - 1)))
                              : std::nan("");
}

std::string main_split(const std::vector<Cell>& cells) {
    for (const char* split : {"test", "validation"}) {
        if (!columns_of(cells, split).empty()) {
            return split;
        }
    }
    return "train";
}

TextTable means_table(const std::vector<Cell>& cells, const std::string& split) {
    const std::vector<Column> columns = columns_of(cells, split);
    const bool is_main = split == main_split(cells);
    const bool is_tuned = std::ranges::any_of(cells, [](const Cell& cell) { return !cell.job().tune.empty(); });
    TextTable table{{"variant"}};
    std::ranges::transform(columns, std::back_inserter(table.front()), &Column::title);
    for (const Cell& cell : cells) {
        table.push_back({cell.name});
        for (const Column& column : columns) {
            table.back().push_back(estimate_text(column.of(cell)));
        }
        if (is_main) {
            table.back().insert(table.back().end(), {time_text(cell), runs_text(cell), tuned_text(cell)});
            table.back().resize(table.back().size() - (is_tuned ? 0 : 1));
        }
    }
    if (is_main) {
        table.front().insert(table.front().end(), {"ms/update", "runs", "tuned"});
        table.front().resize(table.back().size());
    }
    return table;
}

std::vector<CellValues> values_of(const std::vector<Cell>& cells, const std::string& split) {
    std::vector<CellValues> all;
    for (const Column& column : columns_of(cells, split)) {
        CellValues& own = all.emplace_back(
            CellValues{column.split == split ? text(column.title, " on ", split) : column.title, column.key,
                       column.title == text(column.key, ".", column.field) ? column.field : "value"});
        std::vector<const Cell*> firsts;
        for (const Cell& cell : cells) {
            const auto first = std::ranges::find_if(
                firsts, [&](const Cell* other) { return differences_of(cell, *other, column).obstacle.empty(); });
            own.spaces.push_back(first - firsts.begin());
            if (!own.values.emplace_back(column.of(cell)).empty() && first == firsts.end()) {
                firsts.push_back(&cell);
            }
        }
    }
    return all;
}

TextTable differences_table(const std::vector<Cell>& cells) {
    std::vector<Column> columns = columns_of(cells, main_split(cells));
    std::erase_if(columns, [](const Column& column) { return column.split == "noise"; });
    TextTable table{{"variant"}};
    std::ranges::transform(columns, std::back_inserter(table.front()), &Column::title);
    for (const Cell& cell : cells) {
        const Cell& reference = reference_of(cell, cells);
        if (&reference == &cell || cell.finished.empty() || reference.finished.empty()) {
            continue;
        }
        const std::string& variant = reference.job().variant;
        table.push_back({text(cell.name, " less ", variant.empty() ? reference.name : variant)});
        for (const Column& column : columns) {
            const Differences found = differences_of(cell, reference, column);
            table.back().push_back(found.obstacle.empty() ? interval_text(found.values) : "other space");
        }
    }
    return table.size() > 1 ? table : TextTable();
}

std::vector<std::string> space_warnings(const std::vector<Cell>& cells) {
    const std::vector<Column> columns = columns_of(cells, main_split(cells));
    std::vector<std::string> warnings;
    for (const Cell& cell : cells) {
        const Cell& reference = &reference_of(cell, cells) != &cell ? reference_of(cell, cells) : cells.front();
        for (const Column& column : columns) {
            const std::string why = column.title == column.key ? differences_of(cell, reference, column).obstacle : "";
            if (why.empty()) {
                continue;
            }
            const std::string deeper =
                differences_of(cell, reference, {"", column.split, column.key, "value_input_space"}).obstacle;
            warnings.push_back(text(
                column.key, " cannot rank ", in_quotes(cell.name), " against ", in_quotes(reference.name), ", since ",
                deeper.empty() ? text(why, "; compare ", in_quotes(column.key + " in input space")) : deeper));
        }
    }
    return warnings;
}

std::vector<std::string> also_warnings(const std::vector<Outcome>& outcomes) {
    std::set<std::string> offered;
    for (const Outcome& outcome : outcomes) {
        for (const Measurement& made : outcome.summary.measurements) {
            for (const auto& [name, number] : made.result.numbers) {
                offered.insert(text(made.key, ".", name));
            }
        }
    }
    std::vector<std::string> warnings;
    for (const std::string& name : offered.empty() ? std::vector<std::string>() : outcomes.front().also) {
        if (!offered.contains(name)) {
            warnings.push_back(text("compare.also: no job has the number ", in_quotes(name), "; choose from ",
                                    joined(std::vector(offered.begin(), offered.end())), ", and run with --resume"));
        }
    }
    return warnings;
}

TextTable results_rows(const std::vector<Outcome>& outcomes) {
    const std::vector<std::string> paths = paths_of(outcomes);
    TextTable table{
        header_of({"split", "estimator", "value"}, paths, {"stderr", "value_input_space", "noise_gap", "failure"})};
    for (const Outcome& outcome : outcomes) {
        if (outcome.chosen && !outcome.failure.empty()) {
            table.push_back(line_of(outcome.job, {"", "", ""}, paths, {"", "", "", outcome.failure}));
        }
        for (const Measurement& made : outcome.chosen ? outcome.summary.measurements : std::span<const Measurement>()) {
            table.push_back(line_of(outcome.job, {made.split, made.key, number_in(&made, "value")}, paths,
                                    {number_in(&made, "stderr"), number_in(&made, "value_input_space"),
                                     number_in(&made, "noise_gap"), ""}));
            for (const std::string& name : outcome.further_numbers(made)) {
                table.push_back(line_of(outcome.job, {made.split, text(made.key, ".", name), number_in(&made, name)},
                                        paths, {"", "", "", ""}));
            }
        }
    }
    return table;
}

TextTable job_rows(const std::vector<Outcome>& outcomes, const std::string& tune_by) {
    const std::vector<std::string> paths = paths_of(outcomes);
    TextTable table{header_of({"folder"}, paths, {"tuning_value", "chosen", "training_seconds", "updates", "failure"})};
    for (const Outcome& outcome : outcomes) {
        table.push_back(
            line_of(outcome.job, {job_folder("", outcome.job).string()}, paths,
                    {tune_by.empty() ? "" : number_in(outcome.judged_by(tune_by), outcome.tuning_field),
                     outcome.chosen ? "true" : "false", outcome.finished ? text(outcome.summary.training_seconds) : "",
                     outcome.finished ? text(outcome.summary.updates) : "", outcome.failure}));
    }
    return table;
}

} // namespace harmonium
