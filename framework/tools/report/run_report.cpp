#include "tools/report/run_report.hpp"

#include "engine/io/files.hpp"
#include "engine/run/summary.hpp"
#include "host/defaults.hpp"
#include "tools/folder/folder.hpp"
#include "tools/report/figures.hpp"
#include "tools/report/histograms.hpp"
#include "tools/report/html.hpp"
#include "tools/report/pictures.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace harmonium {
namespace {

namespace fs = std::filesystem;

template <class T> T& named(std::vector<T>& list, std::string T::* name, const T& fresh) {
    const auto found = std::ranges::find(list, fresh.*name, name);
    return found != list.end() ? *found : list.emplace_back(fresh);
}

std::string label_of(Session& session, const Metric& metric) {
    if (metric.split == "model") {
        return metric.estimator == "weight_norm" ? "mean length of a hidden unit's weights" : "tuned learning rate";
    }
    const std::size_t dot = metric.estimator.find('.');
    return axis_label(session, metric.is_on_split() ? Kind::estimator : Kind::sampler, metric.estimator.substr(0, dot),
                      dot == std::string::npos ? "value" : metric.estimator.substr(dot + 1));
}

/// A chart for each estimator's value and each of the sampler's numbers, with a line for each split.
std::vector<Chart> curves_of(Session& session, const std::vector<Metric>& metrics) {
    std::vector<Chart> charts;
    for (const Metric& metric : metrics) {
        const auto& [moment, split, estimator, value] = metric;
        const bool is_split = metric.is_on_split();
        if (is_split && estimator.find('.') != std::string::npos) {
            continue;
        }
        Chart& chart = named(charts, &Chart::title,
                             {text(moment.layer, moment.layer.empty() ? "" : ": ", estimator), "training (epochs)"});
        if (chart.y_label.empty()) {
            chart.y_label = label_of(session, metric);
        }
        named(chart.series, &Series::name, {is_split ? split : "", {}})
            .points.push_back({static_cast<double>(moment.epoch), value});
    }
    // A count that never moves, such as a sampler's rejections, stands among the findings.
    std::erase_if(charts, [](const Chart& chart) {
        const std::vector<Point>& points = chart.series.front().points;
        return chart.title.find('.') != std::string::npos && points.size() > 1 &&
               std::ranges::count(points, points.front().y, &Point::y) == std::ssize(points);
    });
    return charts;
}

/// A true class, the class that was predicted in its place, and how often.
using Mistake = std::array<std::size_t, 3>;

std::vector<Mistake> mistakes_in(const Result& result, std::size_t classes) {
    std::vector<Mistake> mistakes;
    if (const auto all = result.series.find("confusion");
        all != result.series.end() && all->second.size() == classes * classes) {
        for (std::size_t cell = 0; cell < all->second.size(); ++cell) {
            if (all->second[cell] > 0 && cell / classes != cell % classes) {
                mistakes.push_back({cell / classes, cell % classes, static_cast<std::size_t>(all->second[cell])});
            }
        }
    } else if (const auto listed = result.series.find("mistakes"); listed != result.series.end()) {
        const std::vector<double>& numbers = listed->second;
        const auto is_class = [&](double number) { return number >= 0 && number < static_cast<double>(classes); };
        for (std::size_t at = 0; at + 2 < numbers.size(); at += 3) {
            if (is_class(numbers[at]) && is_class(numbers[at + 1]) && numbers[at + 2] > 0) {
                mistakes.push_back({static_cast<std::size_t>(numbers[at]), static_cast<std::size_t>(numbers[at + 1]),
                                    static_cast<std::size_t>(numbers[at + 2])});
            }
        }
    }
    std::ranges::stable_sort(mistakes, std::greater(), [](const Mistake& mistake) { return mistake[2]; });
    return mistakes;
}

void add_mistakes(Page& page, const Summary& summary, const Measurement& measurement) {
    constexpr std::size_t most_shown = 20;
    std::vector<Mistake> mistakes = mistakes_in(measurement.result, summary.classes.size());
    if (mistakes.empty()) {
        return;
    }
    mistakes.resize(std::min(mistakes.size(), most_shown));
    TextTable table{{"true", "predicted", "rows"}};
    for (const auto& [truth, predicted, count] : mistakes) {
        table.push_back({summary.classes[truth], summary.classes[predicted], text(count)});
    }
    page.heading(text("The commonest mistakes on the ", measurement.split, " rows"));
    page.table(table);
}

void add_confusion(Page& page, const Summary& summary, const Measurement& measurement) {
    constexpr std::size_t most_classes = 40;
    const auto counts = measurement.result.series.find("confusion");
    const std::size_t classes = summary.classes.size();
    if (classes > most_classes || counts == measurement.result.series.end() ||
        counts->second.size() != classes * classes) {
        add_mistakes(page, summary, measurement);
        return;
    }
    TextTable table{{"true \\ predicted"}};
    for (std::size_t row = 0; row < classes; ++row) {
        table.front().push_back(summary.classes[row]);
        table.push_back({summary.classes[row]});
        for (std::size_t col = 0; col < classes; ++col) {
            const double count = counts->second[row * classes + col];
            table.back().push_back(count == 0 ? "·" : text(count));
        }
    }
    page.heading(text("Confusion on the ", measurement.split, " rows"));
    page.table(table);
}

/// On the most held-out rows, with the columns that gain most first.
void add_imputation(Page& page, const Summary& summary) {
    constexpr std::size_t most_shown = 40;
    const auto last = std::ranges::find(summary.measurements.rbegin(), summary.measurements.rend(),
                                        defaults::table_measure, &Measurement::key);
    if (last == summary.measurements.rend()) {
        return;
    }
    std::multimap<double, std::vector<std::string>> lines;
    for (const auto& [key, pair] : last->result.series) {
        if (const std::size_t dot = key.find('.'); dot != std::string::npos && pair.size() == 2) {
            lines.insert({key.starts_with("accuracy") ? pair[1] - pair[0] : pair[0] - pair[1],
                          {key.substr(dot + 1), key.substr(0, dot), text(std::round(1000 * pair[0]) / 1000),
                           text(std::round(1000 * pair[1]) / 1000)}});
        }
    }
    TextTable table{{"column", "figure", "model", "mean or mode"}};
    for (const auto& [gain, line] : lines) {
        table.push_back(line);
    }
    table.resize(std::min(table.size(), most_shown + 1));
    page.heading("Imputation");
    page.paragraph(text(
        "Cells of the ", last->split,
        " rows were masked at random, and filled by the model. Accuracy is the "
        "share that it got right, and rmse its error in standard deviations.",
        lines.size() > most_shown ? text(" These are the best ", most_shown, " of ", lines.size(), " columns.") : ""));
    page.table(table);
}

void add_pictures(Page& page, const std::string& heading, const std::vector<Picture>& pictures, bool histograms) {
    bool has_heading = false;
    for (const Picture& picture : pictures) {
        if (picture.file.filename().string().starts_with(histogram_name) == histograms) {
            if (!std::exchange(has_heading, true)) {
                page.heading(heading);
            }
            page.picture(picture.file, picture.caption, picture.file.stem() == "logos");
        }
    }
}

void add_results(Page& page, const Summary& summary, const std::vector<Picture>& pictures) {
    if (summary.verdict) {
        page.heading("Verdict");
        page.paragraph(summary.verdict->sentence(warnings_of(summary).size()));
        for (const Verdict::Warning& warning : summary.verdict->warnings) {
            page.warning(warning.line());
        }
    }
    add_imputation(page, summary);
    add_pictures(page, "Columns", pictures, true);
    page.heading("The run");
    auto facts = summary.about;
    const double each = summary.updates > 0 ? 1e3 * summary.training_seconds / static_cast<double>(summary.updates) : 0;
    facts.emplace_back(
        "training",
        duration_text(summary.training_seconds) +
            (summary.updates > 0 ? text(" for ", summary.updates, " updates of ", rounded_error(each), " ms") : ""));
    page.facts(facts);
    if (summary.measurements.empty()) {
        return;
    }
    page.heading("Results");
    page.table(results_table(summary.measurements));
    for (const std::string& remark : remarks_on(summary.measurements)) {
        page.paragraph(remark);
    }
    for (const std::string& warning : warnings_of(summary.measurements)) {
        page.warning(warning);
    }
    for (const Measurement& measurement : summary.measurements) {
        const bool is_last =
            std::ranges::none_of(std::span(&measurement + 1, std::to_address(summary.measurements.end())),
                                 [&](const Measurement& later) { return later.key == measurement.key; });
        if (is_last) {
            add_confusion(page, summary, measurement);
        }
    }
}

void add_trials(Page& page, const std::vector<TrialRecord>& trials) {
    if (trials.empty()) {
        return;
    }
    TextTable table{{"trial", "validation log-likelihood", ""}};
    for (const TrialRecord& trial : trials) {
        table.push_back({trial.description, trial.remark.empty() ? rounded(trial.value) : "",
                         trial.is_chosen ? "chosen" : trial.remark});
    }
    page.heading("The search");
    page.table(table);
}

void add_findings(Session& session, Page& page, Figures& figures, const Summary& summary) {
    for (const auto& [section, results] : summary.findings) {
        for (const auto& [name, result] : results) {
            page.heading(text(section, ": ", name));
            std::vector<std::pair<std::string, std::string>> facts;
            facts.reserve(result.numbers.size());
            for (const auto& [field, value] : result.numbers) {
                facts.emplace_back(field, value == std::floor(value) ? text(value) : rounded(value));
            }
            page.facts(facts);
            for (const std::string& warning : result.warnings) {
                page.warning(warning);
            }
            for (const auto& [field, values] : result.series) {
                Series line{"", {}};
                for (const double value : values) {
                    line.points.push_back({static_cast<double>(line.points.size() + 1), value});
                }
                const Kind kind = section == "sampler" ? Kind::sampler : Kind::model;
                figures.add({text(name, ".", field),
                             axis_label(session, kind, name, field + ".index"),
                             axis_label(session, kind, name, field),
                             {line}},
                            Against::index);
            }
        }
    }
}

} // namespace

void write_run_report(Session& session, const fs::path& run) {
    const fs::path place = fs::canonical(run);
    Page page("Harmonium run: " + place.filename().string());
    const bool finished = fs::exists(run / folder::summary);
    const Summary summary = finished ? Summary::read(run / folder::summary) : Summary();
    const std::vector<Picture> pictures = list_pictures(run / folder::pictures);
    finished ? add_results(page, summary, pictures)
             : page.warning("This run has not finished. The page shows its last checkpoint.");

    Figures figures(page, run);
    const fs::path metrics = run / folder::metrics;
    if (const std::vector<Chart> charts =
            curves_of(session, parse_metrics(fs::exists(metrics) ? read_file(metrics) : "", metrics.string()));
        !charts.empty()) {
        page.heading("Curves");
        for (const Chart& chart : charts) {
            figures.add(chart, Against::epoch);
        }
    }
    add_pictures(page, "Pictures", pictures, false);
    add_trials(page, summary.trials);
    add_findings(session, page, figures, summary);
    if (fs::exists(run / folder::config)) {
        page.listing("The config, with every value spelled out", read_file(run / folder::config));
    }
    write_file(run / folder::report, page.html());
}

} // namespace harmonium
