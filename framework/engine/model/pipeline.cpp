#include "engine/model/pipeline.hpp"

#include "engine/model/coded_units.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/abilities/averaging.hpp>
#include <harmonium/abilities/redrawing.hpp>
#include <harmonium/compute/ops.hpp>
#include <numeric>

namespace harmonium {
namespace {

template <class Map> Rows map_blocks(const Rows& rows, int width, const Map& map) {
    int first = 0;
    return rows.mapped(width, [&](ConstMatrix in, Matrix out) { map(in, out, std::exchange(first, first + in.rows)); });
}

Rows through(const Pipeline::Step& step, const Rows& rows, Random& random, bool by_means = false) {
    const auto* averaging = by_means ? dynamic_cast<const Averaging*>(step.plugin.get()) : nullptr;
    return map_blocks(rows, step.output_width, [&](ConstMatrix in, Matrix out, int first) {
        averaging != nullptr ? averaging->apply_mean(in, out, first) : step.plugin->apply(in, out, first, random);
    });
}

constexpr auto whole_input = "the input";

/// The same rows with `values` in these columns.
Rows with_columns(const Rows& rows, std::span<const int> columns, const Rows& values) {
    std::vector<float> own(columns.size());
    return map_blocks(rows, rows.width(), [&](ConstMatrix in, Matrix out, int first) {
        for (int row = 0; row < in.rows; ++row) {
            std::copy_n(in.row(row).data, in.cols, out.row(row).data);
            values.read(first + row, view_of(own));
            for (std::size_t place = 0; place < own.size(); ++place) {
                out(row, columns[place]) = own[place];
            }
        }
    });
}

bool redraws(const Pipeline::Step& step) {
    const auto* redrawing = dynamic_cast<const Redrawing*>(step.plugin.get());
    return redrawing != nullptr && redrawing->redraws();
}

/// `mean` is the step's own figure, which knows no weights.
void add_log_determinants(InputSpace& space, const Preprocessor& step, const Rows& rows, double mean, Passage how) {
    if (!how.each_row && how.weights.empty()) {
        space.log_determinant += mean;
        return;
    }
    space.of_rows.resize(rows.count());
    for (int row = 0; row < rows.count(); ++row) {
        space.of_rows[row] += step.log_determinant(rows.select(std::array{row})).value_or(NAN);
    }
    space.log_determinant = weighted_mean(space.of_rows, how.weights);
}

} // namespace

double weighted_mean(std::span<const double> values, std::span<const float> weights) {
    return weights.empty() ? mean_of(values)
                           : std::inner_product(values.begin(), values.end(), weights.begin(), 0.0) /
                                 std::accumulate(weights.begin(), weights.end(), 0.0);
}

Pipeline::Pipeline(Session& session, const std::vector<Choice>& choices, int input_width) : input_width_(input_width) {
    for (const Choice& choice : choices) {
        steps_.push_back({choice, session.make<Preprocessor>(choice)});
    }
}

void Pipeline::require_width(const Rows& rows, const std::string& origin) const {
    if (rows.width() != input_width_) {
        throw InputError(origin, ": its rows have ", rows.width(), " values, but the model takes ", input_width_,
                         "; check the file, and reader options such as data.label");
    }
}

std::optional<InputSpace> Pipeline::apply(Rows& rows, const std::string& origin, Random random, Passage how) {
    require_width(rows, origin);
    std::optional<InputSpace> reached = apply_steps(rows, origin, random, how);
    fitted_ = true;
    return reached;
}

std::vector<double> Pipeline::encode_table(Rows& rows, const std::string& origin, Random random,
                                           std::span<const float> weights) {
    require_width(rows, origin);
    std::vector<double> sums(rows.count());

    if (!steps_.empty()) {
        Rows reals = select_columns(rows, coding->real_columns());
        const std::optional<InputSpace> space =
            apply_steps(reals, origin + ", in its real columns", random, {.each_row = true, .weights = weights});
        if (!space || !space->name.starts_with(whole_input) ||
            std::cmp_not_equal(reals.width(), coding->real_columns().size())) {
            throw steps_.front().choice.options.error(
                "", "here each column has its own type, so the preprocessors must keep all that the real columns "
                    "hold; remove the one that loses some, or name one type as model.visible");
        }
        sums = space->of_rows;
        rows = with_columns(rows, coding->real_columns(), reals);
    }
    if (!std::exchange(fitted_, true)) {
        coding->fit_weighted(rows, weights);
    }
    std::ranges::transform(sums, coding->log_jacobians(rows), sums.begin(), std::plus());
    rows = coded(rows);
    return sums;
}

Rows Pipeline::coded(const Rows& rows) const {
    Random unused(0, "");
    return map_blocks(rows, output_width(),
                      [&](ConstMatrix in, Matrix out, int first) { coding->apply(in, out, first, unused); });
}

std::optional<InputSpace> Pipeline::apply_steps(Rows& rows, const std::string& origin, Random random, Passage how) {
    std::optional<InputSpace> reached;
    std::string space = whole_input;
    for (Step& step : steps_) {
        at_place(text(origin, ": ", step.choice.options.path()), [&] {
            require_abilities(*step.plugin, {.weights = !how.weights.empty(), .masks = rows.has_gaps()});
            if (!fitted_) {
                how.weights.empty() ? step.plugin->fit(rows) : step.plugin->fit_weighted(rows, how.weights);
                step.input_width = rows.width();
                step.output_width = step.plugin->output_width(rows.width());
            }
            if (const std::optional<double> shift = step.plugin->log_determinant(rows)) {
                reached = reached.value_or(InputSpace{0, space});
                add_log_determinants(*reached, *step.plugin, rows, *shift, how);
                if (const std::string remark = step.plugin->remark(); !remark.empty()) {
                    reached->name += text(" (", step.choice.name(), ": ", remark, ")");
                }
            } else {
                reached.reset();
            }
            if (how.redraw != nullptr && !*how.redraw && redraws(step)) {
                how.redraw->emplace(rows, std::span(&step, std::to_address(steps_.end())));
            }
            if (step.plugin->elementwise()) {
                rows.map_values([&](Matrix values) { step.plugin->apply(values, values, 0, random); });
            } else {
                rows = through(step, rows, random, how.by_means);
            }
        });
        space = "the output of " + step.choice.name();
    }
    return reached;
}

Rows Pipeline::invert_from(std::size_t first, Rows rows) const {
    for (std::size_t index = steps_.size(); index > first; --index) {
        const Step& step = steps_[index - 1];
        rows = map_blocks(rows, step.input_width,
                          [&](ConstMatrix in, Matrix out, int /*first*/) { step.plugin->invert(in, out); });
    }
    return rows;
}

Rows Pipeline::invert(Rows rows, Random& random) const {
    if (!coding) {
        return invert_from(0, std::move(rows));
    }
    rows = rows.mapped(input_width_, [&](ConstMatrix in, Matrix out) { coding->draw(in, out, random); });
    const std::vector<int>& reals = coding->real_columns();
    if (reals.empty()) {
        return rows;
    }
    const Rows own = invert_from(0, select_columns(rows, reals));
    return with_columns(rows, reals, own.mapped(own.width(), [&](ConstMatrix in, Matrix out) {
        map_columns(in, out, [&](float value, int place) { return coding->rounded(reals[place], value); });
    }));
}

double Pipeline::invert(int place, double value) const {
    if (coding) {
        const std::vector<int>& reals = coding->real_columns();
        const int col = coding->places()[place].column();
        const auto real = std::ranges::lower_bound(reals, col);
        value = coding->number(place, value);
        place = real != reals.end() && *real == col ? static_cast<int>(real - reals.begin()) : -1;
    }
    if (steps_.empty() || place < 0) {
        return value;
    }
    std::vector<float> row(steps_.back().output_width, static_cast<float>(value));
    invert_from(0, Rows(view_of(row))).read(0, view_of(row));
    return row[place];
}

Rows Pipeline::to_input_columns(Rows rows) const {
    if (coding) {
        return to_units(*coding, rows);
    }
    const auto mixing = std::ranges::find_if(steps_, [](const Step& step) { return !step.plugin->keeps_columns(); });
    return invert_from(mixing - steps_.begin(), std::move(rows));
}

Rows Pipeline::directions_to_input_columns(Rows directions) const {
    const std::vector<float> zeros(directions.width());
    directions.append(view_of(zeros));
    const Rows points = to_input_columns(std::move(directions));
    std::vector<float> origin(points.width());
    points.read(points.count() - 1, view_of(origin));
    std::vector<int> others(points.count() - 1);
    std::iota(others.begin(), others.end(), 0);
    return points.select(others).mapped(points.width(), [&](ConstMatrix in, Matrix out) {
        map_columns(in, out, [&](float value, int col) { return value - origin[col]; });
    });
}

Rows Redraw::draw(Random random) const {
    Rows rows = through(steps_.front(), rows_, random);
    for (const Pipeline::Step& step : std::span(steps_).subspan(1)) {
        rows = through(step, rows, random);
    }
    return rows;
}

std::string Pipeline::description() const {
    std::vector<std::string> names;
    for (const Step& step : steps_) {
        const std::string remark = step.plugin->remark();
        names.push_back(step.choice.name() + (remark.empty() ? "" : " (" + remark + ")"));
    }
    if (coding) {
        names.emplace_back("each column by its type");
    }
    return names.empty() ? "none" : joined(names);
}

void Pipeline::state(State& state) {
    int width = coding ? static_cast<int>(coding->real_columns().size()) : input_width_;
    for (std::size_t index = 0; index < steps_.size(); ++index) {
        Step& step = steps_[index];
        state.field(text(index), *step.plugin);
        step.input_width = width;
        step.output_width = width = step.plugin->output_width(width);
    }
    fitted_ = true;
}

} // namespace harmonium
