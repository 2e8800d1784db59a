#include "engine/run/application.hpp"

#include "engine/run/setup.hpp"

#include <algorithm>
#include <utility>

namespace harmonium {

Application::Application(Session& session, Stack& stack, std::size_t stage, std::uint64_t seed, Purpose purpose,
                         const Choice& source, const Dataset* in_memory, bool fields_wanted)
    : session_(session), stack_(stack), stage_(stack.stages.at(stage)), seed_(seed) {
    Expectation expected = stack.expectation();
    expected.labels_wanted = purpose == Purpose::measure || purpose == Purpose::description;
    expected.fields_wanted = fields_wanted;
    expected.labels_welcome = purpose == Purpose::inquiry && !stack.classes.empty();
    NamedDataset named = read_source(session, source, "test", seed, expected, nullptr, in_memory);
    if (stack.preprocess.codebook && named.data.rows.width() == expected.width) {
        require_supports(session, stack.preprocess.codebook->types(), named);
    }
    if (named.data.rows.has_gaps() && source.options.text("missing") == "mean") {
        if (std::ssize(stack.input_means) != named.data.rows.width()) {
            throw source.options.error(
                "missing", "the model holds no means for these columns; use keep or drop, or train with missing mean");
        }
        fill_missing(session, named, stack.input_means);
    }
    input_ = {.split = named.split,
              .origin = named.origin,
              .data = {.rows = fields_wanted ? named.data.rows : Rows(),
                       .columns = named.data.columns,
                       .fields = std::move(named.data.fields),
                       .other_fields = std::move(named.data.other_fields),
                       .label_field = named.data.label_field,
                       .dialect = named.data.dialect,
                       .row_names = std::move(named.data.row_names),
                       .numberings = std::move(named.data.numberings),
                       .site_columns = std::move(named.data.site_columns)},
              .gaps = named.gaps,
              .rows_before = named.rows_before,
              .unseen = named.unseen};
    if (expected.labels_welcome) {
        input_.data.labels = std::exchange(named.data.labels, {});
        given_classes_ = known_class_indices(session, input_, stack.classes);
    }
    // Only a bipartite machine is known to take means in the place of states.
    const bool by_means = purpose == Purpose::answer && machine_of(*stack.stages.front().model) != nullptr;
    add_part(parts_, stack, std::move(named), seed, {by_means, purpose == Purpose::inquiry});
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
