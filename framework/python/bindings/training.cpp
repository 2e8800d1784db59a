#include "engine/model/model_file.hpp"
#include "engine/model/stage_file.hpp"
#include "engine/run/application.hpp"
#include "engine/run/checkpoint.hpp"
#include "engine/run/trainable.hpp"
#include "engine/run/trainer.hpp"
#include "python/bindings/call.hpp"
#include "python/bindings/table.hpp"
#include "tools/choose/choose.hpp"
#include "tools/fitted/fit.hpp"

namespace harmonium::python {
namespace {

/// A model, and what the files of a run folder would say of it.
struct Outcome {
    Archive model{};
    std::string summary{};
    std::string curves{};
    std::string config{};
};

Setup prepare(Session& session, const Node& config, const GivenRows& given, bool chooses) {
    return chooses ? choose_run(session, config, given) : prepare_run(session, config, given);
}

Setup prepare_copies(Session& session, const Node& config, const GivenRows& given, bool chooses) {
    const Table& rows = *given.at("train");
    const bool goes_by_place = std::ranges::any_of(std::array{"only", "labels", "weights"}, [&](const char* key) {
        return !config.at(text("data.", key)).empty() || !config.at(text("data.train.", key)).empty();
    });
    const std::optional<Table> copies = goes_by_place ? std::nullopt : as_copies(rows);
    if (!copies) {
        return prepare(session, config, given, chooses);
    }
    GivenRows copied = given;
    copied["train"] = &*copies;
    try {
        Setup setup = prepare(session, config, copied, chooses);
        setup.plan.data.given = given;
        if (setup.plan.data.has("validation") &&
            std::ranges::any_of(rows.weights, [](float weight) { return weight > 1; })) {
            session.warn("in so small a table a whole sample_weight counts as copies, and some are set aside while "
                         "others train, which flatters the verdict; judge the model on rows of their own");
        }
        return setup;
    } catch (const InputError&) {
        prepare(session, config, given, chooses); // Its message numbers the rows as the user does.
        throw;
    }
}

Outcome train_prepared(Session& session, Setup& setup, const std::optional<std::filesystem::path>& out,
                       Existing existing) {
    Outcome outcome{.config = to_info(setup.plan.resolved())};
    Fit done = fit_run(session, setup, out, existing);
    outcome.summary = done.summary ? done.summary->json() : "";
    outcome.curves = std::move(done.curves);
    outcome.model = to_archive(setup.model);
    return outcome;
}

nb::tuple fit(Call& call, const GivenRows& given, bool chooses, bool takes_copies,
              const std::optional<std::filesystem::path>& out, Existing existing) {
    Outcome outcome = call.run([&](Session& session) {
        if (out) {
            folder::require_free(*out, existing);
        }
        const Node config =
            out && existing == Existing::resume ? with_rules_of(*out / folder::checkpoint, call.config) : call.config;
        Setup setup = (takes_copies ? prepare_copies : prepare)(session, config, given, chooses);
        return train_prepared(session, setup, out, existing);
    });
    return nb::make_tuple(to_python(std::move(outcome.model)), to_str(outcome.summary), to_str(outcome.curves),
                          to_str(outcome.config));
}

constexpr auto training_entries = "training";

/// Takes up those of the chains, the momentum and the like that an earlier call has left in the archive.
void restore_training(Stage& stage, const Archive& earlier) {
    const auto first = earlier.tensors.lower_bound(training_entries);
    if (first == earlier.tensors.end() || !first->first.starts_with(training_entries)) {
        return;
    }
    Tensors fresh;
    State saving = State::saving(fresh).child(training_entries);
    stage.model->training_state(saving);
    Tensors all(first, earlier.tensors.end());
    all.merge(fresh);
    restore_stage(stage, earlier, 0);
    State restoring = State::restoring(all).child(training_entries);
    at_place("the sampler or the optimizer has changed since the last partial_fit",
             [&] { stage.model->training_state(restoring); });
}

Split rows_to_train_on(Session& session, Stack& stack, const Table& rows, std::uint64_t seed) {
    Node node{.path = "data"};
    node.add("missing", stack.input_means.empty() ? "keep" : "mean");
    Application applied(session, stack, 0, seed, Application::Purpose::measure, memory_source(node, {}), &rows);
    return applied.part().split;
}

/// Trains a model on, by the config's `train`. Rows that are `bare` are in its space already, and go unchecked.
Archive train_on(Call& call, Session& session, const Archive& earlier, Table& rows, bool bare) {
    const std::uint64_t seed = read_seed(call.config);
    Stack stack = from_archive(session, earlier, "the model");
    stack.warnings.clear(); // They are of the model as it was.
    Stage& stage = stack.stages.front();
    if (stack.stages.size() > 1 || stage.model->train_keys().empty()) {
        throw InputError("partial_fit needs a single model that learns by updates; use fit");
    }
    Parts parts;
    parts.emplace_back("train", bare ? Split{"X", std::move(rows.rows)} : rows_to_train_on(session, stack, rows, seed));
    LayerPlan layer{.name = {},
                    .input = {},
                    .model = stage.choice,
                    .train = TrainPlan::read(session, call.config.at("train"), *stage.model),
                    .evaluate = {}};
    layer.model.options.set("from", "memory");
    layer.train.monitors.clear();
    layer.train.complete(parts.front().split.rows.count(), {"train"});
    if (!bare) {
        require_trainable(session, layer.train, *stage.model, parts);
    }
    Metrics metrics;
    Trainer trainer(session, layer, stage, parts, {}, Random(seed, "further"), metrics);
    restore_training(stage, earlier);
    call.snapshot = [&] {
        Archive archive = to_archive(stack);
        State state = State::saving(archive.tensors).child(training_entries);
        stage.model->training_state(state);
        return archive;
    };
    try {
        trainer.advance([&] { return call.should_stop(); });
    } catch (const Interrupted&) {
        trainer.require_finite();
    }
    if (!bare) {
        trainer.conclude();
    }
    return std::exchange(call.snapshot, nullptr)();
}

} // namespace

void bind_training(nb::module_& module) {
    nb::enum_<Existing>(module, "Existing")
        .value("refuse", Existing::refuse)
        .value("resume", Existing::resume)
        .value("replace", Existing::replace);
    module.def("fit", &fit);
    module.def("train_on", [](Call& call, const nb::tuple& model, Table& rows, bool bare) {
        const Archive earlier = archive_of(model);
        return to_python(call.run([&](Session& session) { return train_on(call, session, earlier, rows, bare); }));
    });
}

} // namespace harmonium::python
