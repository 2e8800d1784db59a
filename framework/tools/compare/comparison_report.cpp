#include "tools/compare/comparison_report.hpp"

#include "engine/io/files.hpp"
#include "engine/io/json.hpp"
#include "engine/io/markup.hpp"
#include "tools/compare/comparison_charts.hpp"
#include "tools/compare/tabulation.hpp"
#include "tools/compare/tuning_warnings.hpp"
#include "tools/folder/folder.hpp"
#include "tools/report/html.hpp"
#include "tools/report/pictures.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium {
namespace {

namespace fs = std::filesystem;

void add_pictures(Page& page, const std::vector<Cell>& cells) {
    page.heading("Filters and samples of each variant's first run");
    for (const Cell& cell : cells) {
        for (const Picture& picture : cell.finished.empty()
                                          ? std::vector<Picture>()
                                          : list_pictures(cell.finished.front()->folder / folder::pictures)) {
            if (const fs::path kind = picture.file.stem();
                kind == "filters" || kind == "fits" || kind == "samples" || kind == "axes" || kind == "density") {
                page.picture(picture.file, text(cell.name, " — ", picture.caption));
            }
        }
    }
}

/// None for a job that tuning passed over, since no table shows it.
std::vector<std::string> warnings_of_job(const Outcome& outcome) {
    if (!outcome.chosen) {
        return {};
    }
    std::vector<std::string> warnings = warnings_of(outcome.summary);
    if (outcome.summary.verdict) {
        for (const Verdict::Warning& warning : outcome.summary.verdict->warnings) {
            warnings.push_back(warning.line());
        }
    }
    return warnings;
}

/// The jobs' own output goes to their logs, and many say the same.
void warn_of_jobs(Session& session, const std::vector<Outcome>& outcomes) {
    const auto warns = [](const Outcome& outcome) { return !warnings_of_job(outcome).empty(); };
    if (const auto first = std::ranges::find_if(outcomes, warns); first != outcomes.end()) {
        session.warn(text("the report lists warnings from ", std::ranges::count_if(outcomes, warns),
                          " of the jobs; the first, from ", in_quotes(first->job.name), ": ",
                          warnings_of_job(*first).front()));
    }
}

std::vector<std::string> troubles_of(const std::vector<Outcome>& outcomes) {
    std::vector<std::string> troubles;
    for (const Outcome& outcome : outcomes) {
        if (!outcome.failure.empty()) {
            troubles.push_back(text(outcome.job.name, " failed: ", outcome.failure));
        }
        for (const std::string& warning : warnings_of_job(outcome)) {
            troubles.push_back(text(outcome.job.name, ": ", warning));
        }
    }
    const auto waiting = std::ranges::count_if(
        outcomes, [](const Outcome& outcome) { return !outcome.finished && outcome.failure.empty(); });
    if (waiting > 0) {
        troubles.push_back(text(waiting, " of ", outcomes.size(),
                                " jobs have not run yet; `harmonium report` merges them once they have"));
    }
    return troubles;
}

std::string csv_of(const TextTable& table) {
    std::string csv;
    for (const auto& row : table) {
        csv += csv_line(row);
    }
    return csv;
}

/// The lines of results.csv as objects, with numbers as numbers.
Json objects_of(const TextTable& table) {
    const std::set<std::string> numeric{"seed", "fold", "value", "stderr", "value_input_space", "noise_gap"};
    Json objects = Json::array();
    for (std::size_t row = 1; row < table.size(); ++row) {
        Json& object = objects.emplace_back();
        for (std::size_t col = 0; col < table[row].size(); ++col) {
            if (const std::string& cell = table[row][col]; !cell.empty()) {
                const Json number = Json::parse(cell, nullptr, false);
                object[table[0][col]] =
                    numeric.contains(table[0][col]) ? (number.is_number() ? number : Json()) : Json(cell);
            }
        }
    }
    return objects;
}

} // namespace

ComparisonResults write_comparison_report(Session& session, const fs::path& comparison) {
    const Manifest manifest = Manifest::read(comparison);
    const std::vector<Outcome> outcomes = read_outcomes(session, comparison, manifest);
    const std::vector<Cell> cells = cells_of(outcomes);
    const std::string split = main_split(cells);
    const TextTable means = means_table(cells, split);
    const TextTable differences = differences_table(cells);
    const TextTable results = results_rows(outcomes);
    std::vector<std::string> troubles = space_warnings(cells);
    std::ranges::move(tuning_warnings(outcomes, cells), std::back_inserter(troubles));
    std::ranges::move(also_warnings(outcomes), std::back_inserter(troubles));
    std::ranges::for_each(troubles, [&](const std::string& trouble) { session.warn(trouble); });
    warn_of_jobs(session, outcomes);
    std::ranges::move(troubles_of(outcomes), std::back_inserter(troubles));
    const bool has_folds = std::ranges::any_of(manifest.jobs, [](const Job& job) { return job.fold > 0; });
    const std::string on_means =
        text("Means ± standard errors over ", has_folds ? "seeds and folds" : "seeds", ", on the ", split, " rows.");
    const std::string on_differences =
        text("Paired differences with 95% intervals; * marks one that leaves out 0.",
             has_folds ? " Folds share training rows, so the intervals are somewhat too narrow." : "");

    write_file(comparison / tables::results, csv_of(results));
    write_file(comparison / tables::jobs, csv_of(job_rows(outcomes, manifest.tune_by)));
    write_file(comparison / tables::markdown, markdown_table(means));
    write_file(comparison / tables::latex, latex_table(means));

    Page page("Harmonium comparison: " + fs::canonical(comparison).filename().string());
    page.heading("Results");
    page.paragraph(on_means);
    page.table(means);
    std::set<std::string> remarks;
    for (const Outcome& outcome : outcomes) {
        std::ranges::copy(remarks_on(outcome.summary.measurements), std::inserter(remarks, remarks.end()));
    }
    std::ranges::for_each(remarks, [&](const std::string& remark) { page.paragraph(remark); });
    std::ranges::for_each(troubles, [&](const std::string& trouble) { page.warning(trouble); });
    if (!differences.empty()) {
        page.heading(cells.front().job().variant.empty() ? "Differences from the first cell"
                                                         : "Differences from the first variant");
        page.paragraph(on_differences);
        page.table(differences);
    }
    for (const std::string other : {"validation", "train"}) {
        if (const TextTable table = means_table(cells, other); other != split && table.front().size() > 1) {
            page.heading(text("On the ", other, " rows"));
            page.table(table);
        }
    }
    Figures figures(page, comparison);
    add_grid_charts(session, page, figures, cells, split);
    add_curves(session, page, figures, cells);
    add_pictures(page, cells);
    page.listing("The config", manifest.config);
    write_file(comparison / folder::report, page.html());

    return {.text = text(on_means, "\n", aligned(means),
                         differences.empty() ? "" : text("\n", on_differences, "\n", aligned(differences))),
            .json = json_text({{"results", objects_of(results)}, {"warnings", troubles}}) + '\n',
            .failed = static_cast<int>(
                std::ranges::count_if(outcomes, [](const Outcome& outcome) { return !outcome.failure.empty(); }))};
}

} // namespace harmonium
