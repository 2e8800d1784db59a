#include "tools/compare/outcomes.hpp"

#include "engine/io/files.hpp"
#include "engine/io/safetensors.hpp"
#include "host/config/reader.hpp"
#include "host/defaults.hpp"
#include "tools/folder/folder.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium {
namespace {

/// Higher is better, and a candidate with a run that has not finished loses to every other.
double merit_of(const std::vector<Outcome*>& runs, const std::string& estimator) {
    double sum = 0;
    for (const Outcome* run : runs) {
        const Measurement* judged = run->judged_by(estimator);
        if (judged == nullptr || !judged->result.numbers.contains("value") ||
            std::isnan(judged->result.numbers.at("value"))) {
            return -HUGE_VAL;
        }
        sum += judged->result.numbers.at(run->tuning_field) * (judged->better == Better::lower ? -1 : 1);
    }
    return sum;
}

using Candidates = std::map<Settings, std::vector<Outcome*>>;

void settle_space(const Candidates& candidates, const std::string& estimator) {
    std::vector<std::pair<Outcome*, const Measurement*>> judged;
    for (const auto& [values, runs] : candidates) {
        for (Outcome* run : runs) {
            if (const Measurement* made = run->judged_by(estimator)) {
                judged.emplace_back(run, made);
            }
        }
    }
    bool is_shifted = false;
    std::string why;
    for (const auto& [run, made] : judged) {
        const std::uint64_t seed = run->job.seed;
        const auto& [first, theirs] =
            *std::ranges::find(judged, seed, [](const auto& other) { return other.first->job.seed; });
        is_shifted = is_shifted || !run->space.obstacle(*made, first->space).empty();
        why = why.empty() ? run->space.input_obstacle(*made, first->space, *theirs) : why;
    }
    for (const auto& [run, made] : judged) {
        run->unranked = why;
        if (is_shifted && made->result.numbers.contains("value_input_space")) {
            run->tuning_field = "value_input_space";
        }
    }
}

Space space_of(Session& session, const Outcome& outcome) {
    const std::filesystem::path config = outcome.folder / folder::config;
    const std::filesystem::path model = outcome.folder / folder::model;
    const Node settings = std::filesystem::exists(config) ? read_config(config) : Node();
    const bool is_fitted = !settings.at("preprocess").empty() && std::filesystem::exists(model);
    return {session, settings, outcome.job.fingerprint, is_fitted ? read_safetensors(model).tensors : Tensors()};
}

void choose_candidates(std::vector<Outcome>& outcomes, const std::string& estimator) {
    std::map<std::string, Candidates> contests;
    for (Outcome& outcome : outcomes) {
        const Job& job = outcome.job;
        contests[text(job.cell(), job.shares_test_rows ? "" : text("\n", job.seed, "\n", job.fold))][job.tune]
            .push_back(&outcome);
    }
    for (const auto& [contest, candidates] : contests) {
        settle_space(candidates, estimator);
        // A contest with a job still to run has no winner yet, so that job stands for it.
        const auto rank = [&](const auto& candidate) {
            const bool is_open = std::ranges::any_of(
                candidate.second, [](const Outcome* run) { return !run->finished && run->failure.empty(); });
            return std::tuple(is_open, merit_of(candidate.second, estimator),
                              outcomes.data() - candidate.second.front());
        };
        for (Outcome* run : std::ranges::max_element(candidates, {}, rank)->second) {
            run->chosen = true;
        }
    }
}

} // namespace

const Measurement* Outcome::find(const std::string& split, const std::string& key) const {
    const auto found = std::ranges::find_if(
        summary.measurements, [&](const Measurement& made) { return made.split == split && made.key == key; });
    return found == summary.measurements.end() ? nullptr : &*found;
}

std::vector<std::string> Outcome::further_numbers(const Measurement& made) const {
    std::vector<std::string> names;
    for (const auto& [name, number] : made.result.numbers) {
        if (std::ranges::count(also, text(made.key, ".", name)) > 0) {
            names.push_back(name);
        }
    }
    return names;
}

const Measurement* Outcome::judged_by(const std::string& estimator) const {
    const Measurement* judged =
        summary.findings.contains("fit") ? find("validation", defaults::exact_measure) : nullptr;
    for (const Measurement& made : summary.measurements) {
        if (made.split == "validation" && (made.key == estimator || made.key == text(made.layer, ".", estimator))) {
            judged = &made; // the last is the top layer's
        }
    }
    return judged;
}

std::vector<Outcome> read_outcomes(Session& session, const std::filesystem::path& comparison,
                                   const Manifest& manifest) {
    std::vector<Outcome> outcomes;
    for (const Job& job : manifest.jobs) {
        Outcome& outcome = outcomes.emplace_back(Outcome{job, job_folder(comparison, job)});
        outcome.also = manifest.also;
        const std::filesystem::path stamp = outcome.folder / job_stamp;
        if (!std::filesystem::exists(stamp) || read_file(stamp) != job.stamp) {
            continue;
        }
        if (std::filesystem::exists(outcome.folder / folder::summary)) {
            outcome.summary = Summary::read(outcome.folder / folder::summary);
            outcome.space = space_of(session, outcome);
            outcome.finished = true;
        } else if (std::filesystem::exists(outcome.folder / job_failure)) {
            outcome.failure = read_file(outcome.folder / job_failure);
        }
    }
    choose_candidates(outcomes, manifest.tune_by);
    return outcomes;
}

std::vector<Cell> cells_of(const std::vector<Outcome>& outcomes) {
    std::vector<Cell> cells;
    for (const Outcome& outcome : outcomes) {
        if (!outcome.chosen) {
            continue;
        }
        if (cells.empty() || cells.back().name != outcome.job.cell()) {
            cells.push_back({outcome.job.cell()});
        }
        (outcome.finished ? cells.back().finished : cells.back().unfinished).push_back(&outcome);
    }
    return cells;
}

} // namespace harmonium
