#include "engine/run/saved_start.hpp"
#include "engine/model/stage_file.hpp"
#include "host/config/schema.hpp"
#include "host/defaults.hpp"

#include "engine/model/model_file.hpp"

#include <algorithm>

namespace harmonium {
namespace {

bool same_steps(const std::vector<Choice>& choices, const Pipeline& pipeline) {
    return std::ranges::equal(choices, pipeline.steps(), [](const Choice& choice, const Pipeline::Step& step) {
        return choice.name() == step.choice.name() && choice.options.values() == step.choice.options.values();
    });
}

/// Such as "0 or 1, in groups of 4".
std::string states_of(const Group& units) {
    const int block = units.unit->block(units.size);
    return units.unit->support().description() + (block > 1 ? text(", in groups of ", block) : "");
}

void require_same_states(const Group& units, const Group& saved, const Options& options) {
    if (units.size == saved.size && states_of(units) != states_of(saved)) {
        throw options.error("", "these units take ", states_of(units), ", but those of the model in `from` take ",
                            states_of(saved), "; remove the option that differs, or start without `from`");
    }
}

/// A node for the saved plugin, with the given options in the place of its own.
Node merged_with(Node node, const Choice& saved) {
    if (const Node& type = main_option(node, "type"); !type.value.empty() && type.value != saved.name()) {
        const bool is_unit = saved.entry.descriptor->kind == Kind::unit;
        throw type.error("the model in `from` ", is_unit ? "has " : "is ", saved.name(), is_unit ? " units here" : "",
                         "; remove this key, or start without `from`");
    }
    node.value = saved.name();
    node.replaced = saved.name();
    for (const Option& option : saved.entry.options()) {
        if (saved.parts.contains(option.name)) {
            node.reach(option.name) = merged_with(node.at(option.name), saved.part(option.name));
        } else if (saved.options.has(option.name) && node.at(option.name).empty()) {
            node.reach(option.name).value = saved.options.text(option.name);
        }
    }
    return node;
}

} // namespace

bool adopt_saved_options(Session& session, Node& model, std::size_t index, bool in_stack) {
    const Node* from = model.find("from");
    if (from == nullptr || from->value.empty()) {
        return false;
    }
    const Stack saved = load_model(session, locate(*from));
    if (index >= saved.stages.size() || saved.stages[index].model->train_keys().empty()) {
        throw from->error("this file has no ", in_stack ? "RBM" : "model that trains on", " as its layer ", index,
                          "; name a model of the same build");
    }
    if (!in_stack && saved.stages.size() > 1) {
        throw from->error("this is a stack of ", saved.stages.size(),
                          " layers, and the config has a single model; list the layers that you want under `layers`, "
                          "each with its own `from`");
    }
    if (in_stack && saved.stages[index].choice.name() != defaults::model) {
        throw from->error("this is the model ", saved.stages[index].choice.name(),
                          ", and a layer of a stack is an RBM; name another");
    }
    model = merged_with(model, saved.stages[index].choice);
    return true;
}

std::optional<Stack> load_start(Session& session, const Plan& plan) {
    if (!plan.layers.front().model.options.has("from")) {
        return std::nullopt;
    }
    return load_model(session, plan.layers.front().model.options.text("from"));
}

Pipeline adopt_pipeline(Plan& plan, Pipeline saved) {
    if (!plan.preprocess.empty() && !same_steps(plan.preprocess, saved)) {
        throw plan.layers.front().model.options.error(
            "from",
            saved.steps().empty()
                ? "this model was trained without preprocessors, and its weights do not fit behind new ones; "
                  "remove `preprocess`, or prepare the rows beforehand with `harmonium data --out`"
                : "this model brings its own preprocessors, and `preprocess` lists others; remove `preprocess`");
    }
    plan.preprocess.clear();
    std::ranges::transform(saved.steps(), std::back_inserter(plan.preprocess), &Pipeline::Step::choice);
    return saved;
}

void start_from_saved(Session& session, const LayerPlan& layer, Stage& stage, int index) {
    const std::string& file = layer.model.options.text("from");
    const Archive archive = read_model_file(file);
    const Stack saved = from_archive(session, archive, file);
    const Rbm* theirs = machine_of(*saved.stages.at(index).model);
    if (const Rbm* own = machine_of(*stage.model); own != nullptr && theirs != nullptr) {
        require_same_states(own->data_units(), theirs->data_units(), layer.model.options.part("visible"));
        require_same_states(own->hidden().groups().front(), theirs->hidden().groups().front(),
                            layer.model.options.part("hidden"));
        const auto layers = [](const Rbm& rbm) {
            return rbm.hidden().groups().size() +
                   std::ranges::count_if(rbm.visible().groups(), [](const Group& group) { return group.depth > 0; });
        };
        if (layers(*own) != layers(*theirs)) {
            throw layer.model.options.error("hidden", "the model in `from` has ", layers(*theirs),
                                            " hidden layers, and this one ", layers(*own),
                                            "; remove this key, or start without `from`");
        }
    }
    try {
        restore_stage(stage, archive, index);
    } catch (const InputError& error) {
        throw layer.model.options.error("from", "this model does not fit the data and the units: ", error.what(),
                                        "; use a model of the same shape");
    }
}

} // namespace harmonium
