#include "engine/run/plan.hpp"

#include "engine/run/saved_start.hpp"
#include "host/config/schema.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <charconv>

namespace harmonium {
namespace {

constexpr std::array top_options{
    Option::text("seed", "1", "decides every random number"),
    Option::integer("threads", 0, "0 is every core").at_least(0).at_most(1024),
    Option::flag("verdict", true, "end by saying how good the model is"),
};
constexpr std::array layer_options{Option::choice("input", "means", "means samples", "what the layer below hands up")};

/// A layer's own settings count as later than any override of the defaults around it.
constexpr int layer_order = 1 << 24;

Options read_top(const Node& config) {
    return read_options(
        config, top_options, "a config",
        {"backend", "inference", "data", "preprocess", "model", "train", "evaluate", "layers", "compare", "tuner"});
}

/// The `train` section, with the defaults that a run began with if they have changed since.
Node with_own_defaults(Node train, const Node& config) {
    const Node rules = config.at("data.rules");
    if (rules.value != "0.2") {
        return train;
    }
    if (train.find("balance") == nullptr) {
        train.set("balance", "false", rules.origin);
    }
    if (const Node sampler = train.at("sampler"); main_option(sampler, "type").value == defaults::particle_sampler) {
        for (const auto& [option, value] : {std::pair{"weights", "model"}, std::pair{"resampling", "multinomial"}}) {
            if (sampler.find(option) == nullptr) {
                train.reach("sampler").set(option, value, main_option(sampler, "type").origin);
            }
        }
    }
    return train;
}

/// The same for a layer's `model`.
Node with_own_start(Node model, const Node& config) {
    const Node rules = config.at("data.rules");
    const std::string type = main_option(model, "type").value;
    if (rules.value == "0.2" && (type.empty() || type == defaults::model) && model.at("init.weights").empty()) {
        model.set("init.weights", "0.01", rules.origin);
    }
    return model;
}

/// A model has the key `given` from here on if it has covariates, and is then of a type that takes them.
Node with_covariates(Node model, const Node& config) {
    const bool has_lags = std::ranges::any_of(std::array{"data.lags", "data.train.lags"}, [&](const char* key) {
        return !config.at(key).value.empty() && config.at(key).value != "0";
    });
    if (!has_lags && model.at("given").value.empty()) {
        model.erase("given");
        return model;
    }
    if (!config.at("preprocess").empty()) {
        throw config.at("preprocess")
            .error("a conditional model standardises its numbers itself, and takes no "
                   "preprocessors; remove them, or prepare the rows with `harmonium data --out`");
    }
    model.reach("given");
    if (const std::string type = main_option(model, "type").value; type.empty() || type == defaults::model) {
        model.erase("type");
        model.value = model.replaced = defaults::conditional_model;
    }
    return model;
}

LayerPlan read_layer(Session& session, const Node& given, const Node& train, const std::vector<LayerPlan>& below,
                     bool in_stack, const std::optional<Choice>& coder) {
    Node node = given;
    if (const Node& type = main_option(node, "type");
        in_stack && !type.value.empty() && type.value != defaults::model) {
        throw type.error("a layer of a stack is an RBM; remove ", in_quotes(type.value));
    }
    std::optional<ColumnPlan> columns = ColumnPlan::take_from(session, node, below.empty() ? coder : std::nullopt);
    if (columns && columns->given && in_stack) {
        throw given.error("a stack takes no covariates; use a single model");
    }
    if (columns && !below.empty()) {
        throw given.error("only the first layer has columns with types of their own; name one type as `visible`");
    }
    if (adopt_saved_options(session, node, below.size(), in_stack) && !below.empty() &&
        !below.back().model.options.has("from")) {
        session.warn(text(node.at("from").path, ": these weights belong on the saved layer below, but ",
                          below.back().name, " starts anew; give it a `from` too"));
    }
    const Choice model =
        session.choose(Kind::model, node, defaults::model,
                       below.empty() ? Settings() : Settings{{"visible", below.back().model.options.text("hidden")}});
    if (columns && !model.parts.contains("visible")) {
        throw given.error(model.name(), " has no `visible` units to give types to; remove these keys, or use ",
                          defaults::model);
    }
    if (model.options.has("visible.units")) {
        throw model.options.error("visible.units", "the data decides the number of visible units; remove this key");
    }
    return {.name = {},
            .input = "means",
            .model = model,
            .train = TrainPlan::read(session, train, *session.make<Model>(model)),
            .evaluate = {},
            .columns = std::move(columns)};
}

/// The top-level `train` only gives defaults, so an override there does nothing if every layer has its own.
void require_unshadowed(const Node& defaults, const std::string& path, const Node& layers) {
    for (const Node& child : defaults.children) {
        const std::string own = text(path, ".", child.key);
        const auto has_own = [&](const Node& layer) { return !main_option(layer.at(own), "type").value.empty(); };
        if (child.origin.order > 0 && !child.value.empty() && std::ranges::all_of(layers.children, has_own)) {
            throw child.error("this has no effect, since every layer has its own; set layers.",
                              layers.children.back().key, ".", own, " instead");
        }
        require_unshadowed(child, own, layers);
    }
}

void read_stack(Session& session, const Node& config, Plan& plan, const std::optional<Choice>& coder) {
    const Node layers = config.at("layers");
    require_no_value(layers);
    if (const Node* model = config.find("model")) {
        throw model->error("with `layers`, each layer has its own model; move this into one");
    }
    if (layers.children.empty()) {
        throw layers.error("name at least one layer, as in: layers { first { model { } train { } } }");
    }
    require_unshadowed(config.at("train"), "train", layers);
    for (const Node& node : layers.children) {
        require_no_value(node);
        if (!plan.layers.empty() && plan.layers.back().model.is_set("labels")) {
            throw plan.layers.back().model.options.error(
                "labels", "only the top layer of a stack can have labels; move them there");
        }
        const Options options = read_options(node, layer_options, "a layer", {"model", "train", "evaluate"});
        Node train = node.at("train");
        train.children = config.at("train").children;
        train.overlay(node.at("train"), layer_order);
        LayerPlan layer = read_layer(session, with_own_start(node.at("model"), config),
                                     with_own_defaults(train, config), plan.layers, true, coder);
        layer.name = node.key;
        layer.input = options.text("input");
        layer.evaluate = choose_measures(session, node.at("evaluate"));
        plan.layers.push_back(std::move(layer));
    }
}

void write_layer(Node& parent, const LayerPlan& layer) {
    Node& model = parent.add("model");
    layer.model.write(model);
    if (layer.columns) {
        layer.columns->write(model);
    }
    // Release 0.1 had no name for it, and its runs must compare as equal.
    model.value = layer.model.name() == defaults::model ? "" : model.value;
    if (layer.train.iterates()) {
        layer.train.write(parent.add("train"));
    }
}

} // namespace

std::uint64_t read_seed(const Node& config) {
    const Options options = read_top(config);
    const std::string& digits = options.text("seed");
    std::uint64_t seed = 0;
    const auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), seed);
    if (status != std::errc() || (*end != 0 && std::string_view(end) != ".0")) {
        throw config.at("seed").error(in_quotes(digits), " is not a whole number from 0 to 2^64 - 1");
    }
    return seed;
}

