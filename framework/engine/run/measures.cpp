#include "engine/run/measures.hpp"
#include "engine/model/inference.hpp"
#include "host/defaults.hpp"

#include <algorithm>

namespace harmonium {
namespace {

Rows filters_of(const Model& model) {
    for (Gallery& gallery : model.galleries()) {
        if (gallery.directions && gallery.vectors.count() > 0) {
            return std::move(gallery.vectors);
        }
    }
    throw InputError("this ", model.plugin_name(),
                     " has no filters to measure; give it hidden units, or remove this key");
}

/// The rows play no part, so every split has the same result.
void measure_filters(FilterMeasure& measure, const Model& model, const std::vector<Part*>& parts, Measurement made,
                     std::vector<Measurement>& out) {
    for (const Part* part : parts) {
        if (const std::optional<Pixels>& pixels = part->pixels) {
            if (!made.exhibit) {
                Rows filters = pixels->pipeline.directions_to_input_columns(filters_of(model));
                FilterFindings findings = measure.measure_filters(filters, pixels->shape);
                made.result = findings.result;
                made.exhibit = std::make_shared<FilterExhibit>(FilterExhibit{std::move(filters), std::move(findings)});
            }
            made.split = part->name;
            out.push_back(made);
        }
    }
}

/// An estimator sees a model as its bipartite machine where it has one.
void require_suitable(const Estimator& estimator, const Model& model, const Split& split) {
    if (dynamic_cast<const FilterMeasure*>(&estimator) != nullptr) {
        // A model that fits itself has nothing to show before it has done so.
        if (!model.train_keys().empty()) {
            filters_of(model);
        }
    } else if (const Rbm* machine = machine_of(model)) {
        require_abilities(estimator, abilities_for(*machine, split));
        estimator.require_applicable(*as_seen_by(estimator, *machine), split);
    } else if (const auto* measure = dynamic_cast<const ModelMeasure*>(&estimator)) {
        require_abilities(estimator, {.weights = !split.weights.empty(), .masks = split.rows.has_gaps()});
        measure->require_model(model);
    } else {
        throw InputError(model.plugin_name(), " is no RBM; measure it with ",
                         dynamic_cast<const Variational*>(&model) != nullptr
                             ? text(defaults::exact_measure, " or ", defaults::bound_measure)
                             : defaults::exact_measure);
    }
}

void require_measurable(const Estimator& estimator, const Model& model, const Split& split) {
    if (const auto* user = dynamic_cast<const UsesInference*>(&estimator);
        user != nullptr && machine_of(model) != nullptr) {
        user->require_measurable(*machine_of(model), split);
    }
}

void add_input_space(Measurement& measurement, const Part& part) {
    if (part.input_space && measurement.result.numbers.contains("value")) {
        measurement.result.numbers["value_input_space"] =
            measurement.result.numbers["value"] + part.input_space->log_determinant;
        measurement.input_space = part.input_space->name;
    }
}

void add_log_jacobian(Measurement& made, const Part& part) {
    for (const char* name : {"value", "joint"}) {
        if (made.is_log_likelihood && made.result.numbers.contains(name)) {
            made.result.numbers[name] += part.log_jacobian;
        }
    }
}

} // namespace

BatchLoader& Part::loader(Backend& backend, int rows) {
    if (!loader_) {
        loader_.emplace(backend, split);
    }
    loader_->reorder(evenly_spaced(rows, split.rows.count()));
    return *loader_;
}

Measures::Measures(Session& session, const std::vector<Choice>& choices, const Stack* whole, std::uint64_t seed)
    : session_(session), whole_(whole), seed_(seed) {
    for (const Choice& choice : choices) {
        std::unique_ptr<Estimator> estimator = session.make<Estimator>(choice);
        auto* measure = &dynamic_cast<Measure&>(*estimator);
        measures_.push_back({choice, std::move(estimator), measure});
    }
}

bool Measures::any_log_likelihood() const {
    return std::ranges::any_of(measures_, [](const Entry& entry) { return entry.measure->is_log_likelihood(); });
}

void require_rows(const Model& model, const Split& split) {
    at_place(split.origin, [&] { require_abilities(model, {.masks = split.rows.has_gaps()}); });
    model.require_rows(split);
}

void require_applicable(const Choice& choice, const Estimator& estimator, const Model& model, const Split& split) {
    try {
        require_suitable(estimator, model, split);
    } catch (const InputError& error) {
        throw choice.options.error("", error.what());
    }
}

bool applies(const Estimator& estimator, const Model& model, const Split& split) {
    try {
        require_suitable(estimator, model, split);
        require_measurable(estimator, model, split);
        return true;
    } catch (const InputError&) {
        return false;
    }
}

void Measures::require_applicable(const Model& model, const Part& part) const {
    for (const Entry& entry : measures_) {
        if (part.name == "noise") {
            continue;
        }
        if (dynamic_cast<const FilterMeasure*>(entry.estimator.get()) != nullptr && !part.pixels) {
            throw entry.choice.options.error(
                "", entry.choice.name(),
                " measures filters as pictures, and these rows are none; train with data.shape, "
                "such as \"14 14\", and with one type of visible unit; in a stack, measure the first layer");
        }
        harmonium::require_applicable(entry.choice, *entry.estimator, model, part.split);
        at_place(entry.choice.options.path(), [&] { require_measurable(*entry.estimator, model, part.split); });
    }
}

std::vector<Measurement> Measures::measure(const Model& model, const std::string& layer,
                                           const std::vector<Part*>& parts, const Random& random, int rows) {
    std::vector<Measurement> measurements;
    for (const Entry& entry : measures_) {
        Measure& measure = *entry.measure;
        const std::string scope = measure.describes_stack() ? "" : layer;
        const Measurement blank{.split = {},
                                .key = text(scope, scope.empty() ? "" : ".", entry.choice.name()),
                                .result = {},
                                .better = measure.better(),
                                .is_log_likelihood = measure.is_log_likelihood(),
                                .layer = scope,
                                .tendency = measure.tendency()};
        if (auto* of_filters = dynamic_cast<FilterMeasure*>(entry.estimator.get())) {
            measure_filters(*of_filters, model, parts, blank, measurements);
        } else {
            measure_rows(entry, model, parts, random.branch(entry.choice.name()), rows, blank, measurements);
        }
    }
    return measurements;
}

Particles Measures::particles_for(const Model& model, const Split& rows, Random random) const {
    if (whole_ != nullptr && whole_->stages.back().model.get() == &model) {
        return particles_of(session_, *whole_, &rows, seed_);
    }
    constexpr int samples_for_a_measure = 200;
    const Rbm& rbm = *machine_of(model);
    const Target target{rbm, hints_from(rbm, rows, random)};
    return infer(session_, whole_ != nullptr ? whole_->inference : std::nullopt, target, {samples_for_a_measure},
                 random);
}

void Measures::measure_rows(const Entry& entry, const Model& model, const std::vector<Part*>& parts, Random random,
                            int rows, const Measurement& blank, std::vector<Measurement>& out) {
    const auto& [choice, estimator, measure] = entry;
    const std::shared_ptr<const Rbm> machine =
        machine_of(model) != nullptr ? as_seen_by(*estimator, *machine_of(model)) : nullptr;
    auto* of_model = dynamic_cast<ModelMeasure*>(estimator.get());
    machine != nullptr ? measure->prepare(*machine, random) : of_model->prepare_model(model, random);
    std::optional<Estimate> log_z;
    if (auto* user = dynamic_cast<UsesInference*>(estimator.get());
        user != nullptr && machine != nullptr && user->needs_inference() && !parts.empty()) {
        const Particles particles = particles_for(model, parts.front()->split, random);
        user->use(*machine, particles, random);
        log_z = blank.is_log_likelihood ? std::optional(particles.log_z) : std::nullopt;
    }
    for (Part* part : parts) {
        if (part->name == "noise" && !applies(*estimator, model, part->split)) {
            continue;
        }
        Random for_split = random.branch(part->name);
        BatchLoader& loader =
            (measure->describes_stack() && part->by_means ? *part->by_means : *part).loader(session_.backend(), rows);
        loader.gap_effort = {.host = &session_};
        if (auto* user = dynamic_cast<UsesCells*>(estimator.get())) {
            user->use({part->cells.columns, part->cells.names, part->table ? &*part->table : nullptr});
        }
        if (whole_ != nullptr && whole_->stages.back().model.get() == &model) {
            loader.gap_effort.hints = known_modes(*whole_);
        }
        Measurement& made = out.emplace_back(blank);
        made.split = part->name;
        made.log_z = log_z;
        made.result = machine != nullptr ? measure->measure(*machine, loader, for_split)
                                         : of_model->measure_model(model, loader, for_split);
        add_log_jacobian(made, *part);
        // A probability of discrete units is the same in every space.
        if (made.is_log_likelihood && !model.is_discrete()) {
            add_input_space(made, *part);
        }
    }
}

void add_noise_gaps(std::vector<Measurement>& measurements) {
    for (Measurement& test : measurements) {
        for (const Measurement& noise : measurements) {
            if (test.split == "test" && noise.split == "noise" && test.key == noise.key && test.is_log_likelihood) {
                test.result.numbers["noise_gap"] = test.result.numbers.at("value") - noise.result.numbers.at("value");
            }
        }
    }
}

} // namespace harmonium
