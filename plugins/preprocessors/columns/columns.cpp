#include "family.hpp"
#include "saved.hpp"
#include "typing.hpp"

#include <algorithm>
#include <harmonium/machine/batch_loader.hpp>

namespace harmonium::columns {

/// In its output the columns of each type stand together. Real ones are standardised, ordinal ones hold the indices of
/// their bins, and bits that exclude each other are one column.
class Columns final : public ColumnCoding {
  public:
    static constexpr auto name = "columns";
    static constexpr auto summary = "Gives each column of a table its own type of unit; `visible auto` implies it";
    static constexpr std::array options{
        Option::flag("differences", true, "model a column by its difference from one that bounds or nearly tells it"),
        Option::plugin("binary", Kind::unit, "bernoulli", "for a column of two values"),
        Option::plugin("spin", Kind::unit, "spin", "for a column of -1 and 1"),
        Option::plugin("categorical", Kind::unit, "categorical", "for other words and codes"),
        Option::plugin("ordinal", Kind::unit, "ordinal", "for numbers that bins suit"),
        Option::plugin("real", Kind::unit, "gaussian", "for other numbers"),
    };

    explicit Columns(const Context& context) : options_(context.options), coding_{&context.host} {}

    Abilities plugin_abilities() const override { return {.weights = true, .masks = true}; }

    bool finds(Finding finding, const Table& table) const override {
        return finding == Finding::discrete  ? has_discrete_columns(table)
               : finding == Finding::ordinal ? has_ordinal_columns(table)
                                             : !find_exclusive_bits(table).empty();
    }

    std::vector<Holds> choose_types(const Table& table, std::span<const UnitType* const> given) override {
        return Typist(coding_, options_).choose(table, given);
    }

    void fit_types(const Table& training, Freedom freedom) override {
        Typist(coding_, options_).fit(training, freedom);
        lay_out();
    }

    void fit(const Rows& training) override { fit_weighted(training, {}); }

    void fit_weighted(const Rows& training, std::span<const float> weights) override {
        // Bare rows, as `harmonium check` gives them, have no words.
        if (coding_.columns.empty()) {
            const Table table{.rows = training, .weights = {weights.begin(), weights.end()}};
            const UnitType ordinal = Typist(coding_, options_).usual("ordinal");
            choose_types(table, std::vector(training.width(), &ordinal));
            fit_types(table, {});
        }
        const Moments moments(training, weights);
        for (const int col : reals_) {
            coding_.columns[col].shift = moments.mean[col];
            coding_.columns[col].scale = moments.constant(col) ? 1 : std::sqrt(moments.variance[col]);
        }
    }

    std::string saved() const override { return saved_text(coding_); }

    void restore(const std::string& saved, const Schema& columns) override {
        coding_ = restored(*coding_.host, saved, columns);
        lay_out();
    }

    void state(State& state) override {
        const std::string own = state.is_restoring() ? "" : saved();
        std::vector<std::uint8_t> bytes(own.begin(), own.end());
        state.field("coding", bytes);
        if (state.is_restoring()) {
            restore({bytes.begin(), bytes.end()}, {});
        }
    }

    int table_width() const override { return coding_.width(); }
    int output_width(int /*input_width*/) const override { return static_cast<int>(places_.size()); }
    bool keeps_columns() const override { return false; }
    const std::vector<Group>& groups() const override { return groups_; }
    const UnitType& type_of_group(int group) const override { return coding_.types.at(group); }
    const std::vector<CodedColumn>& places() const override { return places_; }
    const std::vector<int>& real_columns() const override { return reals_; }

    void require_values(const Table& table) const override {
        table.rows.for_each_block([&](int first, ConstMatrix block) {
            for (int col = 0; col < std::min(block.cols, coding_.width()); ++col) {
                const Support& takes = coding_.type_of(col).takes;
                const float step =
                    takes.values > 0 ? (takes.high - takes.low) / static_cast<float>(takes.values - 1) : 1;
                for (int row = 0; !holds_words(table.columns, col) && !coding_.columns[col].bins && row < block.rows;
                     ++row) {
                    const float value = block(row, col);
                    if (value < takes.low || value > takes.high ||
                        (takes.is_discrete() && std::fmod(value - takes.low, step) > 0)) {
                        throw InputError(table.place(first + row, col), " is ", value, ", but its ",
                                         coding_.type_of(col).name, " units take ", takes.description(),
                                         "; mend it, or train with another type under model.columns");
                    }
                }
            }
        });
    }

