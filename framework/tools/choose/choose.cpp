#include "tools/choose/choose.hpp"
#include "engine/data/row_weights.hpp"
#include "engine/data/words.hpp"

#include "host/defaults.hpp"
#include "tools/choose/coding.hpp"
#include "tools/choose/search.hpp"

#include <algorithm>
#include <utility>

namespace harmonium {
namespace {

constexpr int fewest_rows = 25;

/// Gives the number of rows that it has set aside.
int choose_validation(Session& session, DataPlan& data, int rows, bool trains_on_all) {
    const double left = 1 - data.options.real("test_fraction");
    if (left * rows < fewest_rows) {
        if (!trains_on_all) {
            session.warn(text("with fewer than ", fewest_rows,
                              " training rows none are set aside, so nothing is tried out "
                              "and the model may just learn them by heart; give more rows, or data.validation"));
        }
        return 0;
    }
    const int wanted =
        std::clamp(static_cast<int>(left * rows) / 10, std::min(static_cast<int>(left * rows) / 5, 300), 5000);
    data.options.set("validation_fraction", text(static_cast<double>(wanted) / rows));
    return wanted;
}

/// Whether the user has left this reader option of a split open.
bool is_left_open(const Node& settings, const std::string& split, const char* option) {
    return settings.at("data").find(option) == nullptr && settings.at("data." + split).find(option) == nullptr;
}

void keep_gaps(const Node& settings, DataPlan& data) {
    for (auto& [split, source] : data.sources) {
        if (is_left_open(settings, split, "missing")) {
            source.options.set("missing", "keep");
        }
    }
}

void remark_on_gaps(Session& session, const Node& settings, const Table& training) {
    if (training.incomplete_rows > 0 && is_left_open(settings, "train", "missing")) {
        session.notice(text(training.origin, ": ", training.incomplete_rows,
                            " rows have missing values, which are summed out; set data.missing to choose otherwise"));
    }
}

/// Sequences come in families of close relatives, which would count as evidence many times over.
void weigh_sequences(Session& session, const Node& settings, DataPlan& data, std::vector<Table>& datasets) {
    Table& training = datasets.front();
    if (!training.columns.alphabet.empty() && training.weights.empty() && is_left_open(settings, "train", "reweight")) {
        Options& options = data.sources.front().second.options;
        options.set("reweight.identity", usual_identity);
        reweight(session, training, options);
    }
}

/// Whether the model is an RBM that learns its rows' density from the start, with hidden units of the usual type.
bool is_plain(const Plan& plan) {
    const LayerPlan& layer = plan.layers.front();
    return (layer.model.name() == defaults::conditional_model ||
            (layer.model.name() == defaults::model && !layer.model.is_set("labels"))) &&
           layer.model.part("hidden").name() == defaults::binary_unit &&
           layer.train.estimator.name() == defaults::objective;
}

/// Whether the visible units are left to be chosen. Some preprocessors are there to make bits.
bool leaves_coding_open(const Plan& plan, const Node& settings) {
    const auto makes_bits = [](const Choice& step) {
        return step.name() == defaults::rescaler || step.name() == defaults::binarizer;
    };
    return plan.layers.front().model.parts.contains("visible") && !plan.layers.front().columns &&
           (settings.find("preprocess") == nullptr ||
            (!plan.preprocess.empty() && std::ranges::none_of(plan.preprocess, makes_bits))) &&
           settings.find("layers") == nullptr && settings.at("model.visible").empty() &&
           settings.at("model.columns").empty();
}

/// None for `tuner none`.
std::optional<Choice> tuner_of(Session& session, const Node& settings) {
    const Node node = settings.at("tuner");
    return node.value == "none" ? std::nullopt : std::optional(session.choose(Kind::tuner, node, defaults::tuner));
}

/// Whether both are sure to map rows alike, though they were fitted on other rows.
bool has_same_space(const Pipeline& one, const Pipeline& other) {
    const auto coding = [](const Pipeline& pipeline) { return pipeline.coding ? pipeline.coding->saved() : ""; };
    return one.steps().empty() && other.steps().empty() && coding(one) == coding(other);
}

/// Settles the rows, chooses their coding if that is open, and prepares the run. `config` gets the choices.
Setup prepare_coded(Session& session, Node& config, Plan plan, std::vector<Table> datasets) {
    const bool codes = leaves_coding_open(plan, config);
    settle_rows(session, plan, datasets);
    if (codes && !plan.layers.front().columns &&
        (plan.preprocess.empty() || leaves_unit_interval(session, plan.preprocess, datasets.front()))) {
        const Coding coding =
            plan.preprocess.empty()
                ? choose_coding(datasets)
                : Coding{defaults::real_unit,
                         {},
                         text("the preprocessors give real values, so the visible units are ", defaults::real_unit)};
        session.notice(coding.reason + "; set model.visible or preprocess to choose otherwise");
        // It is meant for the model that the user has named, so it must not count as an earlier setting.
        const Node model = config.at("model");
        Origin origin = chosen_origin();
        origin.order = main_option(model, "type").origin.order;
        config.set("model.visible", coding.unit, origin);
        for (const std::string& step : coding.preprocess) {
            config.set("preprocess." + step, "", chosen_origin());
        }
        Plan coded = Plan::read(session, config, plan.data.given);
        plan.preprocess = std::move(coded.preprocess);
        plan.layers = std::move(coded.layers);
    }
    return prepare_run(session, std::move(plan), std::move(datasets));
}

} // namespace

bool leaves_choices(const Plan& plan) {
    return plan.layers.size() == 1 && !plan.layers.front().model.options.has("from");
}

std::vector<Table> read_as_chosen(Session& session, const Node& settings, Plan& plan) {
    const bool codes = leaves_coding_open(plan, settings);
    const Abilities abilities = session.make<Model>(plan.layers.front().model)->plugin_abilities();
    if (abilities.masks && plan.layers.front().train.estimator.name() == defaults::objective) {
        keep_gaps(settings, plan.data);
    }
    if (codes && abilities.groups) {
        plan.layers.front().columns.emplace();
    }
    std::vector<Table> datasets = read_planned(session, plan, nullptr);
    if (const std::optional<ColumnPlan>& columns = plan.layers.front().columns; !columns || !columns->given) {
        remark_on_gaps(session, settings, datasets.front());
    }
    weigh_sequences(session, settings, plan.data, datasets);
    const Table& whole = datasets.front();
    if (!codes || !whole.columns.alphabet.empty()) {
        return datasets;
    }
    // Every row of the file must be among the units' states, but the test rows have no other say.
    const std::optional<Table> rest = without_test_rows(session, plan.data, plan.seed, whole);
    const Table& known = rest ? *rest : whole;
    const std::shared_ptr<const ColumnCoding> coding = make_coding(session);
    using enum ColumnCoding::Finding;
    // A column's mean is none of its two values.
    const bool takes_means =
        whole.incomplete_rows > 0 && plan.data.source_of("train").options.text("missing") == "mean";
    if (!holds_words(whole.columns) &&
        (!abilities.groups || takes_means ||
         !(plan.preprocess.empty() ? wants_own_types(*coding, datasets, known) : coding->finds(discrete, whole)))) {
        plan.layers.front().columns.reset();
    }
    if (!takes_means && is_plain(plan) && plan.preprocess.empty() &&
        !has_former_rules(plan.data.source_of("train").options) && coding->finds(exclusive, known)) {
        plan.layers.front().columns = {.finds_exclusive_bits = true};
    }
    return datasets;
}

Setup choose_run(Session& session, const Node& settings, const GivenRows& given,
                 const std::function<void()>& before_trials) {
    Plan plan = Plan::read(session, settings, given);
    if (!leaves_choices(plan)) {
        return prepare_run(session, settings, given);
    }
    const std::optional<Choice> tuner = tuner_of(session, settings);
    const bool trains_on_all = !plan.data.has("validation") && !settings.at("data.validation_fraction").empty();
    // Whoever names the size and the length, and wants no rows set aside, has said what to train. Given
    // epochs could not be cut short to meet a time limit.
    const Options& train = plan.layers.front().train.options;
    const bool is_settled =
        train.has("epochs") &&
        (train.has("seconds") ||
         (trains_on_all && (train.integer("epochs") == 0 || !settings.at("model.hidden.units").empty())));
    const bool lacks_rows = trains_on_all && plan.layers.front().train.early_stopping;
    const bool searches = tuner && !is_settled && !lacks_rows && is_plain(plan) && settings.find("layers") == nullptr;
    std::vector<Table> datasets = read_as_chosen(session, settings, plan);
    const auto search = [&](Setup& setup, const Node& config) {
        if (before_trials) {
            before_trials();
        }
        return search_training(session, *tuner, config, setup);
    };
    Node config = settings;
    Plan split_plan = plan;
    if (!searches || plan.data.has("validation")) {
        Setup setup = prepare_coded(session, config, std::move(plan), std::move(datasets));
        if (searches) {
            search(setup, config);
        }
        return setup;
    }

    if (choose_validation(session, split_plan.data, datasets.front().rows.count(), trains_on_all) == 0) {
        return prepare_coded(session, config, std::move(plan), std::move(datasets));
    }
    std::optional<Setup> split;
    try {
        split.emplace(
            prepare_coded(session, config, split_plan, trains_on_all ? datasets : std::exchange(datasets, {})));
    } catch (const InputError& failure) {
        // The fault may lie in the split, as when a row falls outside the range that a preprocessor has fitted. If it
        // does not, the message now names the file's own rows.
        config = settings;
        config.erase("tuner");
        config.set("tuner", "none", chosen_origin());
        Setup unsplit = choose_run(session, config, given);
        session.warn(text("some rows do not suit the model once they are held out (", failure.what(),
                          "), so none are set aside and nothing is tried out; give data.validation"));
        return unsplit;
    }
    if (!trains_on_all) {
        session.notice(text(split->parts[1].split.rows.count(),
                            " rows are set aside to choose and judge the model, so they flatter it slightly; with "
                            "data.validation_fraction=0 it then trains again on all"));
        search(*split, config);
        return std::move(*split);
    }
    Node chosen = search(*split, config);
    split->parts.clear();
    config = settings;
    Setup whole = prepare_coded(session, config, std::move(plan), std::move(datasets));
    if (const Node coding = config.at("model.visible"); !coding.empty()) {
        chosen.reach("model.visible") = coding;
    }
    replan(session, whole, chosen);
    whole.trials = std::move(split->trials);
    if (has_same_space(split->model.preprocess, whole.model.preprocess)) {
        whole.best_trial = std::move(split->best_trial);
    }
    return whole;
}

} // namespace harmonium
