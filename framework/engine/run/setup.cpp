#include "engine/run/setup.hpp"
#include "engine/data/covariate_rows.hpp"
#include "engine/data/rare_words.hpp"
#include "host/defaults.hpp"

#include "engine/model/coded_units.hpp"
#include "engine/model/conditional.hpp"
#include "engine/model/model_file.hpp"
#include "engine/run/saved_start.hpp"
#include "engine/run/trainable.hpp"

#include <algorithm>
#include <numeric>

namespace harmonium {
namespace {

std::vector<std::string> classes_for(Session& session, const LayerPlan& top, const std::vector<Table>& datasets) {
    if (!top.model.is_set("labels")) {
        return {};
    }
    const Table& training = datasets.front();
    std::vector<std::string> classes = class_names(training.labels);
    if (classes.empty()) {
        throw top.model.options.error(
            "labels", training.origin,
            " has no labels; name their column with data.label, or their file with data.train.labels");
    }
    if (classes.size() == 1) {
        throw top.model.options.error(
            "labels", "every row of ", training.origin, " has the class ", in_quotes(classes.front()),
            ", and a single class cannot be told from any other; check where the labels come from");
    }
    if (std::ranges::any_of(datasets,
                            [](const auto& data) { return std::ranges::count(data.labels, other_word) > 0; })) {
        classes.emplace_back(other_word);
        classes = class_names(classes);
    }
    const std::vector<std::string> saved =
        top.model.options.has("from") ? load_model(session, top.model.options.text("from")).classes : classes;
    return saved.empty() ? classes : saved;
}

/// The columns of a mixing matrix are directions, so they go through the preprocessors less the origin's image.
std::vector<double> mixing_in_model_space(Pipeline& pipeline, const std::vector<double>& mixing) {
    const auto width = static_cast<std::size_t>(pipeline.input_width());
    if (mixing.size() != width * width || pipeline.output_width() != pipeline.input_width()) {
        return {};
    }
    std::vector<float> columns((width + 1) * width);
    for (std::size_t index = 0; index < mixing.size(); ++index) {
        columns[index % width * width + index / width] = static_cast<float>(mixing[index]);
    }
    const Matrix table = view_of(columns, pipeline.input_width() + 1, pipeline.input_width());
    Rows rows(table.cols);
    rows.append(table);
    pipeline.apply(rows, "the mixing matrix", Random(0, "mixing"));
    rows.read(0, table);
    std::vector<double> mapped(mixing.size());
    for (std::size_t index = 0; index < mapped.size(); ++index) {
        mapped[index] = columns[index % width * width + index / width] - columns[width * width + index / width];
    }
    return mapped;
}

void build_stages(Session& session, Setup& setup) {
    std::deque<Stage>& stages = setup.model.stages;
    for (LayerPlan& layer : setup.plan.layers) {
        const int width = stages.empty() ? setup.model.preprocess.output_width() : stages.back().rbm()->hidden().size();
        if (width == 0) {
            throw layer.model.options.error("", "the layer below has no hidden units to stand on; give it some");
        }
        const int classes = layer.model.is_set("labels") ? static_cast<int>(setup.model.classes.size()) : 0;
        DataShape shape{width, classes};
        if (stages.empty() && setup.model.preprocess.coding) {
            shape.groups = setup.model.preprocess.coding->groups();
        }
        shape.given = stages.empty() ? setup.given : std::vector<int>();
        shape.image = stages.empty() ? setup.model.image : ImageShape();
        if (stages.empty() && setup.plan.coding) {
            const UnitType& first = setup.plan.coding->type_of_group(0);
            layer.model.set_part("visible", {session.registry().find(Kind::unit, first.name), first.options});
        }
        Stage& stage = stages.emplace_back(make_stage(session, layer.name, layer.model, shape));
        if (!stage.given.empty() && conditional_of(*stage.model) == nullptr) {
            throw layer.model.options.error("", layer.model.name(), " takes no covariates; use the model ",
                                            defaults::model, ", or remove model.given and data.lags");
        }
        stage.takes_samples = layer.input == "samples";
        layer.model = stage.choice;
        if (layer.model.options.has("from")) {
            start_from_saved(session, layer, stage, static_cast<int>(stages.size()) - 1);
        }
    }
}

void add_noise(Session& session, Setup& setup) {
    if (!setup.plan.data.noise) {
        return;
    }
    if (setup.model.preprocess.coding) {
        throw setup.plan.data.noise->options.error("", "noise needs one type of unit for all columns; remove this key");
    }
    const Group units = data_groups(session, setup.model.stages.front()).front();
    Table noise = read_source(session, *setup.plan.data.noise, "noise", setup.plan.seed, {.width = units.size}, &units);
    if (noise.rows.width() != units.size) {
        throw InputError(noise.origin, ": its rows have ", noise.rows.width(), " values, but the model takes ",
                         units.size, "; check its options");
    }
    setup.parts.emplace_back("noise", Split{noise.origin, std::move(noise.rows)});
}

/// A few rows of each split, which show what kind of values an upper stage will see.
Parts excerpt(const Parts& parts) {
    Parts result;
    for (const Part& part : parts) {
        result.emplace_back(part.name, part.split.select(evenly_spaced(8, part.split.rows.count())));
    }
    return result;
}

/// A scale that follows the data sinks to its floor on a constant column, and the floor then sets the density.
void remark_on_constant_columns(Session& session, const Setup& setup) {
    const Rbm* machine = machine_of(*setup.model.stages.front().model);
    if (machine == nullptr || setup.model.preprocess.coding) {
        return;
    }
    const Options options = setup.plan.layers.front().model.options.part("visible");
    const std::vector<std::string> frozen = words_of(setup.plan.layers.front().train.options.text("freeze"));
    const std::vector<UnitParameter>& parameters = machine->data_units().parameters;
    const auto scale = std::ranges::find_if(parameters, [&](const UnitParameter& parameter) {
        const bool learns = parameter.rate > 0 && std::ranges::count(frozen, text("visible.", parameter.name)) == 0;
        return parameter.floor > 0 && (learns || !options.has(parameter.name));
    });
    if (scale == parameters.end()) {
        return;
    }
    const Split& training = setup.parts.front().split;
    const Moments moments(training.rows);
    std::vector<int> constant(training.rows.width());
    std::iota(constant.begin(), constant.end(), 0);
    std::erase_if(constant, [&](int col) { return !moments.constant(col); });
    if (constant.empty()) {
        return;
    }

    session.warn(text(training.origin, ": ", setup.model.column_text(constant[0]), " is constant",
                      constant.size() > 1 ? text(" (", constant.size(), " columns in all)") : "", ", so its ",
                      scale->name, " sinks to the floor of ", scale->floor,
                      ", and that floor inflates every likelihood; leave the column out, or fix ",
                      options.path(scale->name), " and freeze it"));
}

/// The last layer that an objective trains decides.
bool will_know_rows(Session& session, const Plan& plan, bool knows) {
    for (const LayerPlan& layer : plan.layers) {
        const Options& options = layer.train.options;
        if (layer.train.uses("estimator") && (!options.has("epochs") || options.integer("epochs") > 0)) {
            const auto estimator = session.make<Estimator>(layer.train.estimator);
            const auto* objective = dynamic_cast<const Objective*>(estimator.get());
            knows = objective == nullptr || objective->learns_rows();
        }
    }
    return knows;
}

void require_runnable(Session& session, Setup& setup) {
    std::vector<std::string> splits;
    std::ranges::transform(setup.parts, std::back_inserter(splits), &Part::name);
    Parts upper;
    for (std::size_t index = 0; index < setup.plan.layers.size(); ++index) {
        LayerPlan& layer = setup.plan.layers[index];
        const Stage& stage = setup.model.stages[index];
        if (index > 0) {
            upper = parts_for(setup.model, index, excerpt(index == 1 ? setup.parts : upper), setup.plan.seed);
        }
        const Parts& parts = index == 0 ? setup.parts : upper;
        settle_measures(session, setup.plan, index, stage, parts.front());
        layer.train.complete(setup.parts.front().split.rows.count(), splits);
        require_trainable(session, layer.train, *stage.model, parts);
        const Measures measures(session, setup.plan.measures_of(index));
        for (const Part& part : parts) {
            measures.require_applicable(*stage.model, part);
        }
    }
}

/// Gives the columns the types that the plan's first layer asks for, if it does.
void settle_columns(Session& session, Plan& plan, std::vector<Table>& datasets) {
    LayerPlan& layer = plan.layers.front();
    if (!layer.columns && holds_words(datasets.front().columns)) {
        if (!layer.model.parts.contains("visible") || layer.model.options.text("visible") != defaults::binary_unit) {
            throw layer.model.options.error("", datasets.front().origin, " holds letters or words; use the model ",
                                            defaults::model, " with `visible ", defaults::categorical_unit, "`");
        }
        layer.columns.emplace();
    }
    if (layer.columns) {
        plan.coding = type_columns(session, *layer.columns, datasets);
    }
}

/// None if they have only numbers, and stand for themselves.
Cells cells_of(const Pipeline& pipeline, const Schema& columns) {
    const bool are_named = !columns.names.empty() && std::ranges::all_of(pipeline.steps(), [](const auto& step) {
        return step.plugin->keeps_columns() && step.output_width == step.input_width;
    });
    Cells cells;
    for (int place = 0; (pipeline.coding || are_named) && place < pipeline.output_width(); ++place) {
        cells.columns.push_back(pipeline.coding ? pipeline.coding->places()[place] : CodedColumn{{place}});
        cells.names.push_back(place_name(columns, cells.columns.back()));
    }
    return cells;
}

/// Whether one group of units takes the rows as they are, so that the model needs no coding.
bool is_idle(const ColumnCoding& coding, const Schema& columns) {
    return coding.groups().size() == 1 && !coding.groups().front().indexed && coding.real_columns().empty() &&
           !holds_words(columns);
}

std::vector<int> places_of(const ColumnCoding& coding, const std::vector<int>& columns) {
    std::vector<int> places = evenly_spaced(0, static_cast<int>(coding.places().size()));
    std::erase_if(places,
                  [&](int place) { return !std::ranges::binary_search(columns, coding.places()[place].column()); });
    return places;
}

std::vector<int> planned_covariates(const Plan& plan, const Table& training) {
    const std::optional<ColumnPlan>& columns = plan.layers.front().columns;
    return columns && columns->given ? covariates_of(*columns, training) : std::vector<int>();
}

} // namespace

void add_part(Parts& parts, Stack& model, Table data, std::uint64_t seed, std::span<const int> given, Passage how) {
    std::vector<int> classes = model.classes.empty() ? std::vector<int>() : class_indices(data, model.classes);
    how.weights = data.weights;
    std::optional<Redraw> redraw;
    how.redraw = data.split == "train" ? &redraw : nullptr;
    const Random random = Random(seed, "preprocess").branch(data.split);
    const ColumnCoding* coding = model.preprocess.coding.get();
    std::optional<Rows> table;
    std::optional<InputSpace> space;
    std::vector<double> log_jacobians;
    std::vector<std::vector<int>> ruled_out;
    if (coding != nullptr) {
        ruled_out = coding->ruled_out(data.rows);
        table = data.columns.alphabet.empty() ? std::optional(data.rows) : std::nullopt;
        log_jacobians = model.preprocess.encode_table(data.rows, data.origin, random, data.weights);
        leave_out_jacobians(*coding, given, data.rows, log_jacobians);
        forget_unseen(*coding, given, data);
    } else {
        space = model.preprocess.apply(data.rows, data.origin, random, how);
    }
    const double log_jacobian =
        coding != nullptr
            ? weighted_mean(log_jacobians, data.weights) +
                  weighted_mean(log_chances_of_unseen(data, data.rows.count(), model.schema), data.weights)
            : 0;
    const std::string origin = data.origin + (model.preprocess.steps().empty() ? "" : ", after preprocessing");
    parts.emplace_back(data.split,
                       Split{origin, std::move(data.rows), std::move(classes), std::move(data.weights),
                             model.knows_rows, std::move(ruled_out)},
                       std::move(space), log_jacobian);
    parts.back().redraw = std::move(redraw);
    parts.back().log_jacobians = std::move(log_jacobians);
    parts.back().table = std::move(table);
    parts.back().cells = cells_of(model.preprocess, data.columns);
    if (model.image && coding == nullptr) {
        parts.back().pixels = {model.preprocess, model.image};
    }
}

Parts parts_for(const Stack& model, std::size_t index, const Parts& below, std::uint64_t seed) {
    Parts result;
    for (const Part& part : below) {
        Random random = Random(seed, "stack").branch(text(index)).branch(part.name);
        result.emplace_back(part.name, pass_up(model.stages[index - 1], part.split,
                                               model.stages[index].takes_samples ? &random : nullptr));
        if (!model.classes.empty() && (model.stages[index].takes_samples || part.by_means)) {
            result.back().by_means = std::make_unique<Part>(
                part.name, pass_up(model.stages[index - 1], part.by_means ? part.by_means->split : part.split));
        }
    }
    return result;
}

Setup prepare_run(Session& session, const Node& config, const GivenRows& given) {
    if (const Node* tuner = config.find("tuner"); tuner != nullptr && tuner->value != "none") {
        session.notice(text(tuner->path, " does not apply, since this run has its config already"));
    }
    Plan plan = Plan::read(session, config, given);
    std::optional<Stack> start = load_start(session, plan);
    std::vector<Table> datasets = read_planned(session, plan, start ? &*start : nullptr);
    if (start && start->preprocess.coding) {
        divide_rows(session, plan.data, plan.seed, datasets);
    } else {
        settle_rows(session, plan, datasets);
    }
    return prepare_run(session, std::move(plan), std::move(datasets), std::move(start));
}

std::vector<Table> read_planned(Session& session, Plan& plan, const Stack* start) {
    std::optional<ColumnPlan>& columns = plan.layers.front().columns;
    Expectation expected = start != nullptr ? start->expectation() : Expectation();
    if (start != nullptr && start->preprocess.coding) {
        const std::optional<ColumnPlan> named = std::exchange(columns, std::nullopt);
        std::vector<Table> datasets = read_sources(session, plan.data, plan.seed, expected);
        if (named && !named->given.value_or("").empty() &&
            covariates_of(*named, datasets.front()) != given_columns(*start)) {
            throw plan.layers.front().model.options.error(
                "from", "this model is given other columns; remove model.given, or train a new model");
        }
        return datasets;
    }
    if (columns) {
        expected.takes_words = true;
        expected.word_columns = columns->word_columns(session);
        expected.kept_columns = columns->listed();
        expected.seeks_label = start != nullptr || plan.layers.back().model.is_set("labels");
    }
    return read_sources(session, plan.data, plan.seed, expected);
}

void settle_rows(Session& session, Plan& plan, std::vector<Table>& datasets) {
    const std::vector<bool> pooled = pooled_columns(plan.data, datasets.front().columns);
    settle_columns(session, plan, datasets);
    divide_rows(session, plan.data, plan.seed, datasets);
    pool_rare_words(session, datasets, pooled);
    if (const std::optional<ColumnPlan>& columns = plan.layers.front().columns) {
        // A run that learns only its labels has no use for a likelier column, and a series moves by less than a bin.
        plan.coding->fit_types(datasets.front(),
                               {.fits_numbers = !has_former_rules(plan.data.source_of("train").options),
                                .recodes_numbers = plan.preprocess.empty() && datasets.front().columns.lags == 0 &&
                                                   will_know_rows(session, plan, true),
                                .joins_bits = columns->finds_exclusive_bits && !columns->given});
    }
}

std::vector<bool> pooled_columns(const DataPlan& plan, const Schema& columns) {
    std::vector<bool> pooled;
    if (holds_words(columns) && columns.alphabet.empty() && !has_former_rules(plan.source_of("train").options)) {
        std::ranges::transform(columns.words, std::back_inserter(pooled),
                               [](const auto& list) { return !list.empty(); });
    }
    return pooled;
}

void replan(Session& session, Setup& setup, const Node& config) {
    Plan plan = Plan::read(session, config, setup.plan.data.given);
    plan.layers.front().columns = setup.plan.layers.front().columns;
    setup.plan.layers = std::move(plan.layers);
    setup.plan.evaluate = std::move(plan.evaluate);
    setup.plan.chooses_measures = plan.chooses_measures;
    setup.model.stages.clear();
    setup.model.inferred.reset();
    build_stages(session, setup);
    require_runnable(session, setup);
}

Setup prepare_run(Session& session, Plan given_plan, std::vector<Table> datasets, std::optional<Stack> start) {
    Setup setup{std::move(given_plan)};
    Plan& plan = setup.plan;
    Stack& model = setup.model;
    const Table& training = datasets.front();
    const std::vector<int> covariates = start ? given_columns(*start) : planned_covariates(plan, training);
    keep_rows_with_covariates(session, covariates, datasets);
    if (const Choice& top = plan.layers.back().model; top.is_set("labels") && !top.options.has("from")) {
        pool_rare_classes(session, datasets, plan.data.source_of("train").options);
    }
    setup.data_fingerprint = fingerprint(datasets);
    setup.decisions = training.decisions;
    model.inference = plan.inference;
    model.knows_rows = will_know_rows(session, plan, !start || start->knows_rows);
    model.image = start && !training.image ? start->image : training.image;
    model.schema = schema_of(plan.data.sources.front().second, datasets.front());
    if (start && model.schema.negative_class.empty()) {
        model.schema.negative_class = start->schema.negative_class;
    }
    if (std::ranges::any_of(plan.data.sources,
                            [](const auto& source) { return source.second.options.text("missing") == "mean"; })) {
        const std::vector<double> means = Moments(training.rows, training.weights).mean;
        model.input_means.assign(means.begin(), means.end());
    }
    model.preprocess = start ? adopt_pipeline(plan, std::move(start->preprocess))
                             : Pipeline(session, plan.preprocess, training.rows.width());
    if (plan.coding && !is_idle(*plan.coding, training.columns)) {
        if (start) {
            throw plan.layers.front().model.options.error(
                "from", "this model has one type of unit for all columns; remove model.visible and model.columns");
        }
        if (!plan.preprocess.empty() && plan.coding->real_columns().empty()) {
            throw plan.preprocess.front().options.error(
                "", "here each column has its own type, so preprocessors take just the real ones, and there is "
                    "none; remove `preprocess`, or name one type as model.visible");
        }
        model.preprocess.coding = plan.coding;
    }
    if (start) {
        setup.given = start->stages.front().given;
    } else if (!covariates.empty()) {
        setup.given = places_of(*plan.coding, covariates);
    }
    if (training.rows.has_gaps()) {
        model.gap_pattern = GapPattern(training);
    }
    model.classes = classes_for(session, plan.layers.back(), datasets);
    const std::vector<double> mixing = training.mixing;
    for (Table& data : datasets) {
        if (start && model.preprocess.coding) {
            model.preprocess.coding->require_values(data);
        }
        add_part(setup.parts, model, std::move(data), plan.seed, setup.given);
    }
    for (const Pipeline::Step& step : model.preprocess.steps()) {
        if (const std::string remark = step.plugin->remark(); !remark.empty()) {
            session.notice(text(step.choice.name(), ": ", remark));
        }
    }
    if (!plan.layers.front().train.iterates()) {
        setup.mixing = mixing_in_model_space(model.preprocess, mixing);
    }
    build_stages(session, setup);
    add_noise(session, setup);
    require_runnable(session, setup);
    remark_on_constant_columns(session, setup);
    return setup;
}

} // namespace harmonium
