#include "engine/data/column_plan.hpp"

#include "engine/data/lags.hpp"
#include "engine/data/rare_words.hpp"
#include "host/config/schema.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <deque>

namespace harmonium {
namespace {

constexpr auto by_values = "auto";
constexpr std::array exclusive_option{Option::flag("exclusive", false, "join bits that exclude each other")};

std::vector<int> columns_of(const std::string& list, const Table& data,
                            const std::function<InputError(const std::string&)>& error) {
    const auto is_name = [&](std::string_view name) { return std::ranges::count(data.columns.names, name) > 0; };
    return listed_columns(list, is_name, [&](std::string_view name) {
        const std::optional<int> col = find_column(data, name);
        if (!col) {
            throw error(text(data.origin, " has no column ", in_quotes(name),
                             ", or it is the label or is left out; give its number from 1",
                             data.columns.names.empty() ? "" : ", or " + suggestion(name, data.columns.names)));
        }
        return *col;
    });
}

/// A covariate enters linearly, unless it is a category. A lag is one if its own column is.
void type_covariates(Session& session, const ColumnPlan& plan, const Table& training, const UnitType& real,
                     std::vector<const UnitType*>& types) {
    const std::vector<const UnitType*> named = types;
    for (const int col : covariates_of(plan, training)) {
        const UnitType* own = named[col % own_columns(training.columns, training.rows.width())];
        const auto unit = own != nullptr ? session.create<Unit>(own->name, own->options.values()) : nullptr;
        const bool is_category = unit != nullptr && unit->support().one_hot && !takes_bins(*unit);
        types[col] = is_category ? own : holds_words(training.columns, col) ? nullptr : &real;
    }
}

/// The words that each column must hold; none for numbers.
WordLists words_for(const Table& data, std::span<const ColumnCoding::Holds> holds) {
    using enum ColumnCoding::Holds;
    std::vector<bool> as_words(holds.size());
    std::transform(holds.begin(), holds.end(), as_words.begin(), [](auto own) { return own != numbers; });
    WordLists lists = data.columns.alphabet.empty() ? occurring_words(data, as_words) : data.columns.words;
    for (int col = 0; col < data.rows.width(); ++col) {
        // Only another split may have the state of new words.
        if (holds_words(data.columns, col) && (holds[col] == words || data.columns.words[col].size() == 2)) {
            lists[col] = data.columns.words[col];
        }
    }
    return std::ranges::all_of(lists, [](const auto& list) { return list.empty(); }) ? WordLists() : lists;
}

} // namespace

std::optional<ColumnPlan> ColumnPlan::take_from(Session& session, Node& model, const std::optional<Choice>& coder) {
    const Node visible = model.at("visible");
    const Node columns = model.at("columns");
    const std::string type = main_option(visible, "type").value;
    if (type != by_values && type != defaults::categorical_unit && type != defaults::ordinal_unit && columns.empty() &&
        !coder && model.find("given") == nullptr) {
        model.erase("columns");
        return std::nullopt;
    }
    ColumnPlan plan{.coder = coder};
    if (const Node* given = model.find("given")) {
        plan.given = given->value;
        model.erase("given");
    }
    if (!type.empty() && type != by_values) {
        plan.usual = session.choose(Kind::unit, visible, "");
    } else if (const auto own =
                   std::ranges::find_if(visible.children, [](const Node& child) { return child.key != "type"; });
               own != visible.children.end()) {
        throw own->error("`visible auto` takes no options; give them under model.columns");
    }
    require_no_value(columns);
    for (Node node : columns.children) {
        if (node.key == exclusive_option.front().name) {
            plan.finds_exclusive_bits =
                read_options({.path = columns.path, .children = {node}}, exclusive_option, "columns").flag(node.key);
            continue;
        }
        const std::string of = main_option(node, "of").value;
        if (of.empty()) {
            throw node.error("list the columns, as in: ", node.key, " \"3-6, age\"");
        }
        node.erase("of");
        node.value = node.replaced = node.key;
        plan.exceptions.push_back({session.choose(Kind::unit, node, ""), of});
    }
    model.erase("visible");
    model.erase("columns");
    return plan;
}

void ColumnPlan::write(Node& model) const {
    Node& visible = model.reach("visible");
    visible.children.clear();
    visible.value = by_values;
    if (usual) {
        usual->write(visible);
    }
    if (given && !given->empty()) {
        model.add("given", *given);
    }
    if (finds_exclusive_bits) {
        model.reach("columns").add(exclusive_option.front().name, "true");
    }
    for (const Exception& exception : exceptions) {
        Node& node = model.reach("columns").add(exception.unit.name());
        node.add("of", exception.of);
        exception.unit.write(node);
        node.value.clear();
    }
}

std::string ColumnPlan::word_columns(Session& session) const {
    std::vector<std::string> lists;
    for (const Exception& exception : exceptions) {
        if (const auto unit = session.make<Unit>(exception.unit); unit->support().one_hot && !takes_bins(*unit)) {
            lists.push_back(exception.of);
        }
    }
    return joined(lists);
}

std::string ColumnPlan::listed() const {
    std::vector<std::string> lists;
    std::ranges::transform(exceptions, std::back_inserter(lists), &Exception::of);
    if (given && !given->empty()) {
        lists.push_back(*given);
    }
    return joined(lists);
}

std::optional<Choice> take_coder(Session& session, std::vector<Choice>& steps) {
    const auto coder = std::ranges::find_if(steps, [&](const Choice& step) {
        return dynamic_cast<const ColumnCoding*>(session.make<Preprocessor>(step).get()) != nullptr;
    });
    if (coder == steps.end()) {
        return std::nullopt;
    }
    if (coder + 1 != steps.end()) {
        throw coder->options.error("", "this gives the model its units, so it must be the last; move it behind ",
                                   steps.back().name());
    }
    Choice last = std::move(*coder);
    steps.pop_back();
    return last;
}

std::shared_ptr<ColumnCoding> make_coding(Session& session, const std::optional<Choice>& coder) {
    const Choice choice =
        coder ? *coder : session.choose(Kind::preprocessor, {.path = "model.visible"}, defaults::coder);
    auto coding = std::dynamic_pointer_cast<ColumnCoding>(std::shared_ptr(session.make<Preprocessor>(choice)));
    if (coding == nullptr) {
        throw InputError("the preprocessor ", choice.name(), " gives columns no types");
    }
    return coding;
}

std::vector<int> covariates_of(const ColumnPlan& plan, const Table& data) {
    std::vector<int> columns = columns_of(plan.given.value_or(""), data,
                                          [](const std::string& why) { return InputError("model.given: ", why); });
    for (int col = own_columns(data.columns, data.rows.width()); col < data.rows.width(); ++col) {
        columns.push_back(col);
    }
    std::ranges::sort(columns);
    columns.erase(std::ranges::unique(columns).begin(), columns.end());
    return columns;
}

std::shared_ptr<ColumnCoding> type_columns(Session& session, const ColumnPlan& plan, std::vector<Table>& datasets) {
    admit_other_words(datasets);
    const Table& training = datasets.front();
    const std::optional<UnitType> usual =
        plan.usual ? std::optional(UnitType{plan.usual->name(), plan.usual->options}) : std::nullopt;
    const UnitType* unlisted = usual ? &*usual : nullptr;
    std::vector<const UnitType*> given(training.rows.width(), unlisted);
    std::deque<UnitType> exceptions;
    for (const ColumnPlan::Exception& exception : plan.exceptions) {
        exceptions.push_back({exception.unit.name(), exception.unit.options});
        for (const int col : columns_of(exception.of, training, [&](const std::string& why) {
                 return exception.unit.options.error("", why);
             })) {
            if (std::exchange(given[col], &exceptions.back()) != unlisted) {
                throw exception.unit.options.error("", column_text(training.columns, col),
                                                   " is listed twice; give it one type");
            }
        }
    }
    std::optional<Choice> coder = plan.coder;
    if (plan.given) {
        const Choice real = session.choose(Kind::unit, {.path = "model.given"}, defaults::real_unit);
        type_covariates(session, plan, training, exceptions.emplace_back(UnitType{real.name(), real.options}), given);
        // A difference would need the distribution of a missing base, and a covariate has none.
        coder = coder ? coder : session.choose(Kind::preprocessor, {.path = "model.visible"}, defaults::coder);
        coder->options.set("differences", "false");
    }
    std::shared_ptr<ColumnCoding> coding = make_coding(session, coder);
    const WordLists lists = words_for(training, coding->choose_types(training, given));
    for (Table& data : datasets) {
        for (const std::string& warning : recode(data, lists)) {
            session.warn(warning);
        }
        coding->require_values(data);
    }
    return coding;
}

} // namespace harmonium