Choice read_inference(Session& session, const Node& config) {
    return session.choose(Kind::inference, config.at("inference"), defaults::inference);
}

SessionSettings session_settings(const Node& config) {
    return {.threads = read_top(config).integer("threads"), .backend = config.at("backend")};
}

Plan Plan::read(Session& session, const Node& config, const GivenRows& given) {
    Plan plan{.seed = read_seed(config),
              .backend = session.backend_choice(),
              .inference = read_inference(session, config),
              .data = {},
              .preprocess = session.choose_each(Kind::preprocessor, config.at("preprocess")),
              .evaluate = choose_measures(session, config.at("evaluate")),
              .chooses_measures = config.find("evaluate") == nullptr,
              .verdict = read_top(config).flag("verdict")};
    const std::optional<Choice> coder = take_coder(session, plan.preprocess);
    if (config.find("layers") != nullptr) {
        read_stack(session, config, plan, coder);
    } else {
        plan.layers.push_back(read_layer(session, with_own_start(with_covariates(config.at("model"), config), config),
                                         with_own_defaults(config.at("train"), config), {}, false, coder));
    }
    plan.data = DataPlan::read(session, config.at("data"), given);
    return plan;
}

std::vector<Choice> Plan::measures_of(std::size_t layer) const {
    std::vector<Choice> choices = layers[layer].evaluate;
    for (const Choice& choice : evaluate) {
        if (layer + 1 == layers.size() && std::ranges::count(choices, choice.name(), &Choice::name) == 0) {
            choices.push_back(choice);
        }
    }
    return choices;
}

Node Plan::resolved() const {
    Node config;
    config.add("seed", text(seed));
    config.add("verdict", verdict ? "true" : "false");
    backend.write(config.add("backend"));
    inference.write(config.add("inference"));
    data.write(config.add("data"));
    std::vector<Choice> steps = preprocess;
    if (const std::optional<ColumnPlan>& columns = layers.front().columns; columns && columns->coder) {
        steps.push_back(*columns->coder);
    }
    write_each(config.add("preprocess"), steps);
    for (const LayerPlan& layer : layers) {
        if (layer.name.empty()) {
            write_layer(config, layer);
            continue;
        }
        Node& node = config.reach("layers").add(layer.name);
        node.add("input", layer.input);
        write_layer(node, layer);
        write_each(node.add("evaluate"), layer.evaluate);
    }
    write_each(config.add("evaluate"), evaluate);
    return config;
}

} // namespace harmonium
