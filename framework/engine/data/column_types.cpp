#include "engine/data/column_types.hpp"
#include "host/config/schema.hpp"

#include "engine/data/notation.hpp"
#include "engine/data/rare_words.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/toolkit/ordered.hpp>
#include <ranges>
#include <set>

namespace harmonium {
namespace {

constexpr auto by_values = "auto";
constexpr std::array exclusive_option{Option::flag("exclusive", false, "join bits that exclude each other")};

/// The values that a column under such units may hold.
Support support_of(Session& session, const Choice& unit) {
    const std::unique_ptr<Unit> made = session.make<Unit>(unit);
    return takes_bins(*made) ? Support::reals() : made->support();
}

/// What a column's values are like.
struct Survey {
    static constexpr std::size_t few = 32;

    /// In rising order; one more than `few` stands for many.
    std::vector<float> distinct;
    bool is_whole = true;

    void add(float value) {
        is_whole = is_whole && value == std::floor(value);
        if (distinct.size() <= few) {
            if (const auto place = std::ranges::lower_bound(distinct, value);
                place == distinct.end() || *place != value) {
                distinct.insert(place, value);
            }
        }
    }

    bool may_be_codes() const { return is_whole && distinct.size() <= 12; }

    bool is_within(float low, float high) const {
        return std::ranges::all_of(distinct, [&](float value) { return value == low || value == high; });
    }

    /// The least distance between two values, as far as it is known; or 0.
    double step() const {
        double least = distinct.size() <= few ? HUGE_VAL : static_cast<double>(is_whole);
        for (std::size_t index = 1; index < distinct.size() && distinct.size() <= few; ++index) {
            least = std::min<double>(least, distinct[index] - distinct[index - 1]);
        }
        return least;
    }
};

std::vector<Survey> surveys_of(const Rows& rows) {
    std::vector<Survey> surveys(rows.width());
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            for (int col = 0; col < block.cols; ++col) {
                if (!std::isnan(block(row, col))) {
                    surveys[col].add(block(row, col));
                }
            }
        }
    });
    return surveys;
}

/// Gives the types each column's unit.
ColumnTypes grouped(const std::vector<Choice>& units, ColumnTypes types) {
    types.units.clear();
    types.of_column.clear();
    std::map<std::pair<std::string, Settings>, int> places;
    for (const Choice& unit : units) {
        const auto [place, is_new] = places.try_emplace({unit.name(), unit.options.values()}, places.size());
        if (is_new) {
            types.units.push_back(unit);
        }
        types.of_column.push_back(place->second);
    }
    return types;
}

class Typist {
  public:
    Typist(Session& session, const ColumnPlan& plan, const NamedDataset& training)
        : session_(session), training_(training), data_(training.data), surveys_(surveys_of(data_.rows)),
          moments_(data_.rows, data_.weights), given_(data_.rows.width(), plan.usual ? &*plan.usual : nullptr) {
        std::vector<bool> is_listed(given_.size());
        for (const ColumnPlan::Exception& exception : plan.exceptions) {
            for (const int col : listed(exception)) {
                if (is_listed[col]) {
                    throw exception.unit.options.error("", column_text(data_.columns, col),
                                                       " is listed twice; give it one type");
                }
                is_listed[col] = true;
                given_[col] = &exception.unit;
            }
        }
    }

