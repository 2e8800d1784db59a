#include "engine/run/trainable.hpp"

#include "host/defaults.hpp"

#include <algorithm>
#include <harmonium/toolkit/detail/learner.hpp>
#include <harmonium/toolkit/own_term.hpp>

namespace harmonium {
namespace {

/// The first of these estimators that applies, or none. `path` is the place that they would have in a config.
std::vector<Choice> first_applicable(Session& session, std::initializer_list<const char*> names,
                                     const std::string& path, const Model& model, const Split& split) {
    for (const char* name : names) {
        const Choice choice = session.choose(Kind::estimator, {.path = text(path, ".", name)}, name);
        if (applies(*session.make<Estimator>(choice), model, split)) {
            return {choice};
        }
    }
    return {};
}

void require_freezable(const TrainPlan& train, Model& model) {
    std::vector<std::string> names;
    if (const Rbm* machine = machine_of(model)) {
        names = parameter_names(*machine);
    } else {
        std::ranges::transform(model.learned_parameters(), std::back_inserter(names), &LearnedParameter::name);
    }
    for (const std::string& name : words_of(train.options.text("freeze"))) {
        if (std::ranges::count(names, name) == 0) {
            throw train.options.error("freeze", "the model has no parameter ", in_quotes(name), "; ",
                                      suggestion(name, names));
        }
    }
}

void require_room(Session& session, const TrainPlan& train, const Rbm& rbm, int training_rows) {
    if (session.backend().shares_host_memory()) {
        const double visible = rbm.visible().size();
        const double hidden = rbm.hidden().size();
        const double rows =
            train.sampler.options.real("chains") + std::min(train.options.integer("batch"), training_rows);
        require_memory(sizeof(float) * (3 * static_cast<double>(rbm.parameters.weights.view().size()) +
                                        3 * rows * (visible + hidden)),
                       text("training ", visible, " x ", hidden, " units with ", rows, " rows of batch and chains"));
    }
}

} // namespace

void settle_measures(Session& session, Plan& plan, std::size_t index, const Stage& stage, const Part& rows) {
    const Split& training = rows.split;
    const Model& model = *stage.model;
    TrainPlan& train = plan.layers[index].train;
    if (train.chooses_monitors && machine_of(model) == nullptr) {
        train.monitors = first_applicable(session, {defaults::exact_measure}, train.monitor.path(), model, training);
    }
    if (index + 1 < plan.layers.size()) {
        return;
    }
    // A model that fits itself stands beside RBMs in a comparison, and so takes their config.
    const bool is_guest = !train.iterates();
    std::erase_if(plan.evaluate, [&](const Choice& choice) {
        const bool is_unused = is_guest && !applies(*session.make<Estimator>(choice), model, training);
        if (is_unused) {
            session.notice(text(choice.options.path(), " does not apply to ", stage.choice.name()));
        }
        return is_unused;
    });
    if (plan.chooses_measures && stage.rbm() != nullptr) {
        plan.evaluate = first_applicable(session, {defaults::measure}, "evaluate", model, training);
        if (rows.table && training.sums_gaps_out && stage.width > 1) {
            for (Choice& choice : first_applicable(session, {defaults::table_measure}, "evaluate", model, training)) {
                choice.options.set("rows", text(std::clamp(8000 / stage.width, 20, 500)));
                plan.evaluate.push_back(std::move(choice));
            }
        }
    } else if (plan.chooses_measures || (is_guest && plan.evaluate.empty())) {
        plan.evaluate =
            first_applicable(session, {defaults::exact_measure, defaults::bound_measure, defaults::objective},
                             "evaluate", model, training);
    }
}

void require_trainable(Session& session, const TrainPlan& train, Model& model, const Parts& parts) {
    model.require_trainable();
    require_freezable(train, model);
    if (const Rbm* machine = machine_of(model)) {
        require_room(session, train, *machine, parts.front().split.rows.count());
    }
    if (const Rbm* machine = machine_of(model); machine != nullptr && train.uses("statistics")) {
        at_place(train.statistics.options.path(), [&] {
            require_abilities(*session.make<Statistics>(train.statistics), {.wiring = machine->wiring() != nullptr});
        });
    }
    if (train.uses("estimator") && machine_of(model) != nullptr) {
        require_applicable(train.estimator, *session.make<Estimator>(train.estimator), model, parts.front().split);
    }
    const Measures monitors(session, train.monitors);
    for (const Part& part : parts) {
        require_rows(model, part.split);
        if (train.watches(part.name)) {
            monitors.require_applicable(model, part);
        }
    }
    if (train.early_stopping && !can_rank(session, train.monitors, train.early_stopping->text("by"))) {
        throw train.early_stopping->error(
            "by", "this does not say which of two models is better; choose an estimator that does");
    }
    if (train.early_stopping && model.learned_parameters().empty()) {
        throw train.early_stopping->error("", model.plugin_name(),
                                          " lists no learned parameters to keep; remove this key");
    }
    // Their constructors may refuse options that do not go together.
    make_training_config(session, train, *session.make<Schedule>(train.schedule));
}

TrainingConfig make_training_config(Session& session, const TrainPlan& plan, Schedule& schedule) {
    const auto number = [](const Options& options, const char* name) { return static_cast<float>(options.real(name)); };
    TrainingConfig config{.estimator = plan.uses("estimator") ? session.make<Estimator>(plan.estimator) : nullptr,
                          .sampler = plan.uses("sampler") ? session.make<Sampler>(plan.sampler) : nullptr,
                          .statistics = plan.uses("statistics") ? session.make<Statistics>(plan.statistics) : nullptr,
                          .optimizer = plan.uses("optimizer") ? session.make<Optimizer>(plan.optimizer) : nullptr,
                          .chains = plan.sampler.options.integer("chains"),
                          .rate = number(plan.optimizer.options, "rate"),
                          .weight_decay = number(plan.options, "weight_decay"),
                          .frozen = words_of(plan.options.text("freeze")),
                          .clip = number(plan.options, "clip")};
    for (const Choice& penalty : plan.penalties) {
        config.penalties.push_back(session.make<Penalty>(penalty));
    }
    introduce_sampler(config);
    try {
        schedule.install(config);
    } catch (const InputError& error) {
        throw plan.schedule.options.error("", error.what());
    }
    return config;
}

} // namespace harmonium
