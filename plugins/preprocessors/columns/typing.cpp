#include "typing.hpp"

#include "differences.hpp"

#include <algorithm>
#include <harmonium/machine/batch_loader.hpp>
#include <ranges>
#include <set>

namespace harmonium::columns {
namespace {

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

/// The option that names the type for a column.
const char* kind_of(const Survey& survey, const Schema& schema, int col) {
    if (holds_words(schema, col)) {
        return schema.words[col].size() == 2 ? "binary" : "categorical";
    }
    if (!survey.is_within(0, 1) && survey.is_within(-1, 1)) {
        return "spin";
    }
    if (survey.distinct.size() <= 2) {
        return survey.distinct.size() == 2 || survey.is_within(0, 1) ? "binary" : "categorical";
    }
    return "real";
}

/// At 0.4 steps, a normal density has the height of one whole step's probability. Powers of √2 keep groups few.
UnitType with_floor(UnitType type, const Survey& survey, double variance) {
    if (const double floor = 0.4 * survey.step() / std::sqrt(variance); floor > 1.0 / 32 && std::isfinite(floor)) {
        type.options.set("sigma_floor", text(static_cast<float>(std::exp2(std::ceil(2 * std::log2(floor)) / 2))));
    }
    return type;
}

/// Whether a column of words all but tells this one's value, as a degree tells its number of years.
bool follows_words(const Table& data, int col) {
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

bool has_discrete_columns(const Table& table) {
    if (holds_words(table.columns)) {
        return true;
    }
    const std::vector<Survey> surveys = surveys_of(table.rows);
    return std::ranges::any_of(surveys, [&](const Survey& survey) {
        return survey.distinct.size() <= 2 ||
               (survey.may_be_codes() && std::ssize(survey.distinct) * 4 <= table.rows.count());
    });
}

bool has_ordinal_columns(const Table& table) {
    bool found = false;
    for_each_marginal(table, evenly_spaced(0, table.rows.width()),
                      [&](int /*col*/, const Marginal& marginal) { found = found || marginal.favours_bins(); });
    return found;
}

std::vector<ColumnCoding::Holds> Typist::choose(const Table& table, std::span<const UnitType* const> given) {
    using enum ColumnCoding::Holds;
    const std::vector<Survey> surveys = surveys_of(table.rows);
    const Moments moments(table.rows, table.weights);
    std::vector<ColumnCoding::Holds> holds;
    for (int col = 0; col < table.rows.width(); ++col) {
        const Survey& survey = surveys[col];
        const char* kind = kind_of(survey, table.columns, col);
        const bool is_open = given[col] == nullptr && kind == std::string_view("real");
        const UnitType type = given[col] != nullptr ? *given[col]
                              : is_open             ? with_floor(usual(kind), survey, moments.variance[col])
                                                    : usual(kind);
        coding_.columns.push_back({coding_.add(type), is_open});

        const Support& takes = coding_.type_of(col).takes;
        const std::size_t states = holds_words(table.columns, col) ? table.columns.words[col].size() : 0;
        const bool is_pair =
            states == 2 || (survey.distinct.size() == 2 && (states > 0 || !survey.is_within(takes.low, takes.high)));
        holds.push_back(takes.one_hot ? words : takes.values == 2 && is_pair ? two_words : numbers);
        if (states > 0 && holds.back() == numbers) {
            throw type.options.error("", column_text(table.columns, col), " of ", table.origin, " holds ", states,
                                     " distinct words, and ", type.name, " units take ",
                                     takes.all_reals() ? "numbers" : takes.description(), "; make it ",
                                     options_.text("categorical"), ", or leave it out with data.ignore");
        }
    }
    return holds;
}

void Typist::fit(const Table& training, ColumnCoding::Freedom freedom) {
    count_states(training.columns);
    if (freedom.fits_numbers) {
        fit_numbers(training, freedom.recodes_numbers);
    }
    if (freedom.joins_bits) {
        join_bits(training);
    }
    coding_.tidy();
    if (training.columns.alphabet.empty()) {
        tell(training);
    }
}

void Typist::count_states(const Schema& schema) {
    for (int col = 0; col < coding_.width(); ++col) {
        Column& column = coding_.columns[col];
        const Support takes = coding_.type_of(col).takes;
        const std::size_t states = holds_words(schema, col) ? schema.words[col].size() : 0;
        if (takes.one_hot || states == 1) {
            column.type = coding_.add(takes.one_hot ? UnitType(coding_.type_of(col)) : usual("categorical"), states);
        } else if (states > 0) {
            column.scale = 1 / (takes.high - takes.low);
            column.shift = -takes.low * column.scale;
        }
    }
}

void Typist::fit_numbers(const Table& training, bool recodes) {
    std::vector<int> numbers = evenly_spaced(0, coding_.width());
    std::erase_if(numbers, [this](int col) { return !coding_.type_of(col).takes.all_reals(); });
    if (numbers.empty()) {
        return;
    }
    std::vector<Candidate> candidates;
    std::vector<bool> is_binned(coding_.width());
    for_each_marginal(training, numbers, [&](int col, const Marginal& marginal) {
        Column& column = coding_.columns[col];
        const Notation* notation = notation_of(training.columns, col);
        column.steps =
            std::make_shared<Steps>(marginal.steps(notation != nullptr && notation->suffix.ends_with('%') ? 100 : 1));
        if (const bool is_given = coding_.type_of(col).has_bins; is_given || (recodes && column.is_open)) {
            column.bins = std::make_shared<Bins>(marginal.bins());
            is_binned[col] = is_given || marginal.favours_bins();
            if (recodes && options_.flag("differences") && !column.bins->are_values()) {
                candidates.push_back({col, is_binned[col]});
            }
        }
    });
    const std::vector<bool> is_linked = take_differences(coding_, training, candidates);

    const std::vector<Survey> surveys = surveys_of(training.rows);
    const Moments moments(training.rows, training.weights);
    for (const int col : numbers) {
        Column& column = coding_.columns[col];
        if (!is_binned[col] && !is_linked[col]) {
            column.bins.reset();
            if (column.is_open) {
                column.type = coding_.add(with_floor(usual("real"), surveys[col], moments.variance[col]));
            }
            continue;
        }
        // Smooth weights cannot tie each of a code's values to its word.
        const bool is_code = !is_linked[col] && column.bins->are_values() && follows_words(training, col);
        column.type =
            coding_.add(column.is_open ? usual(is_code ? "categorical" : "ordinal") : UnitType(coding_.type_of(col)),
                        column.bins->count());
        if (!is_linked[col]) {
            column.steps.reset();
        }
    }
}

void Typist::join_bits(const Table& training) {
    const auto is_bit = [this](int col) { return coding_.type_of(col).name == options_.text("binary"); };
    std::vector<ExclusiveBits> groups = find_exclusive_bits(training);
    std::erase_if(groups, [&](const ExclusiveBits& bits) { return !std::ranges::all_of(bits.columns, is_bit); });
    std::size_t joined = 0;
    for (const ExclusiveBits& bits : groups) {
        const Column column{.type = coding_.add(usual("categorical"), bits.states()),
                            .bits = std::make_shared<ExclusiveBits>(bits)};
        std::ranges::for_each(bits.columns, [&](int col) { coding_.columns[col] = column; });
        joined += bits.columns.size();
    }
    if (joined > 0) {
        coding_.host->notice(text(joined, " columns form ", groups.size(),
                                  " groups of bits that exclude each other, such as ",
                                  some_of(training.columns, groups.front().columns),
                                  ", and each group is one categorical variable; model.visible=auto keeps them apart"));
    }
}

void Typist::tell(const Table& training) const {
    std::map<std::string, std::vector<int>> by_type;
    std::vector<int> codes;
    for (int col = 0; col < coding_.width(); ++col) {
        const Type& type = coding_.type_of(col);
        by_type[type.name + (type.unit->support().all_reals() ? ", standardised" : "")].push_back(col);
        if (coding_.columns[col].is_open && type.name != options_.text("categorical")) {
            codes.push_back(col);
        }
    }
    for (const auto& [type, columns] : by_type) {
        coding_.host->notice(
            text(type, ": ", columns.size() == 1 ? "column " : "columns ", some_of(training.columns, columns)));
    }
    const std::vector<Survey> surveys = codes.empty() ? std::vector<Survey>() : surveys_of(training.rows);
    std::erase_if(codes, [&](int col) { return !surveys[col].may_be_codes(); });
    if (!codes.empty()) {
        coding_.host->notice(text("a few whole numbers may be categories, in ", some_of(training.columns, codes),
                                  "; if they are, set model.columns.", options_.text("categorical"),
                                  " to those columns"));
    }
}

} // namespace harmonium::columns