    ColumnTypes choose(WordLists& lists) {
        std::vector<Choice> units;
        std::vector<bool> as_words;
        for (int col = 0; col < data_.rows.width(); ++col) {
            const Choice& unit = units.emplace_back(given_[col] != nullptr ? *given_[col] : by_its_values(col));
            const Support& support = support_for(unit);
            as_words.push_back(support.one_hot ||
                               (support.values == 2 && (holds_words(data_.columns, col) ||
                                                        (surveys_[col].distinct.size() == 2 &&
                                                         !surveys_[col].is_within(support.low, support.high)))));
        }
        lists = data_.columns.alphabet.empty() ? occurring_words(data_, as_words) : data_.columns.words;

        for (int col = 0; col < data_.rows.width(); ++col) {
            Choice& unit = units[col];
            const Support& support = support_for(unit);
            // Only another split may have the state of new words.
            if (holds_words(data_.columns, col) && (support.one_hot || data_.columns.words[col].size() == 2)) {
                lists[col] = data_.columns.words[col];
            }
            if (support.one_hot) {
                unit.options.set("classes", text(lists[col].size()));
            } else if (holds_words(data_.columns, col) && (!as_words[col] || lists[col].size() != 2)) {
                throw unit.options.error("", column_text(data_.columns, col), " of ", training_.origin, " holds ",
                                         data_.columns.words[col].size(), " distinct words, and ", unit.name(),
                                         " units take ", support.all_reals() ? "numbers" : support.description(),
                                         "; make it ", defaults::categorical_unit,
                                         ", or leave it out with data.ignore");
            }
        }
        return grouped(units, {.open = open_});
    }

  private:
    std::vector<int> listed(const ColumnPlan::Exception& exception) const {
        const auto is_name = [&](std::string_view name) { return std::ranges::count(data_.columns.names, name) > 0; };
        return listed_columns(exception.of, is_name, [&](std::string_view name) {
            const std::optional<int> col = find_column(data_, name);
            if (!col) {
                throw exception.unit.options.error(
                    "", training_.origin, " has no column ", in_quotes(name),
                    ", or it is the label or is left out; give its number from 1",
                    data_.columns.names.empty() ? "" : ", or " + suggestion(name, data_.columns.names));
            }
            return *col;
        });
    }

    const Support& support_for(const Choice& unit) {
        const auto found = supports_.find(unit.name());
        return found != supports_.end() ? found->second : supports_[unit.name()] = support_of(session_, unit);
    }

    const Choice& plain(const char* name) {
        if (!plain_.contains(name)) {
            plain_.emplace(name, session_.choose(Kind::unit, {.path = "model.visible"}, name));
        }
        return plain_.at(name);
    }

    Choice by_its_values(int col) {
        const Survey& survey = surveys_[col];
        if (holds_words(data_.columns, col)) {
            return plain(data_.columns.words[col].size() == 2 ? defaults::binary_unit : defaults::categorical_unit);
        }
        if (!survey.is_within(0, 1) && survey.is_within(-1, 1)) {
            return plain(defaults::spin_unit);
        }
        if (survey.distinct.size() <= 2) {
            return plain(survey.distinct.size() == 2 || survey.is_within(0, 1) ? defaults::binary_unit
                                                                               : defaults::categorical_unit);
        }
        // At 0.4 steps, a normal density has the height of one whole step's probability. Powers of √2 keep groups few.
        Choice unit = plain(defaults::real_unit);
        open_.push_back(col);
        if (const double floor = 0.4 * survey.step() / std::sqrt(moments_.variance[col]); floor > 1.0 / 32) {
            unit.options.set("sigma_floor", text(static_cast<float>(std::exp2(std::ceil(2 * std::log2(floor)) / 2))));
        }
        return unit;
    }

    Session& session_;
    const NamedDataset& training_;
    const Dataset& data_;
    std::vector<Survey> surveys_;
    Moments moments_;
    std::vector<const Choice*> given_;
    std::vector<int> open_;
    std::map<std::string, Choice> plain_;
    std::map<std::string, Support> supports_;
};

/// Whether a column of words all but tells this one's value, as a degree tells its number of years.
bool follows_words(const Dataset& data, int col) {
    constexpr int most_rows = 2000;
    if (!holds_words(data.columns)) {
        return false;
    }
    const Rows some = data.rows.select(evenly_spaced(most_rows, data.rows.count()));
    std::vector<std::map<float, float>> firsts(some.width());
    std::vector<int> kept(some.width());
    std::vector<int> broken(some.width());
    some.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int other = 0; other < block.cols; ++other) {
            for (int row = 0; holds_words(data.columns, other) && 100 * broken[other] <= most_rows && row < block.rows;
                 ++row) {
                if (!std::isnan(block(row, other) + block(row, col))) {
                    const auto [first, is_new] = firsts[other].try_emplace(block(row, other), block(row, col));
                    (first->second == block(row, col) ? kept : broken)[other] += is_new ? 0 : 1;
                }
            }
        }
    });
    return std::ranges::any_of(evenly_spaced(0, some.width()), [&](int other) {
        const std::set<float> values(std::views::values(firsts[other]).begin(),
                                     std::views::values(firsts[other]).end());
        return values.size() > 2 && 2 * kept[other] > some.count() && 100 * broken[other] <= kept[other];
    });
}

} // namespace

