#include <algorithm>
#include <cmath>
#include <harmonium/abilities/cells.hpp>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/machine/gaps.hpp>
#include <numeric>

using namespace harmonium;

namespace {

/// One column of the rows, and how its masked cells have fared.
struct Column {
    std::string name;
    CodedColumn about;
    /// Its visible units.
    int first;
    int units;
    bool is_indexed;
    Support support;
    /// Weighted sums over the masked cells: 1, and the losses of the model and of the mean or mode.
    double weight = 0;
    double loss = 0;
    double baseline_loss = 0;

    bool is_category() const { return is_indexed ? about.bins.empty() : support.values == 2; }

    /// The likeliest category or the mean number, from the means of its units.
    double guess(std::span<const double> means) const {
        if (!is_indexed) {
            const bool is_high = 2 * means[0] > support.low + support.high;
            return !is_category() ? means[0] : is_high ? support.high : support.low;
        }
        return is_category()
                   ? static_cast<double>(std::ranges::max_element(means) - means.begin())
                   : std::inner_product(means.begin(), means.end(), about.bins.begin(), 0.0, std::plus(),
                                        [](double share, const CodedColumn::Bin& bin) { return share * bin.mean; });
    }

    double loss_of(double guessed, double truth) const {
        return is_category() ? static_cast<double>(guessed != truth) : math::square(guessed - truth);
    }
};

/// Those of the base, which are the training rows'.
std::vector<double> marginal_means(const Rbm& rbm) {
    Array<float> values(rbm.backend(), 3, rbm.visible().size());
    fill(rbm.backend(), values, 0);
    rbm.visible().cumulant(1, rbm.base.visible, values.view().row(0), values.view().row(1));
    rbm.visible().scale(rbm.base.visible, values.view().row(2));
    const std::vector<float> host = values.to_host();
    const ConstMatrix found = view_of(host, 3, values.cols());
    std::vector<double> means(found.cols);
    for (int unit = 0; unit < found.cols; ++unit) {
        means[unit] = found(1, unit) * math::square(found(2, unit));
    }
    return means;
}

class Imputation final : public Estimator, public Measure, public UsesCells, public Quantities {
  public:
    static constexpr auto name = "imputation";
    static constexpr auto summary = "How well cells that are masked at random are filled, beside their mean or mode";
    static constexpr std::array options{
        Option::real("share", 0.15, "the share of the cells that is masked").above(0).below(1),
        Option::integer("rows", automatic, "mask this many rows, evenly spaced or repeated; by default each once")
            .at_least(1),
    };

    explicit Imputation(const Context& context)
        : share_(context.options.real("share")),
          rows_(context.options.has("rows") ? context.options.integer("rows") : 0) {}

    Abilities plugin_abilities() const override {
        return {.weights = true, .masks = true, .groups = true, .wiring = true};
    }
    Better better() const override { return Better::lower; }
    std::string quantity(std::string_view figure) const override {
        return figure == "value" ? "error of imputation (that of mean or mode is 1)" : "";
    }

    void require_applicable(const Rbm& rbm, const Split& split) const override {
        require_finite_partition(rbm);
        require_on_support(rbm, split);
        if (std::ranges::any_of(rbm.visible().groups(), [](const Group& group) {
                return group.holds_data() && group.unit->block(group.size) > 1 && !group.indexed;
            })) {
            throw InputError(
                "imputation masks single cells, and a variable has several here; leave it out or, for one-hot "
                "variables, give each one column, with model.visible categorical");
        }
    }

