#include "engine/run/train_plan.hpp"

#include "host/config/schema.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <harmonium/core/stopwatch.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/optimizer.hpp>

namespace harmonium {
namespace {

constexpr std::array train_options{
    Option::integer("epochs", automatic, "passes over the training rows").at_least(0),
    Option::real("seconds", automatic, "train for this long instead of for a number of epochs").above(0),
    Stopwatch::option,
    Option::integer("batch", 100, "rows for each update").at_least(1),
    Option::real("weight_decay", 0, "pulls the weights toward 0").at_least(0).at_most(1e30),
    Option::real("clip", 0, "the longest column of a step, as a multiple of the longest row").at_least(0).at_most(1e30),
    Option::text("freeze", "", "parameters that stay as they start"),
    Option::real("average", 0, "the model is the mean of the parameters over this last share of the updates")
        .at_least(0)
        .at_most(1),
    Option::flag("balance", true,
                 "correct the modes' shares at the end; by default not under a named sampler or estimator"),
    Option::real("checkpoint_seconds", 60, "the time between checkpoints").at_least(0),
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

constexpr std::array update_keys{"estimator", "sampler", "statistics", "optimizer", "weight_decay", "clip", "freeze"};
constexpr auto all_penalties = "penalties";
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

/// The node, with its own value as its option `main`.
Node spelled_out(Node node, const char* main) {
    if (Node chosen = main_option(node, main); !chosen.value.empty()) {
        chosen.key = main;
        chosen.children.clear();
        node.erase(main);
        node.children.push_back(chosen);
    }
    return node;
}

/// The keys of a config's `train` that shape an update, and that the model honours.
std::vector<std::string> honoured_keys(const Model& model, const std::vector<std::string>& penalties) {
    std::vector<std::string> known(update_keys.begin(), update_keys.end());
    std::ranges::copy(penalties, std::back_inserter(known));
    std::vector<std::string> keys;
    for (const std::string& key : words_of(model.train_keys())) {
        if (key == all_penalties) {
            std::ranges::copy(penalties, std::back_inserter(keys));
        } else if (std::ranges::count(known, key) > 0) {
            keys.push_back(key);
        } else {
            throw RunError(model.plugin_name(), " has ", in_quotes(key), " among its train_keys; ",
                           suggestion(key, known));
        }
    }
    return keys;
}

std::vector<Choice> choose_penalties(Session& session, const Node& train, const std::vector<std::string>& keys) {
    std::vector<Choice> choices;
    for (const Entry& entry : session.registry().list(Kind::penalty)) {
        Node node = train.at(entry.name());
        if (std::ranges::count(keys, entry.name()) == 0 || node.value == "false" ||
            (entry.options().empty() ? train.find(entry.name()) == nullptr
                                     : node.empty() && entry.name() != defaults::penalty)) {
            continue;
        }
        node = entry.options().empty() ? node : spelled_out(node, entry.options().front().name);
        node.value.clear();
        node.replaced.clear();
        choices.push_back(session.choose(Kind::penalty, node, entry.name()));
    }
    return choices;
}

Node without_unused(Session& session, Node train, const std::vector<std::string>& keys,
                    const std::vector<std::string>& penalties, const std::string& model) {
    std::erase_if(train.children, [&](const Node& child) {
        const bool is_of_updates =
            std::ranges::count(update_keys, child.key) + std::ranges::count(penalties, child.key) > 0;
        const bool is_unused = keys.empty() || (is_of_updates && std::ranges::count(keys, child.key) == 0);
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
    return read_options(spelled_out(node, main), schema, node.key, sections);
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
    std::vector<std::string> sections;
    std::ranges::transform(session.registry().list(Kind::penalty), std::back_inserter(sections), &Entry::name);
    const std::vector<std::string> keys = honoured_keys(model, sections);
    const Node train = without_unused(session, given, keys, sections, model.plugin_name());
    require_no_value(train);
    sections.insert(sections.end(),
                    {"estimator", "sampler", "statistics", "optimizer", "schedule", "monitor", "early_stopping"});
    TrainPlan plan{.options = read_options(train, train_options, "train", sections),
                   .estimator = session.choose(Kind::estimator, train.at("estimator"), defaults::objective),
                   .sampler = session.choose(Kind::sampler, train.at("sampler"), defaults::sampler),
                   .statistics = session.choose(Kind::statistics, train.at("statistics"), defaults::statistics),
                   .optimizer = session.choose(Kind::optimizer, train.at("optimizer"), defaults::optimizer),
                   .schedule = session.choose(Kind::schedule, train.at("schedule"), defaults::schedule),
                   .penalties = choose_penalties(session, train, keys),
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
    // Their constructors say what they lack.
    for (const Choice& penalty : plan.penalties) {
        session.make<Penalty>(penalty);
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
    schedule.write(train.add("schedule"));
    for (const Choice& penalty : penalties) {
        Node& own = train.add(penalty.name());
        if (const std::span<const Option> all = penalty.entry.options();
            all.size() == 1 && penalty.options.has(all.front().name)) {
            own.value = penalty.options.text(all.front().name);
        } else {
            penalty.write_options(own);
        }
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

} // namespace harmonium