std::optional<ColumnPlan> ColumnPlan::take_from(Session& session, Node& model) {
    const Node visible = model.at("visible");
    const Node columns = model.at("columns");
    const std::string type = main_option(visible, "type").value;
    if (type != by_values && type != defaults::categorical_unit && type != defaults::ordinal_unit && columns.empty()) {
        model.erase("columns");
        return std::nullopt;
    }
    ColumnPlan plan;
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
        if (support_of(session, exception.unit).one_hot) {
            lists.push_back(exception.of);
        }
    }
    return joined(lists);
}

std::string ColumnPlan::listed() const {
    std::vector<std::string> lists;
    std::ranges::transform(exceptions, std::back_inserter(lists), &Exception::of);
    return joined(lists);
}

bool has_discrete_columns(const Dataset& data) {
    if (holds_words(data.columns)) {
        return true;
    }
    const std::vector<Survey> surveys = surveys_of(data.rows);
    return std::ranges::any_of(surveys, [&](const Survey& survey) {
        return survey.distinct.size() <= 2 ||
               (survey.may_be_codes() && std::ssize(survey.distinct) * 4 <= data.rows.count());
    });
}

ColumnTypes type_columns(Session& session, const ColumnPlan& plan, std::vector<NamedDataset>& datasets) {
    admit_other_words(datasets);
    WordLists lists;
    const ColumnTypes types = Typist(session, plan, datasets.front()).choose(lists);
    if (std::ranges::all_of(lists, [](const auto& list) { return list.empty(); })) {
        lists.clear();
    }
    for (NamedDataset& named : datasets) {
        for (const std::string& warning : recode(named, lists)) {
            session.warn(warning);
        }
        require_supports(session, types, named);
    }
    return types;
}

ColumnTypes fit_to_words(Session& session, const ColumnTypes& types, const Columns& columns) {
    std::vector<Choice> units;
    for (const int group : types.of_column) {
        const std::size_t states = columns.words[units.size()].size();
        Choice& unit = units.emplace_back(types.units[group]);
        if (states == 1 && !unit.options.has("classes")) {
            unit = session.choose(Kind::unit, {.path = "model.visible"}, defaults::categorical_unit);
        }
        if (states == 1 || (states > 1 && unit.options.has("classes"))) {
            unit.options.set("classes", text(states));
        }
    }
    return grouped(units, types);
}

bool takes_bins(const Unit& unit) { return dynamic_cast<const OrderedClasses*>(&unit) != nullptr; }

bool has_ordinal_columns(const Dataset& data) {
    bool found = false;
    for_each_marginal(data, evenly_spaced(0, data.rows.width()),
                      [&](int /*col*/, const Marginal& marginal) { found = found || marginal.favours_bins(); });
    return found;
}

void settle_numbers(Session& session, ColumnTypes& types, const Dataset& training, bool may_bin) {
    std::vector<std::unique_ptr<Unit>> plugins;
    std::ranges::transform(types.units, std::back_inserter(plugins),
                           [&](const Choice& unit) { return session.make<Unit>(unit); });
    std::vector<Choice> units;
    std::vector<int> columns;
    for (const int group : types.of_column) {
        if (takes_bins(*plugins[group]) || plugins[group]->support().all_reals()) {
            columns.push_back(static_cast<int>(units.size()));
        }
        units.push_back(types.units[group]);
    }
    for_each_marginal(training, columns, [&](int col, const Marginal& marginal) {
        if (may_bin && std::ranges::binary_search(types.open, col) && marginal.favours_bins()) {
            // Smooth weights cannot tie each of a code's values to its word.
            const bool is_code = marginal.bins().are_values() && follows_words(training, col);
            units[col] = session.choose(Kind::unit, {.path = "model.visible"},
                                        is_code ? defaults::categorical_unit : defaults::ordinal_unit);
        } else if (!takes_bins(*plugins[types.of_column[col]])) {
            const Notation* notation = notation_of(training.columns, col);
            types.steps[col] = marginal.steps(notation != nullptr && notation->suffix.ends_with('%') ? 100 : 1);
            return;
        }
        units[col].options.set("classes", text(types.bins.emplace(col, marginal.bins()).first->second.count()));
    });
    types = grouped(units, types);
}

