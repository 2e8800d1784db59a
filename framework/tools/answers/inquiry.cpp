#include "engine/data/words.hpp"
#include "engine/model/densities.hpp"
#include "engine/model/inference.hpp"
#include "tools/answers/answers.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/machine/gaps.hpp>

namespace harmonium {

const GapEffort& Inquiry::gap_effort() const {
    if (kept_effort) {
        return *kept_effort;
    }
    const Choice inference = chosen_inference(session, model.inference);
    const double precision = inference.options.real("precision");
    GapEffort effort{.precision = precision,
                     .most_sweeps = 500 / math::square(std::clamp(precision, 0.01, 0.15)),
                     .steps = 100,
                     .hints = known_modes(model),
                     .infer =
                         [&session = session, inference](const Target& target, Precision wanted, Random& random) {
                             const bool suits = session.make<Inference>(inference)->suits(target).has_value();
                             return infer(session, suits ? std::optional(inference) : std::nullopt, target, wanted,
                                          random.branch("inference"));
                         },
                     .most_work = inference.options.real("max_work"),
                     .host = &session};
    // A row may stand for many, which get a loader of their own.
    if (machine_of(*stage().model) != nullptr) {
        effort.starts = std::make_shared<std::optional<std::vector<Rows>>>();
    }
    return kept_effort.emplace(std::move(effort));
}

BatchLoader& Inquiry::loader() const {
    BatchLoader& all = rows.part().loader(session.backend());
    all.gap_effort = gap_effort();
    return all;
}

void Inquiry::warn_of_approximations() const {
    Result doubts;
    note_approximate_gaps(doubts, loader());
    if (!has_exact_weights(*stage().model)) {
        doubts.warnings.push_back(text("this ", stage().choice.name(),
                                       " is too large to sum out, so the answers rest on a lower bound of log p"));
    }
    for (const std::string& warning : doubts.warnings) {
        session.warn(warning);
    }
}

void Inquiry::warn_of_numbering(int sequences) const {
    const Table& input = rows.input();
    const auto numberings =
        std::span(input.numberings).first(std::min<std::size_t>(sequences, input.numberings.size()));
    if (const auto found = std::ranges::find(numberings, false, &Numbering::is_whole); found != numberings.end()) {
        session.warn(text(input.origin, ": the sequence ", in_quotes(input.row_names.at(found - numberings.begin())),
                          " has another number of residues than its name says, so its letters are numbered from 1; "
                          "give it as A2M, with its insertions in lower case, or correct the name's range"));
    }
}

void Inquiry::add_given_labels(std::vector<double>& log_weights, BatchLoader& asked,
                               std::span<const int> classes) const {
    if (std::ranges::all_of(classes, [](int given) { return given < 0; })) {
        return;
    }
    const std::vector<double> all = class_log_probabilities(*machine_of(*stage().model), asked);
    for (std::size_t row = 0; row < classes.size(); ++row) {
        log_weights[row] += classes[row] < 0 ? 0 : all[row * model.classes.size() + classes[row]];
    }
}

int Inquiry::column_at(int place) const {
    return model.preprocess.coding ? model.preprocess.coding->places()[place].column() : place;
}

const CodedColumn* Inquiry::bins_at(int place) const {
    const std::vector<CodedColumn>& all = rows.part().cells.columns;
    return place < std::ssize(all) && !all[place].bins.empty() ? &all[place] : nullptr;
}

const CodedColumn* Inquiry::bits_at(int place) const {
    const std::vector<CodedColumn>& all = rows.part().cells.columns;
    return place < std::ssize(all) && all[place].is_group() ? &all[place] : nullptr;
}

std::vector<float> Inquiry::table_row(int position) const {
    const std::optional<Rows>& table = rows.part().table;
    std::vector<float> row(table ? table->width() : 0);
    if (table) {
        table->read(position, view_of(row));
    }
    return row;
}

std::string Inquiry::spelled(int place, double value) const {
    const Pipeline& pipeline = model.preprocess;
    const int col = column_at(place);
    const double number = pipeline.invert(place, value);
    return cell_text(model.schema, col,
                     static_cast<float>(pipeline.coding ? pipeline.coding->rounded(col, number) : number));
}

void Inquiry::require_own_columns(std::string_view what) const {
    for (const Pipeline::Step& step : model.preprocess.steps()) {
        if (!step.plugin->plugin_abilities().masks) {
            throw InputError(what, " is about single cells, and the model's preprocessor ", step.choice.name(),
                             " mixes those of a row; train a model without it");
        }
    }
}

void Inquiry::require_no_covariates(std::string_view what) const {
    if (!stage().given.empty()) {
        throw InputError(what, " is about a distribution over all columns, and this model has none for its covariates; "
                               "change the rows yourself and `harmonium score` them");
    }
}

void require_single(const Stack& model, std::string_view command) {
    if (model.stages.size() > 1) {
        throw InputError(command, " needs the probability of a row, and a stack has none as a whole; use a single "
                                  "model, or the model dbm");
    }
    require_known_rows(model, command);
}

} // namespace harmonium
