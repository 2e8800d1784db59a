#include "engine/model/stack.hpp"

#include "engine/model/inference.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/toolkit/inference.hpp>

namespace harmonium {
namespace {

Rows draw_top(Session& session, const Stack& stack, SampleRequest request, const std::optional<Choice>& sampler,
              Random& random, double most_work) {
    const Model& model = *stack.stages.back().model;
    if (!sampler && has_inference(model)) {
        auto [rbm, states] = draw_states(session, stack, request.count, request.label, random, most_work);
        in_pass(rbm.backend(), rbm.fixed_pass(Pass::for_samples), [&, &rbm = rbm, &states = states] {
            for (int step = 1; step <= request.steps; ++step) {
                rbm.sweep(states, random);
                session.progress("sampling", step, request.steps);
            }
        });
        Rows rows(rbm.data_columns());
        append_data(rows, rbm, states.visible);
        return rows;
    }
    const auto chains =
        session.make<Sampler>(sampler ? *sampler : session.choose(Kind::sampler, {}, defaults::sampler));
    request.sampler = chains.get();
    return model.draw(request, random);
}

} // namespace

const Rbm* Stage::rbm() const {
    const Rbm* machine = machine_of(*model);
    return machine != nullptr && !machine->is_deep() ? machine : nullptr;
}

Stage make_stage(Session& session, std::string name, Choice choice, DataShape shape) {
    if (std::int64_t{shape.image.height} * shape.image.width != shape.width || !shape.groups.empty()) {
        shape.image = {};
    }
    std::unique_ptr<Model> model = session.make<Model>(choice);
    if (!shape.groups.empty() && !model->plugin_abilities().groups) {
        throw choice.options.error("", choice.name(), " takes one type of unit for all columns; use ", defaults::model,
                                   " for columns of several types or of words");
    }
    model->build(shape);
    for (const auto& [option, value] : model->settled_options()) {
        choice.options.set(option, value);
    }
    return {std::move(name), std::move(choice),       std::move(model),
            shape.width,     std::move(shape.groups), std::move(shape.given)};
}

std::vector<Group> data_groups(Session& session, const Stage& stage) {
    if (const Rbm* machine = machine_of(*stage.model)) {
        std::vector<Group> groups = machine->visible().groups();
        std::erase_if(groups, [](const Group& group) { return !group.holds_data(); });
        return groups;
    }
    if (!stage.groups.empty()) {
        return Layer(stage.groups).groups();
    }
    const Choice unit =
        stage.choice.parts.contains("visible")
            ? stage.choice.part("visible")
            : session.choose(Kind::unit, {}, stage.model->is_discrete() ? defaults::binary_unit : defaults::real_unit);
    return {{"visible", unit.name(), session.make<Unit>(unit), stage.width}};
}

std::string Stack::description() const {
    std::vector<std::string> parts;
    for (const Stage& stage : stages) {
        const std::string shape = stage.model->shape_text();
        parts.push_back(text(stage.name, stage.name.empty() ? "" : ": ",
                             shape.empty() ? text(stage.choice.name(), " on ", stage.width, " values") : shape));
    }
    return joined(parts, "; ");
}

std::string Stack::column_text(int place) const {
    if (!std::ranges::all_of(preprocess.steps(), [](const auto& step) { return step.plugin->keeps_columns(); })) {
        return text("column ", place + 1);
    }
    return harmonium::column_text(schema, preprocess.coding ? preprocess.coding->places()[place].column() : place);
}

void require_known_rows(const Stack& model, std::string_view question) {
    if (!model.knows_rows) {
        throw InputError(question,
                         " needs the probability of a row, and this model has learned only that of the label "
                         "given the row; train it with the objective ",
                         defaults::objective, ", or with ", defaults::label_objective,
                         " and its option generative above 0");
    }
}

void repeat_warnings(Host& host, const Stack& model) {
    for (const std::string& warning : model.warnings) {
        host.warn("this model's verdict was " + warning);
    }
}

Split pass_up(const Stage& stage, const Split& split, Random* random) {
    const Rbm& rbm = *stage.rbm();
    BatchLoader loader(rbm.backend(), split);
    return {text(split.origin, ", as hidden ", random != nullptr ? "states" : "means", " of the layer ", stage.name),
            random != nullptr ? hidden_samples(rbm, loader, *random) : hidden_means(rbm, loader), split.classes,
            split.weights};
}

Rows pass_down(const Stack& stack, Rows top_visible, Random* random) {
    for (std::size_t index = stack.stages.size() - 1; index > 0; --index) {
        top_visible = visible_given(*stack.stages[index - 1].rbm(), top_visible, random);
    }
    return top_visible;
}

Rows draw_samples(Session& session, const Stack& stack, SampleRequest request, const std::optional<Choice>& sampler,
                  Random& random, double most_work) {
    const Stage& top = stack.stages.back();
    Rows rows = draw_top(session, stack, request, sampler, random, most_work);
    if (rows.count() != request.count || rows.width() != top.width) {
        throw RunError(top.choice.name(), " drew ", rows.count(), " rows of ", rows.width(),
                       " values, but was asked for ", request.count, " of ", top.width);
    }
    return finished_samples(stack, std::move(rows), random);
}

Rows finished_samples(const Stack& stack, Rows top_visible, Random& random) {
    Rows rows = pass_down(stack, std::move(top_visible), &random);
    if (rows.has_gaps() ||
        !std::ranges::all_of(Moments(rows).variance, [](double variance) { return std::isfinite(variance); })) {
        throw RunError(
            "the chains ran off to infinity, so this model is no distribution; use bounded units on one side");
    }
    return rows;
}

} // namespace harmonium