    void use(const Cells& cells) override { cells_ = cells; }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& random) override {
        std::vector<Column> columns = columns_of(rbm);
        std::vector<int> chosen(rows_ > 0 ? rows_ : rows.count());
        for (std::size_t place = 0; place < chosen.size(); ++place) {
            chosen[place] = rows.order()[place * rows.count() / chosen.size()];
        }
        Split masked = rows.split().select(chosen);
        const Rows truths = with_numbers(masked.rows, columns, chosen);
        masked.rows = masked.rows.mapped(masked.rows.width(), [&](ConstMatrix in, Matrix out) {
            random.fill_uniform(out);
            for (int row = 0; row < in.rows; ++row) {
                for (int col = 0; col < in.cols; ++col) {
                    out(row, col) = out(row, col) < share_ ? NAN : in(row, col);
                }
            }
        });

        BatchLoader loader(rbm.backend(), masked);
        loader.gap_effort = rows.gap_effort;
        loader.gap_effort.precision = 0.1; // That of `complete`, since noise in a filled cell does not average out.
        const std::vector<double> marginals = marginal_means(rbm);
        std::vector<float> truth(columns.size());
        const auto judge = [&](int position, const RowPosterior& posterior) {
            truths.read(position, view_of(truth));
            const std::vector<double> means = posterior.means();
            const std::vector<int>& units = posterior.units();
            const double weight = masked.weights.empty() ? 1 : masked.weights[position];
            for (std::size_t col = 0; col < columns.size(); ++col) {
                Column& column = columns[col];
                const auto unit = std::ranges::lower_bound(units, column.first);
                if (unit != units.end() && *unit == column.first && !std::isnan(truth[col])) {
                    const double own = column.guess(std::span(means).subspan(unit - units.begin(), column.units));
                    const double usual = column.guess(std::span(marginals).subspan(column.first, column.units));
                    column.weight += weight;
                    column.loss += weight * column.loss_of(own, truth[col]);
                    column.baseline_loss += weight * column.loss_of(usual, truth[col]);
                }
            }
        };
        for_each_posterior(rbm, loader, Label::free, judge, true);
        return result_of(columns, Moments(truths, masked.weights));
    }

  private:
    std::vector<Column> columns_of(const Rbm& rbm) const {
        std::vector<Column> columns;
        for (const Group& group : rbm.visible().groups()) {
            for (int own = 0; group.holds_data() && own < group.columns(); ++own) {
                const int units = group.size / group.columns();
                const std::size_t col = columns.size();
                const bool is_known = col < cells_.columns.size();
                columns.push_back({is_known ? cells_.names[col] : text(col + 1),
                                   is_known ? cells_.columns[col] : CodedColumn(), group.first + own * units, units,
                                   group.indexed, group.unit->support()});
            }
        }
        return columns;
    }

    /// The `chosen` rows with the table's own number in the place of each bin.
    Rows with_numbers(const Rows& rows, const std::vector<Column>& columns, const std::vector<int>& chosen) const {
        if (cells_.table == nullptr) {
            return rows;
        }
        std::vector<float> numbers(cells_.table->width());
        auto next = chosen.begin();
        return rows.mapped(rows.width(), [&](ConstMatrix in, Matrix out) {
            for (int row = 0; row < in.rows; ++row) {
                cells_.table->read(*next++, view_of(numbers));
                for (int col = 0; col < in.cols; ++col) {
                    const CodedColumn& about = columns[col].about;
                    out(row, col) = about.bins.empty()
                                        ? in(row, col)
                                        : static_cast<float>(numbers[about.column()] - about.offset(view_of(numbers)));
                }
            }
        });
    }

    static Result result_of(const std::vector<Column>& columns, const Moments& moments) {
        Result result;
        std::map<std::string, std::array<std::vector<double>, 2>> figures;
        std::array<double, 2> errors{};
        for (int col = 0; col < std::ssize(columns); ++col) {
            const Column& column = columns[col];
            if (column.weight == 0 || (!column.is_category() && moments.constant(col))) {
                continue;
            }
            const std::string figure = column.is_category() ? "accuracy" : "rmse";
            for (const int side : {0, 1}) {
                const double loss = (side == 0 ? column.loss : column.baseline_loss) / column.weight;
                const double error = column.is_category() ? loss : std::sqrt(loss / moments.variance[col]);
                errors[side] += error;
                figures[figure][side].push_back(column.is_category() ? 1 - error : error);
                result.series[text(figure, ".", column.name)].push_back(figures[figure][side].back());
            }
        }
        for (const auto& [figure, values] : figures) {
            result.numbers[figure] = mean_of(values[0]);
            result.numbers[figure + "_baseline"] = mean_of(values[1]);
        }
        result.numbers["value"] = errors[1] > 0 ? errors[0] / errors[1] : 1;
        return result;
    }

    double share_;
    int rows_;
    Cells cells_;
};

} // namespace

HARMONIUM_PLUGIN(Imputation)
