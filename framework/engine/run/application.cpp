#include "engine/run/application.hpp"

#include "engine/data/lags.hpp"
#include "engine/model/conditional.hpp"
#include "engine/run/setup.hpp"

#include <algorithm>
#include <utility>

namespace harmonium {

Application::Application(Session& session, Stack& stack, std::size_t stage, std::uint64_t seed, Purpose purpose,
                         const Choice& source, const Table* in_memory, bool fields_wanted)
    : session_(session), stack_(stack), stage_(stack.stages.at(stage)), seed_(seed) {
    Expectation expected = stack.expectation();
    expected.labels_wanted = purpose == Purpose::measure || purpose == Purpose::description;
    expected.fields_wanted = fields_wanted;
    expected.labels_welcome = purpose == Purpose::inquiry && !stack.classes.empty();
    const std::vector<int>& given = stack.stages.front().given;
    if (purpose == Purpose::covariates) {
        expected.enough = given_columns(stack);
        std::erase_if(expected.enough, [&](int col) { return col >= own_columns(stack.schema, expected.width); });
    }
    Table data = read_source(session, source, "test", seed, expected, nullptr, in_memory);
    if (stack.preprocess.coding && data.rows.width() == expected.width) {
        stack.preprocess.coding->require_values(data);
        forget_unseen(*stack.preprocess.coding, given, data);
    }
    if (data.rows.has_gaps() && source.options.text("missing") == "mean") {
        if (std::ssize(stack.input_means) != data.rows.width()) {
            throw source.options.error(
                "missing", "the model holds no means for these columns; use keep or drop, or train with missing mean");
        }
        fill_missing(session, data, stack.input_means);
    }
    input_ = {.rows = fields_wanted || purpose == Purpose::covariates ? data.rows : Rows(),
              .columns = data.columns,
              .empty_rows = data.empty_rows,
              .fields = std::move(data.fields),
              .other_fields = std::move(data.other_fields),
              .label_field = data.label_field,
              .dialect = data.dialect,
              .row_names = std::move(data.row_names),
              .numberings = std::move(data.numberings),
              .site_columns = std::move(data.site_columns),
              .split = data.split,
              .origin = data.origin,
              .rows_before = data.rows_before,
              .unseen = data.unseen};
    if (expected.labels_welcome) {
        input_.labels = std::exchange(data.labels, {});
        given_classes_ = known_class_indices(session, input_, stack.classes);
    }
    // Only a bipartite machine is known to take means in the place of states.
    const bool by_means = purpose == Purpose::answer && machine_of(*stack.stages.front().model) != nullptr;
    add_part(parts_, stack, std::move(data), seed, given, {by_means, purpose == Purpose::inquiry});
    for (std::size_t index = 0; index <= stage; ++index) {
        if (index > 0 && purpose == Purpose::answer) {
            parts_.emplace_back("test", pass_up(stack.stages[index - 1], part().split));
            parts_.pop_front();
            continue;
        }
        if (index > 0) {
            parts_ = parts_for(stack, index, parts_, seed);
        }
        const Model& model = *stack.stages[index].model;
        purpose >= Purpose::inquiry ? model.require_rows(part().split) : require_rows(model, part().split);
    }
}

std::vector<double> Application::classify() {
    return class_log_probabilities(*machine_of(*stage_.model), part().loader(session_.backend()));
}

std::vector<Measurement> Application::measure(const std::vector<Choice>& choices) {
    if (input_.unseen.empty()) {
        return measure(choices, part());
    }
    std::vector<int> known = evenly_spaced(0, part().split.rows.count());
    std::erase_if(known, [this](int row) {
        return input_.unseen.lower_bound({row, 0}) != input_.unseen.lower_bound({row + 1, 0});
    });
    Part rest(part().name, part().split.select(known));
    std::vector<Measurement> all;
    for (const Choice& choice : choices) {
        const bool takes_all = known.empty() || is_allowed([&] {
                                   Measures(session_, {choice}).require_applicable(*stage_.model, part());
                               });
        std::ranges::move(measure({choice}, takes_all ? part() : rest), std::back_inserter(all));
        if (!takes_all) {
            session_.warn(text(choice.name(), " cannot sum out a new word, so it measures only the ", known.size(),
                               " of ", part().split.rows.count(), " rows that have none"));
        }
    }
    return all;
}

std::vector<Measurement> Application::measure(const std::vector<Choice>& choices, Part& rows) {
    Measures measures(session_, choices, &stack_, seed_);
    measures.require_applicable(*stage_.model, rows);
    if (measures.any_log_likelihood()) {
        stage_.model->prepare_measures(Occasion::loaded, rows.loader(session_.backend()));
    }
    std::vector<Measurement> measurements =
        measures.measure(*stage_.model, stage_.name, {&rows}, Random(seed_, "evaluate"));
    for (Measurement& measurement : measurements) {
        measurement.split = "value";
    }
    return measurements;
}

} // namespace harmonium
