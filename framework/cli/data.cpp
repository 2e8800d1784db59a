#include "cli/command.hpp"
#include "engine/data/rare_words.hpp"
#include "engine/data/writing.hpp"
#include "engine/io/json.hpp"
#include "engine/io/tables.hpp"
#include "engine/run/saved_start.hpp"
#include "tools/choose/choose.hpp"

#include <algorithm>
#include <numeric>

namespace harmonium::cli {
namespace {

Json describe_rows(const Rows& rows) {
    const Moments moments(rows);
    std::vector<int> constant;
    for (int col = 0; col < rows.width(); ++col) {
        if (moments.constant(col)) {
            constant.push_back(col + 1);
        }
    }
    // The list is copied on its way to the output.
    require_memory(6.0 * sizeof(Json) * static_cast<double>(constant.size()),
                   text("the list of ", constant.size(), " constant columns"));
    return {{"rows", rows.count()},
            {"columns", rows.width()},
            {"minimum", std::stod(text(std::ranges::min(moments.minimum)))},
            {"maximum", std::stod(text(std::ranges::max(moments.maximum)))},
            {"constant_columns", constant}};
}

Json describe_input(const Choice& source, const std::vector<Table>& datasets) {
    const Table& training = datasets.front();
    Json facts{{"source", datasets.front().origin}, {"reader", source.name()}, {"decisions", training.decisions}};
    facts.update(describe_rows(training.rows));
    if (!training.columns.names.empty()) {
        facts["column_names"] = training.columns.names;
    }
    if (!training.columns.alphabet.empty()) {
        facts["alphabet"] = training.columns.alphabet;
    }
    for (int col = 0; training.columns.alphabet.empty() && col < training.rows.width(); ++col) {
        if (holds_words(training.columns, col)) {
            facts["categories"][column_name(training.columns, col)] = training.columns.words[col].size();
        }
    }
    if (!training.weights.empty()) {
        facts["sum_of_weights"] = std::accumulate(training.weights.begin(), training.weights.end(), 0.0);
    }
    facts["rows_with_missing_values"] = datasets.front().incomplete_rows;
    if (training.image) {
        facts["image"] = {training.image.height, training.image.width};
    }
    std::map<std::string, int> counts;
    for (const std::string& label : training.labels) {
        ++counts[label];
    }
    facts["classes"] = Json::object();
    for (const std::string& name : class_names(training.labels)) {
        facts["classes"][name] = counts[name];
    }
    for (const Table& data : datasets) {
        facts["splits"][data.split] = data.rows.count();
    }
    return facts;
}

std::string cell_of(const Json& value) {
    constexpr std::size_t most_items = 24;
    if (!value.is_structured()) {
        return value.is_string() ? value.get<std::string>() : value.dump();
    }
    std::vector<std::string> items;
    for (const auto& [name, item] : value.items()) {
        if (items.size() == most_items) {
            items.push_back(text("... ", value.size(), " in all"));
            break;
        }
        items.push_back(value.is_object() ? text(name, " (", cell_of(item), ")") : cell_of(item));
    }
    return items.empty() ? "none" : joined(items, value.is_array() && value.front().is_string() ? "; " : ", ");
}

void tabulate(const Json& facts, const std::string& indent, TextTable& table) {
    for (const auto& [key, value] : facts.items()) {
        std::string name = indent + key;
        std::ranges::replace(name, '_', ' ');
        table.push_back({name, key == "preprocessed" ? "" : cell_of(value)});
        if (key == "preprocessed") {
            tabulate(value, "  ", table);
        }
    }
}

int data(const Invocation& invocation) {
    const std::filesystem::path out = invocation.has("out") ? output_file(invocation, {".npy", ".csv"}) : "";
    const Node config =
        invocation.config(invocation.operands.empty() ? "" : invocation.operands.front(), {{"data", "data.train"}});
    Session session = invocation.session(config);
    Plan plan = Plan::read(session, config);
    const std::vector<Choice>& steps = plan.preprocess;
    const std::optional<Stack> start = load_start(session, plan);
    std::vector<Table> datasets = invocation.operands.empty() && leaves_choices(plan)
                                      ? read_as_chosen(session, config, plan)
                                      : read_planned(session, plan, start ? &*start : nullptr);
    divide_rows(session, plan.data, plan.seed, datasets);
    const Schema& columns = datasets.front().columns;
    pool_rare_words(session, datasets, start ? std::vector<bool>() : pooled_columns(plan.data, columns));
    if (const Choice& top = plan.layers.back().model; top.is_set("labels") && !top.options.has("from")) {
        pool_rare_classes(session, datasets, plan.data.source_of("train").options);
    }
    Json facts = describe_input(plan.data.sources.front().second, datasets);
    const bool is_spelled = holds_words(columns) || !columns.notations.empty();
    const Schema written = steps.empty() && columns.alphabet.empty() && is_spelled ? columns : Schema();

    Stack model;
    model.preprocess = Pipeline(session, steps, datasets.front().rows.width());
    Parts parts;
    add_part(parts, model, std::move(datasets.front()), plan.seed, {});
    const Rows& rows = parts.front().split.rows;
    if (!steps.empty()) {
        facts["preprocessed"] = {{"steps", model.preprocess.description()}};
        facts["preprocessed"].update(describe_rows(rows));
    }
    if (!out.empty()) {
        write_columns(out, rows, written);
        facts["written_to"] = out.string();
    }
    TextTable table;
    tabulate(facts, "", table);
    print(invocation.has("json") ? json_text(facts) + '\n' : aligned(table));
    return 0;
}

} // namespace

Command data_command() {
    return {"data",
            "[CONFIG]",
            "Describe the training rows, or export them, preprocessed",
            0,
            1,
            {{"data", "FILE", "the rows (data.train)"}, {"out", "FILE", "write them to a .npy or .csv file"}},
            data};
}

} // namespace harmonium::cli
