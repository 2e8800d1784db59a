#include "engine/run/train_plan.hpp"

#include "host/config/schema.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <harmonium/estimator.hpp>
#include <harmonium/optimizer.hpp>

namespace harmonium {
namespace {

constexpr std::array train_options{
    Option::integer("epochs", automatic, "passes over the training rows").at_least(0),
    Option::real("seconds", automatic, "train for this long instead of for a number of epochs").above(0),
    Option::integer("batch", 100, "rows for each update").at_least(1),
    Option::real("weight_decay", 0, "pulls the weights toward 0").at_least(0).at_most(1e30),
    Option::real("l1b", 0, "pulls each hidden unit's weights toward 0, the harder the larger their mean size")
        .at_least(0)
        .at_most(1e30),
    Option::real("clip", 0, "the longest column of a step, as a multiple of the longest row").at_least(0).at_most(1e30),
    Option::text("freeze", "", "parameters that stay as they start"),
    Option::real("average", 0, "the model is the mean of the parameters over this last share of the updates")
        .at_least(0)
        .at_most(1),
    Option::flag("balance", true,
                 "correct the modes' shares at the end; by default not under a named sampler or estimator"),
    Option::real("checkpoint_seconds", 60, "the time between checkpoints").at_least(0),
};
constexpr std::array schedule_options{
    Option::choice("type", "linear", "linear constant adaptive", "how the rate changes"),
    Option::real("start", 0, "a linear or adaptive rate falls to 0 from this share of the run on")
        .at_least(0)
        .at_most(1),
    Option::real("max_rate", 1, "the cap on an adaptive rate").above(0).at_most(1e30),
};
constexpr std::array sparsity_options{
    Option::real("target", automatic, "the mean activity that each hidden unit is pulled toward"),
    Option::real("weight", 1, "the penalty's factor").at_least(0).at_most(1e30),
};
constexpr std::array log_penalty_options{
    Option::real("weight", automatic, "the pull on a weight near 0").at_least(0).at_most(1e15),
    Option::real("knee", 0.1, "the size of a weight that feels half that pull").at_least(1e-15).at_most(1e15),
};
constexpr std::array monitor_options{
    Option::integer("every", automatic, "epochs between measurements, by default 1; 0 is never").at_least(0),
    Option::text("on", nullptr, "the splits to measure"),
    Option::integer("rows", 0, "measure at most this many rows of a split; 0 is all").at_least(0),
};
constexpr std::array stopping_options{
    Option::text("by", nullptr, "the estimator that judges the model on the validation rows"),
    Option::integer("patience", 10, "stop after this many measurements without a better one; 0 is never").at_least(0),
};

constexpr std::array update_keys{"estimator", "sampler",     "statistics", "optimizer", "weight_decay",
                                 "l1b",       "log_penalty", "clip",       "sparsity",  "freeze"};
constexpr int default_monitor_rows = 1000;

template <class Ability> bool can(Session& session, const Choice& estimator) {
    return dynamic_cast<Ability*>(session.make<Estimator>(estimator).get()) != nullptr;
}

template <class Ability> std::string able_estimators(Session& session) {
    std::vector<std::string> names;
    for (const Entry& entry : session.registry().list(Kind::estimator)) {
        try {
            if (can<Ability>(session, session.choose(Kind::estimator, {}, entry.name()))) {
                names.push_back(entry.name());
            }
        } catch (const InputError&) {
            continue; // One that cannot be made from its defaults is no ready cure.
        }
    }
    return joined(names);
}

void read_monitor(Session& session, const Node& train, TrainPlan& plan) {
    Node monitor = train.at("monitor");
    const std::vector<std::string> own{"every", "on", "rows"};
    const bool lists_none = monitor.value.empty() && std::ranges::all_of(monitor.children, [&](const Node& child) {
                                return std::ranges::count(own, child.key) > 0;
                            });
    if (const Node* stopping = train.find("early_stopping")) {
        plan.early_stopping = read_section(*stopping, stopping_options, "by");
        if (const std::string& by = plan.early_stopping->text("by"); monitor.find(by) == nullptr) {
            monitor.add(by).path = plan.early_stopping->path("by");
        }
    } else if (lists_none) {
        plan.chooses_monitors = true;
        monitor.add(defaults::measure);
        if (monitor.find("rows") == nullptr) {
            monitor.add("rows", text(default_monitor_rows));
        }
    }
    plan.monitors = choose_measures(session, monitor, own);
    std::erase_if(monitor.children, [&](const Node& child) { return std::ranges::count(own, child.key) == 0; });
    plan.monitor = read_options(monitor, monitor_options, "monitor");
}

Node without_unused(Session& session, Node train, const std::vector<std::string>& keys, const std::string& model) {
    std::erase_if(train.children, [&](const Node& child) {
        const bool is_unused = keys.empty() || (std::ranges::count(update_keys, child.key) > 0 &&
                                                std::ranges::count(keys, child.key) == 0);
        if (is_unused && child.key != "balance") {
            session.notice(keys.empty()
                               ? text(model, " fits itself, so `train` does not apply")
                               : text(child.path, " does not apply to ", model, ", which takes only ", joined(keys)));
        }
        return is_unused;
    });
    return train;
}

/// A run's own config.info spells out the default sampler under every estimator, and that is no choice.
bool has_chosen_sampler(Session& session, const TrainPlan& plan) {
    Choice usual = session.choose(Kind::sampler, {}, defaults::sampler);
    if (plan.sampler.options.has("chains")) {
        usual.options.set("chains", plan.options.text("batch"));
    }
    return plan.sampler.name() != usual.name() || plan.sampler.options.values() != usual.options.values();
}

} // namespace

bool balances_by_default(const Node& train) {
    return std::ranges::all_of(std::array{"sampler", "estimator"}, [&](const char* key) {
        const Node node = train.at(key);
        return main_option(node, "type").value.empty();
    });
}

Options read_section(const Node& node, std::span<const Option> schema, const char* main,
                     const std::vector<std::string>& sections) {
    Node spelled_out = node;
    if (Node chosen = main_option(node, main); !chosen.value.empty()) {
        chosen.key = main;
        chosen.children.clear();
        spelled_out.erase(main);
        spelled_out.children.push_back(chosen);
    }
    return read_options(spelled_out, schema, node.key, sections);
}

std::vector<Choice> choose_measures(Session& session, const Node& node, const std::vector<std::string>& own) {
    std::vector<Choice> choices = session.choose_each(Kind::estimator, node, own);
    for (const Choice& choice : choices) {
        if (!can<Measure>(session, choice)) {
            throw choice.options.error("", choice.name(), " gives a gradient but no value; choose from ",
                                       able_estimators<Measure>(session));
        }
    }
    return choices;
}

bool can_rank(Session& session, const std::vector<Choice>& measures, const std::string& name) {
    const auto judge = std::ranges::find(measures, name, &Choice::name);
    return judge != measures.end() &&
           dynamic_cast<Measure&>(*session.make<Estimator>(*judge)).better() != Better::neither;
}

void write_each(Node& node, const std::vector<Choice>& choices) {
    for (const Choice& choice : choices) {
        choice.write_options(node.add(choice.name()));
    }
}

bool TrainPlan::uses(std::string_view key) const { return std::ranges::count(keys, key) > 0; }

bool TrainPlan::watches(const std::string& split) const {
    return std::ranges::count(words_of(monitor.text("on")), split) > 0;
}

TrainPlan TrainPlan::read(Session& session, const Node& given, const Model& model) {
    const std::vector<std::string> keys = words_of(model.train_keys());
    for (const std::string& key : keys) {
        if (std::ranges::count(update_keys, key) == 0) {
            throw RunError(model.plugin_name(), " has ", in_quotes(key), " among its train_keys; ",
                           suggestion(key, {update_keys.begin(), update_keys.end()}));
        }
    }
    const Node train = without_unused(session, given, keys, model.plugin_name());
    require_no_value(train);
    TrainPlan plan{.options = read_options(train, train_options, "train",
                                           {"estimator", "sampler", "statistics", "optimizer", "schedule", "sparsity",
                                            "log_penalty", "monitor", "early_stopping"}),
                   .estimator = session.choose(Kind::estimator, train.at("estimator"), defaults::objective),
                   .sampler = session.choose(Kind::sampler, train.at("sampler"), defaults::sampler),
                   .statistics = session.choose(Kind::statistics, train.at("statistics"), defaults::statistics),
                   .optimizer = session.choose(Kind::optimizer, train.at("optimizer"), defaults::optimizer),
                   .schedule = read_section(train.at("schedule"), schedule_options, "type"),
                   .sparsity = read_section(train.at("sparsity"), sparsity_options, "target"),
                   .log_penalty = read_section(train.at("log_penalty"), log_penalty_options, "weight"),
                   .monitor = {},
                   .monitors = {},
                   .early_stopping = {},
                   .keys = keys};
    if (train.find("balance") == nullptr && !balances_by_default(train)) {
        plan.options.set("balance", "false");
    }
    if (!can<Objective>(session, plan.estimator)) {
        throw plan.estimator.options.error("", plan.estimator.name(), " has no gradient to train on; choose from ",
                                           able_estimators<Objective>(session));
    }
    const std::unique_ptr<Estimator> estimator = session.make<Estimator>(plan.estimator);
    const auto& objective = dynamic_cast<const Objective&>(*estimator);
    if (train.at("optimizer").find("rate") == nullptr && session.make<Optimizer>(plan.optimizer)->is_proportional()) {
        plan.optimizer.options.set("rate", text(objective.default_rate_factor() * plan.optimizer.options.real("rate")));
    }
    if (!objective.uses_sampler() && has_chosen_sampler(session, plan)) {
        session.notice(text(plan.sampler.options.path(), " does not apply, since ", plan.estimator.name(),
                            " trains without a sampler"));
    }
    if (!train.at("sparsity").empty() && !plan.sparsity.has("target")) {
        throw plan.sparsity.error("target", "give the mean activity to aim for, such as 0.05");
    }
    if (!train.at("log_penalty").empty() && !plan.log_penalty.has("weight")) {
        throw plan.log_penalty.error("weight", "give the pull on a weight near 0, such as 0.0002");
    }
    read_monitor(session, train, plan);
    if (plan.early_stopping && plan.options.real("average") > 0) {
        throw plan.options.error("average", "early_stopping keeps the best model that it has measured, and not a "
                                            "mean of the last ones; leave one of the two out");
    }
    return plan;
}

void TrainPlan::complete(int training_rows, const std::vector<std::string>& splits) {
    constexpr int usual_epochs = 20;
    constexpr int fewest_updates = 4000;
    constexpr int usual_chains = 100;
    const int batch = options.integer("batch");
    if (!options.has("epochs")) {
        const int updates = (training_rows - 1) / batch + 1;
        options.set("epochs", text(std::max(usual_epochs, (fewest_updates - 1) / updates + 1)));
    }
    if (!sampler.options.has("chains")) {
        sampler.options.set("chains", text(std::min(batch, std::max(training_rows, usual_chains))));
    }
    if (!monitor.has("every")) {
        // A likelihood that nobody asked for must not take longer than the training.
        constexpr int usual_points = 20;
        const bool is_costly = chooses_monitors && !monitors.empty() && monitors.front().name() != defaults::measure;
        monitor.set("every", text(is_costly ? std::max(1, options.integer("epochs") / usual_points) : 1));
    }
    if (!monitor.has("on")) {
        std::vector<std::string> usual = splits;
        std::erase(usual, "noise");
        monitor.set("on", joined(usual, " "));
    }
    const std::vector<std::string> watched = words_of(monitor.text("on"));
    for (const std::string& split : watched) {
        if (std::ranges::count(splits, split) == 0) {
            throw monitor.error("on", "the data has no split ", in_quotes(split), "; ", suggestion(split, splits),
                                ", or add it under data");
        }
    }
    if (early_stopping && (std::ranges::count(watched, "validation") == 0 || monitor.integer("every") == 0)) {
        throw early_stopping->error("", "it needs validation rows that are monitored; set data.validation or "
                                        "data.validation_fraction, and keep validation in monitor.on");
    }
}

void TrainPlan::write(Node& train) const {
    write_options(train, train_options, options);
    estimator.write(train.add("estimator"));
    sampler.write(train.add("sampler"));
    statistics.write(train.add("statistics"));
    optimizer.write(train.add("optimizer"));
    Node& rates = train.add("schedule", schedule.text("type"));
    if (schedule.text("type") != "constant") {
        rates.add("start", schedule.text("start"));
    }
    if (adapts_rate()) {
        rates.add("max_rate", schedule.text("max_rate"));
    }
    if (sparsity.has("target")) {
        write_options(train.add("sparsity"), sparsity_options, sparsity);
    }
    if (log_penalty.has("weight")) {
        write_options(train.add("log_penalty"), log_penalty_options, log_penalty);
    }
    if (early_stopping) {
        write_options(train.add("early_stopping"), stopping_options, *early_stopping);
    }
    Node& watching = train.add("monitor");
    write_options(watching, monitor_options, monitor);
    write_each(watching, monitors);
    for (const char* key : update_keys) {
        if (!uses(key)) {
            train.erase(key);
        }
    }
}

float TrainPlan::rate_factor(double progress) const {
    const double start = schedule.real("start");
    if (schedule.text("type") == "constant" || progress <= start) {
        return 1;
    }
    return static_cast<float>(std::max(0.0, (1 - progress) / (1 - start)));
}

} // namespace harmonium