    void apply(ConstMatrix in, Matrix out, int /*first_row*/, Random& /*random*/) const override {
        for (int place = 0; place < out.cols; ++place) {
            const int col = places_[place].column();
            const Column& column = coding_.columns[col];
            const auto family = roots_.find(col);
            for (int row = 0; row < in.rows; ++row) {
                const float value = column.bits              ? column.bits->state_of(in.row(row))
                                    : family != roots_.end() ? static_cast<float>(family->second->root_in(in.row(row)))
                                                             : number_at(col, in.row(row));
                out(row, place) =
                    static_cast<float>(column.bins && !std::isnan(value) ? column.bins->bin_of(value)
                                                                         : (value - column.shift) / column.scale);
            }
        }
    }

    std::vector<double> log_jacobians(const Rows& rows) const override {
        std::vector<double> sums(rows.count());
        rows.for_each_block([&](int first, ConstMatrix block) {
            for (const CodedColumn& place : places_) {
                const Column& column = coding_.columns[place.column()];
                const bool is_real = std::ranges::binary_search(reals_, place.column());
                const double of_scale = -std::log(column.scale);
                for (int row = 0; (is_real || column.bins || column.bits) && row < block.rows; ++row) {
                    const float value = number_at(place.column(), block.row(row));
                    sums[first + row] += column.bits         ? column.bits->log_chance(block.row(row))
                                         : std::isnan(value) ? 0
                                         : column.bins       ? column.bins->log_density(value)
                                                             : of_scale;
                }
            }
            for (const Family& family : families_) {
                for (int row = 0; row < block.rows; ++row) {
                    sums[first + row] += family.log_chance_of_hidden(block.row(row));
                }
            }
        });
        return sums;
    }

    std::vector<std::vector<int>> ruled_out(const Rows& rows) const override {
        if (!rows.has_gaps() || std::ranges::none_of(places_, &CodedColumn::is_group)) {
            return {};
        }
        std::vector<std::vector<int>> units(rows.count());
        rows.for_each_block([&](int first, ConstMatrix block) {
            int unit = 0;
            for (const CodedColumn& place : places_) {
                const Column& column = coding_.columns[place.column()];
                for (int row = 0; column.bits && row < block.rows; ++row) {
                    std::ranges::transform(column.bits->ruled_out(block.row(row)),
                                           std::back_inserter(units[first + row]),
                                           [unit](int state) { return unit + state; });
                }
                unit += groups_[column.type].size / groups_[column.type].columns();
            }
        });
        return units;
    }

    Completions completions(ConstMatrix row, bool for_fills, Random* random) const override {
        // More than any one hidden cell has. Those of several are a sample, which a mean needs fewer of than a sum.
        constexpr int most = 512;
        const int count = for_fills ? 64 : most;
        std::vector<std::pair<const Family*, std::vector<Family::Filled>>> parts;
        for (const Family& family : families_) {
            if (std::vector<Family::Filled> filled = family.fill(row, for_fills, random); !filled.empty()) {
                parts.emplace_back(&family, std::move(filled));
            }
        }
        for (auto& [family, filled] : parts) {
            if (parts.size() > 1 || filled.size() > most) {
                filled = Family::thinned(filled, count, Random(family->columns().front(), "completions"));
            }
        }
        Completions all{Rows(row.cols)};
        std::vector<float> cells(row.data, row.data + row.cols);
        for (std::size_t index = 0; !parts.empty() && index < parts.front().second.size(); ++index) {
            double log_weight = static_cast<double>(parts.size() - 1) * std::log(count);
            for (const auto& [family, filled] : parts) {
                for (std::size_t member = 0; member < family->columns().size(); ++member) {
                    cells[family->columns()[member]] = static_cast<float>(filled[index].cells[member]);
                }
                log_weight += filled[index].log_weight;
            }
            all.rows.append(view_of(cells));
            all.log_weights.push_back(log_weight);
        }
        return all;
    }

    void invert(ConstMatrix in, Matrix out) const override { decode(in, out, nullptr); }
    void draw(ConstMatrix in, Matrix out, Random& random) const override { decode(in, out, &random); }

