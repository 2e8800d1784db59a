#include "tools/fitted/fitted_model.hpp"

#include "engine/model/conditional.hpp"
#include "engine/model/trajectories.hpp"
#include "engine/run/summary.hpp"

#include <algorithm>
#include <harmonium/toolkit/inference.hpp>

namespace harmonium {

Asked Asked::of(const Table& rows, const char* missing, const char* name) {
    Asked asked{{.path = name}, &rows};
    asked.data.add("missing", missing);
    return asked;
}

void FittedModel::choose_layer(const std::string& name) {
    std::vector<std::string> names;
    std::ranges::transform(stack.stages, std::back_inserter(names), &Stage::name);
    std::erase(names, "");
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
        throw InputError("the model has no layer ", in_quotes(name), "; ", suggestion(name, names));
    }
    stage_ = found - names.begin();
}

// The model's log Z is then no longer true of it, and its particles only show where the modes lie.
void FittedModel::set_temperature(double temperature) {
    if (!(temperature > 0) || std::isinf(temperature)) {
        throw InputError("the temperature is ", temperature, "; give a number above 0");
    }
    Stage& top = stack.stages.back();
    Rbm* machine = machine_of(*top.model);
    if (machine == nullptr) {
        throw InputError(top.choice.name(), " draws its own samples, which have no temperature");
    }
    harmonium::set_temperature(*machine, static_cast<float>(temperature));
}

Application FittedModel::read(Asked rows, Purpose purpose, bool fields_wanted) {
    const bool is_inquiry = purpose >= Purpose::inquiry;
    if ((is_inquiry || stack.schema.keeps_gaps) && rows.data.find("missing") == nullptr) {
        rows.data.add("missing", "keep");
    }
    const Choice source =
        rows.in_memory != nullptr ? memory_source(rows.data, {}) : choose_source(session, rows.data, {});
    return {session, stack, stage_, seed, purpose, source, rows.in_memory, fields_wanted};
}

Application FittedModel::read_for(std::string_view question, Asked rows, Purpose purpose, bool fields_wanted) {
    require_single(stack, question);
    return read(std::move(rows), purpose, fields_wanted);
}

std::vector<Measurement> FittedModel::evaluate(Asked rows, const std::vector<Choice>& measures) {
    std::vector<Measurement> measurements = read(std::move(rows), Purpose::measure).measure(measures);
    for (const std::string& warning : warnings_of(measurements)) {
        session.warn(warning);
    }
    return measurements;
}

void FittedModel::require_classes() const {
    if (stack.classes.empty()) {
        throw InputError("this model has no labels to predict; train one with model { labels true }");
    }
}

Rows FittedModel::sample_with_covariates(const Drawing& drawing, const Asked& given) {
    if (stack.stages.front().given.empty()) {
        throw InputError("--given: this model has no covariates; train it with model.given or data.lags, or have "
                         "`harmonium complete --as samples` draw the cells that rows lack");
    }
    if (drawing.sampler || drawing.from || drawing.every || drawing.in_model_space || drawing.with_gaps) {
        throw InputError("--given: each row is drawn from its own distribution, in the table's own columns; leave out "
                         "--sampler, --from, --every, --model-space and --gaps");
    }
    Application rows = read(given, Purpose::covariates);
    const Rows& table = rows.input().rows;
    return sample_given(session, stack, table, drawing.chains.count > 0 ? drawing.chains.count : table.count(),
                        about(rows).gap_effort(), Random(seed, "sample"));
}

Rows FittedModel::sample(const Drawing& drawing) {
    if (drawing.given) {
        return sample_with_covariates(drawing, *drawing.given);
    }
    if (drawing.chains.count < (drawing.from ? 0 : 1) || drawing.chains.steps < 1) {
        throw InputError("the count of samples and their steps must each be at least 1");
    }
    require_known_rows(stack, "sample");
    Random random(seed, "sample");
    TrajectoryRequest request{drawing.chains, drawing.every.value_or(drawing.chains.steps)};
    Rows rows;
    if (drawing.from) {
        Application starts = read(*drawing.from, Purpose::inquiry);
        request.from = &starts.part().split;
        request.chains.count = drawing.chains.count > 0 ? drawing.chains.count : request.from->rows.count();
        rows = draw_trajectories(session, stack, request, drawing.sampler, random);
    } else {
        rows = drawing.every ? draw_trajectories(session, stack, request, drawing.sampler, random)
                             : draw_samples(session, stack, request.chains, drawing.sampler, random);
    }
    if (drawing.in_model_space) {
        return rows;
    }
    Random cells(seed, "cells");
    rows = stack.preprocess.invert(std::move(rows), cells);
    return drawing.with_gaps ? stack.gap_pattern.blank(rows, cells) : rows;
}

} // namespace harmonium