void join_exclusive_bits(Session& session, ColumnTypes& types, const Dataset& training) {
    std::vector<Choice> units;
    std::ranges::transform(types.of_column, std::back_inserter(units), [&](int group) { return types.units[group]; });
    Choice unit = session.choose(Kind::unit, {.path = "model.visible"}, defaults::categorical_unit);
    std::size_t joined = 0;
    for (const ExclusiveBits& bits : find_exclusive_bits(training)) {
        if (std::ranges::all_of(bits.columns, [&](int col) { return units[col].name() == defaults::binary_unit; })) {
            unit.options.set("classes", text(bits.states()));
            std::ranges::for_each(bits.columns, [&](int col) { units[col] = unit; });
            types.exclusive.emplace(bits.columns.front(), bits);
            joined += bits.columns.size();
        }
    }
    if (joined > 0) {
        session.notice(
            text(joined, " columns form ", types.exclusive.size(), " groups of bits that exclude each other, such as ",
                 some_of(training.columns, types.exclusive.begin()->second.columns),
                 ", and each group is one categorical variable; model.visible=", by_values, " keeps them apart"));
        types = grouped(units, types);
    }
}

void tell_types(Session& session, const ColumnTypes& types, const Dataset& training) {
    if (!training.columns.alphabet.empty()) {
        return;
    }
    std::vector<std::string> names;
    names.reserve(types.units.size());
    for (const Choice& unit : types.units) {
        names.push_back(unit.name() + (session.make<Unit>(unit)->support().all_reals() ? ", standardised" : ""));
    }
    std::map<std::string, std::vector<int>> by_type;
    for (int col = 0; col < training.rows.width(); ++col) {
        by_type[names[types.of_column[col]]].push_back(col);
    }
    for (const auto& [type, columns] : by_type) {
        session.notice(
            text(type, ": ", columns.size() == 1 ? "column " : "columns ", some_of(training.columns, columns)));
    }
    const std::vector<Survey> surveys = types.open.empty() ? std::vector<Survey>() : surveys_of(training.rows);
    std::vector<int> codes = types.open;
    std::erase_if(codes, [&](int col) {
        return !surveys[col].may_be_codes() || names[types.of_column[col]] == defaults::categorical_unit;
    });
    if (!codes.empty()) {
        session.notice(text("a few whole numbers may be categories, in ", some_of(training.columns, codes),
                            "; if they are, set model.columns.", defaults::categorical_unit, " to those columns"));
    }
}

void require_supports(Session& session, const ColumnTypes& types, const NamedDataset& named) {
    std::vector<Support> supports;
    std::ranges::transform(types.units, std::back_inserter(supports),
                           [&](const Choice& unit) { return support_of(session, unit); });
    named.data.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int col = 0; col < std::min<int>(block.cols, types.of_column.size()); ++col) {
            const Support& support = supports[types.of_column[col]];
            const float step =
                support.values > 0 ? (support.high - support.low) / static_cast<float>(support.values - 1) : 1;
            for (int row = 0; !holds_words(named.data.columns, col) && !types.bins.contains(col) && row < block.rows;
                 ++row) {
                const float value = block(row, col);
                if (value < support.low || value > support.high ||
                    (support.is_discrete() && std::fmod(value - support.low, step) > 0)) {
                    throw InputError(named.place(first + row, col), " is ", value, ", but its ",
                                     types.units[types.of_column[col]].name(), " units take ", support.description(),
                                     "; mend it, or train with another type under model.columns");
                }
            }
        }
    });
}

} // namespace harmonium