    double number(int place, double value) const override {
        const Column& column = column_at(place);
        return column.bins ? column.bins->mean(static_cast<int>(std::lround(value)))
                           : column.shift + column.scale * value;
    }

    double draw_number(int place, int bin, Random& random) const override {
        auto value = static_cast<float>(bin);
        column_at(place).bins->draw({&value, 1, 1, 1}, random);
        return as_written(value);
    }

    double nearest_number(int place, double number) const override { return column_at(place).bins->nearest(number); }
    double log_density_in_bin(int place, float number) const override {
        return column_at(place).bins->log_density(number);
    }

    double rounded(int column, double value) const override {
        const Steps* steps = coding_.columns[column].steps.get();
        return steps != nullptr ? steps->nearest(value) : value;
    }

  private:
    const Column& column_at(int place) const { return coding_.columns[places_[place].column()]; }

    float number_at(int col, ConstMatrix row) const {
        return coding_.columns[col].base < 0 ? row[col] : static_cast<float>(difference_at(coding_, col, row));
    }

    void lay_out() {
        places_.clear();
        reals_.clear();
        for (int col = 0; col < coding_.width(); ++col) {
            const Column& column = coding_.columns[col];
            if (coding_.type_of(col).unit->support().all_reals()) {
                reals_.push_back(col);
            }
            if (column.bits && column.bits->columns.front() != col) {
                continue;
            }
            CodedColumn& place = places_.emplace_back(CodedColumn{column.bits ? column.bits->columns : std::vector{col},
                                                                  {},
                                                                  column.base,
                                                                  column.lead,
                                                                  coding_.depth(col)});
            for (int bin = 0; column.bins && bin < column.bins->count(); ++bin) {
                const auto [low, high] = column.bins->range(bin);
                place.bins.push_back({low, high, column.bins->mean(bin)});
            }
        }
        const auto type_of = [this](const CodedColumn& place) { return coding_.columns[place.column()].type; };
        std::ranges::stable_sort(places_, {}, type_of);
        groups_.clear();
        for (const Type& type : coding_.types) {
            const bool indexed = type.unit->support().one_hot && type.options.has("classes");
            const std::int64_t size = std::ranges::count(places_, std::ssize(groups_), type_of) *
                                      (indexed ? type.options.integer("classes") : 1);
            require_memory(64.0 * static_cast<double>(size), text(size, " ", type.name, " units"));
            groups_.push_back({.role = groups_.empty() ? "visible" : text("visible", groups_.size() + 1),
                               .type = type.name,
                               .unit = type.unit,
                               .size = static_cast<int>(size),
                               .indexed = indexed});
        }
        families_ = Family::all_of(coding_);
        roots_.clear();
        for (const Family& family : families_) {
            roots_[family.columns().front()] = &family;
        }
    }

    /// Without `random`, a bin becomes its mean.
    void decode(ConstMatrix in, Matrix out, Random* random) const {
        for (int place = 0; place < in.cols; ++place) {
            const std::vector<int>& own = places_[place].columns;
            const Bins* bins = random != nullptr ? column_at(place).bins.get() : nullptr;
            for (int row = 0; row < in.rows; ++row) {
                const float value = in(row, place);
                for (int state = 0; state < std::ssize(own); ++state) {
                    out(row, own[state]) = own.size() > 1    ? static_cast<float>(value == static_cast<float>(state))
                                           : bins != nullptr ? value
                                                             : static_cast<float>(number(place, value));
                }
            }
            if (bins != nullptr) {
                bins->draw(out.col_range(own.front(), 1), *random);
            }
        }
        for (const Family& family : families_) {
            for (const int col : std::span(family.columns()).subspan(1)) {
                const Column& column = coding_.columns[col];
                for (int row = 0; row < in.rows; ++row) {
                    out(row, col) = static_cast<float>(
                        rounded(col, as_written(out(row, col)) + as_written(out(row, column.base)) + column.lead));
                }
            }
        }
    }

    Options options_;
    Coding coding_;
    std::vector<CodedColumn> places_;
    std::vector<Group> groups_;
    std::vector<int> reals_;
    std::vector<Family> families_;
    std::map<int, const Family*> roots_;
};

} // namespace harmonium::columns

HARMONIUM_PLUGIN(harmonium::columns::Columns)
