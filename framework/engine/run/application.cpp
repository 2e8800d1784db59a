#include "engine/run/application.hpp"

#include "engine/run/setup.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <harmonium/toolkit/inference.hpp>
#include <utility>

namespace harmonium {
namespace {

/// The mean of p(y | x) over fillings of the gaps. All rows get the same draws, so that equal rows get equal answers.
std::vector<double> mean_over_fillings(const Rbm& machine, const Split& split, Random random) {
    constexpr int draw_count = 256;
    Batch batch(machine, draw_count);
    machine.draw_base(batch, random);
    Rows draws(split.rows.width());
    append_data(draws, machine, batch.visible);
    std::vector<float> draw(draws.width());
    std::vector<double> means(static_cast<std::size_t>(split.rows.count()) * machine.labels()->size);
    for (int index = 0; index < draw_count; ++index) {
        draws.read(index, view_of(draw));
        const Split filled{split.origin, split.rows.mapped(draws.width(), [&](ConstMatrix in, Matrix out) {
                               map_columns(in, out,
                                           [&](float value, int col) { return std::isnan(value) ? draw[col] : value; });
                           })};
        BatchLoader loader(machine.backend(), filled);
        std::ranges::transform(means, class_log_probabilities(machine, loader), means.begin(),
                               [](double mean, double log_p) { return mean + std::exp(log_p) / draw_count; });
    }
    return means;
}

} // namespace

Application::Application(Session& session, Stack& stack, std::size_t stage, std::uint64_t seed, Purpose purpose,
                         const Choice& source, const Dataset* in_memory, bool fields_wanted)
    : session_(session), stage_(stack.stages.at(stage)), seed_(seed), knows_rows_(stack.knows_rows) {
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
                       .label_field = named.data.label_field},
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
    const Rbm& machine = *machine_of(*stage_.model);
    const Split& split = part().split;
    if (knows_rows_ || !split.rows.has_gaps()) {
        return class_log_probabilities(machine, part().loader(session_.backend()));
    }
    std::array<std::vector<int>, 2> whole_and_not;
    split.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            const std::span cells(block.row(row).data, block.cols);
            whole_and_not[std::ranges::any_of(cells, [](float cell) { return std::isnan(cell); }) ? 1 : 0].push_back(
                first + row);
        }
    });
    const std::size_t classes = machine.labels()->size;
    std::vector<double> all(split.rows.count() * classes);
    const auto put = [&](const std::vector<int>& rows, const std::vector<double>& answers) {
        for (std::size_t index = 0; index < answers.size(); ++index) {
            all[rows[index / classes] * classes + index % classes] = answers[index];
        }
    };
    const auto& [whole, incomplete] = whole_and_not;
    if (!whole.empty()) {
        const Split some = split.select(whole);
        BatchLoader loader(session_.backend(), some);
        put(whole, class_log_probabilities(machine, loader));
    }
    std::vector<double> means = mean_over_fillings(machine, split.select(incomplete), Random(0, "fillings"));
    std::ranges::transform(means, means.begin(), [](double mean) { return std::log(mean); });
    put(incomplete, means);
    return all;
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
    Measures measures(session_, choices);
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
