#include <algorithm>
#include <bit>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/enumeration.hpp>
#include <harmonium/machine/gaps.hpp>

namespace harmonium {
namespace {

/// The groups of these units alone, as a layer of a machine that is not deep.
Layer layer_of(const Layer& whole, std::span<const int> units) {
    std::vector<Group> groups;
    for (const Group& group : whole.groups()) {
        const auto size =
            std::ranges::lower_bound(units, group.first + group.size) - std::ranges::lower_bound(units, group.first);
        if (size > 0 || (groups.empty() && &group == &whole.groups().back())) {
            groups.push_back({group.role, group.type, group.unit, static_cast<int>(size)});
        }
    }
    return Layer(std::move(groups));
}

Layer hidden_layer_of(const Rbm& rbm) { return layer_of(rbm.hidden(), evenly_spaced(0, rbm.hidden().size())); }

std::vector<float> columns_of(Backend& backend, ConstMatrix whole, std::span<const int> columns) {
    const std::vector<float> all = download(backend, whole);
    std::vector<float> values;
    for (int row = 0; row < whole.rows; ++row) {
        for (const int col : columns) {
            values.push_back(view_of(all, whole.rows, whole.cols)(row, col));
        }
    }
    return values;
}

void take_columns(Array<float>& out, const Array<float>& whole, std::span<const int> columns) {
    const std::vector<float> values = columns_of(out.backend(), whole.view().row_range(0, out.rows()), columns);
    out.assign(view_of(values, out.rows(), out.cols()));
}

double log2_fewer_states(const Layer& free, const Layer& hidden) {
    return std::min(log2_state_count(free), log2_state_count(hidden));
}

Random stream_of(const std::vector<float>& row) {
    std::uint64_t seed = 0;
    for (const float value : row) {
        seed = (seed ^ std::bit_cast<std::uint32_t>(value)) * 0x100000001b3U;
    }
    return {seed, "gaps"};
}

/// The visible units of a data row's gaps; and if there are any, the label's if it is free, and the upper layers'.
std::vector<int> free_units(const Rbm& rbm, std::span<const float> row, Label label) {
    std::vector<int> units;
    if (std::ranges::none_of(row, [](float value) { return std::isnan(value); })) {
        return units;
    }
    for (const Group& group : rbm.visible().groups()) {
        const int block = group.indexed ? group.unit->block(group.size) : 1;
        for (int unit = 0; unit < group.size; ++unit) {
            if (group.holds_data() ? std::isnan(row[unit / block]) : group.depth > 0 || label == Label::free) {
                units.push_back(group.first + unit);
            }
        }
        row = row.subspan(group.holds_data() ? group.columns() : 0);
    }
    return units;
}

void for_each_row_with_gaps(const Rbm& rbm, const BatchLoader& rows, Label label,
                            const std::function<void(int position, std::vector<int> units)>& visit) {
    std::vector<float> row(rows.split().rows.width());
    for (int position = 0; rows.split().rows.has_gaps() && position < rows.count(); ++position) {
        rows.split().rows.read(rows.order()[position], view_of(row));
        if (std::vector<int> units = free_units(rbm, row, label); !units.empty()) {
            visit(position, std::move(units));
        }
    }
}

/// Annealing misses a mode that gains its weight late, which weighted draws from the base find if the gaps are few. If
/// they give a log Z that is clearly above `annealed`, they take the place of the chains, with equal weights.
std::optional<double> try_plain_draws(const Rbm& machine, Batch& chains, int count, double annealed, Random& random) {
    constexpr int most_variables = 6;
    constexpr double clear_gain = 0.3;
    constexpr int sweeps = 5;
    int variables = 0;
    for (const Group& group : machine.visible().groups()) {
        variables += group.size / group.unit->block(group.size);
    }
    if (variables > most_variables) {
        return std::nullopt;
    }
    Batch draws(machine, count);
    Array<double> sums(machine.backend(), draws.rows());
    machine.draw_base(draws, random);
    machine.free_energy(draws, {.out = sums}, 0.0F);
    machine.free_energy(draws, {.out = sums, .scale = -1, .add = true});
    const std::vector<double> log_weights = sums.to_host();
    const double log_total = log_sum_exp(log_weights);
    // Both estimates tend to be low, so the higher is the nearer.
    const double log_z = machine.base_log_z() + log_total - std::log(draws.rows());
    if (!(log_z > annealed + clear_gain)) {
        return std::nullopt;
    }
    double below = 0;
    for (int draw = 0, chain = 0; draw < draws.rows(); ++draw) {
        below += std::exp(log_weights[draw] - log_total);
        for (; chain < chains.rows() && chain + 0.5 < below * chains.rows(); ++chain) {
            chains.copy_rows(chain, draws, draw, 1);
        }
    }
    machine.update_inputs(chains);
    draw_gaps(machine, chains, sweeps, random);
    return log_z;
}

} // namespace

void draw_gaps(const Rbm& rbm, Batch& batch, int sweeps, Random& random) {
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        rbm.sweep(batch, random);
    }
}

// The given cells move the hidden biases, and add a constant to F that any one state of the free units reveals.
RowPosterior::RowPosterior(const Rbm& rbm, const Batch& batch, int row, std::vector<int> free, const GapEffort& effort)
    : units_(std::move(free)), machine_(rbm.backend(), layer_of(rbm.visible(), units_), hidden_layer_of(rbm)) {
    Backend& backend = rbm.backend();
    Array<int> indices(backend);
    indices.assign(units_);
    select_rows(backend, machine_.parameters.weights, rbm.parameters.weights, indices);
    take_columns(machine_.parameters.visible, rbm.parameters.visible, units_);
    take_columns(machine_.base.visible, rbm.base.visible, units_);

    Batch whole(rbm, 1);
    Batch own(machine_, 1);
    whole.copy_rows(0, batch, row, 1);
    take_columns(own.visible, whole.visible, units_);
    machine_.update_inputs(own);
    // The base has the hidden units as the row has left them, which is near the posterior.
    const Matrix base_biases = machine_.base.hidden.view().row(0);
    copy(backend, machine_.base.hidden, rbm.parameters.hidden);
    combine(backend, base_biases, 1, base_biases, 1, whole.inputs);
    copy(backend, machine_.parameters.hidden, machine_.base.hidden);
    combine(backend, machine_.parameters.hidden.view().row(0), 1, base_biases, -1, own.inputs);

    Array<double> offset(backend, 1);
    rbm.free_energy(whole, {.out = offset, .scale = -1});
    machine_.free_energy(own, {.out = offset, .add = true});
    offset_ = offset.to_host().front();

    if (std::exp2(log2_fewer_states(machine_.visible(), machine_.hidden())) > effort.most_states + 0.5) {
        anneal(effort, stream_of(whole.visible.to_host()));
        return;
    }
    by_hidden_ = log2_state_count(machine_.hidden()) < log2_state_count(machine_.visible());
    if (by_hidden_) {
        machine_ = machine_.transposed();
    }
    log_z_ = enumerated_log_z(machine_);
}

void RowPosterior::anneal(const GapEffort& effort, Random random) {
    Batch chains(machine_, effort.chains);
    Array<double> log_weights(machine_.backend(), effort.chains);
    fill(machine_.backend(), log_weights, 0);
    machine_.draw_base(chains, random);
    const auto beta = [&](int step) { return static_cast<float>(step) / static_cast<float>(effort.steps); };
    for (int step = 1; step <= effort.steps; ++step) {
        machine_.free_energy(chains, {.out = log_weights, .add = true}, beta(step - 1));
        machine_.free_energy(chains, {.out = log_weights, .scale = -1, .add = true}, beta(step));
        machine_.sweep(chains, random, beta(step));
    }
    annealed_weights_ = log_weights.to_host();
    const double log_total = log_sum_exp(annealed_weights_);
    log_z_ = machine_.base_log_z() + log_total - std::log(effort.chains);
    for (double& weight : annealed_weights_) {
        weight = std::exp(weight - log_total);
    }
    if (const auto higher = try_plain_draws(machine_, chains, effort.chains * effort.steps, log_z_, random)) {
        log_z_ = *higher;
        annealed_weights_.assign(effort.chains, 1.0 / effort.chains);
    }
    // Hidden states give each free unit's whole distribution, and not just a draw of it.
    machine_.draw_hidden(chains, random);
    machine_ = machine_.transposed();
    by_hidden_ = true;
    annealed_.emplace(machine_, effort.chains);
    copy(machine_.backend(), annealed_->visible, chains.hidden);
    machine_.update_inputs(*annealed_);
}

void RowPosterior::for_each_block(const Visitor& visit) const {
    if (annealed_) {
        visit(*annealed_, annealed_weights_);
        return;
    }
    VisibleStates states(machine_);
    for (std::int64_t first = 0; first < states.count(); first += states.batch.rows()) {
        std::vector<double> probabilities = download(machine_.backend(), states.load(machine_, first));
        for (double& probability : probabilities) {
            probability = std::exp(probability - log_z_);
        }
        visit(states.batch, probabilities);
    }
}

std::vector<double> RowPosterior::means_of(bool free_units) const {
    const bool is_listed = free_units != by_hidden_;
    const int size = (is_listed ? machine_.visible() : machine_.hidden()).size();
    Array<float> scales(machine_.backend(), size);
    if (is_listed) {
        fill(machine_.backend(), scales, 1);
    } else {
        machine_.hidden().scale(machine_.parameters.hidden, scales);
    }
    const std::vector<float> scale = scales.to_host();
    std::vector<double> sums(size);
    for_each_block([&](Batch& states, std::span<const double> probabilities) {
        if (!is_listed) {
            machine_.update_means(states);
        }
        const std::vector<float> values = (is_listed ? states.visible : states.means).to_host();
        for (int row = 0; row < states.rows(); ++row) {
            for (int unit = 0; unit < size; ++unit) {
                sums[unit] +=
                    probabilities[row] * math::square(scale[unit]) * view_of(values, states.rows(), size)(row, unit);
            }
        }
    });
    return sums;
}

std::vector<double> RowPosterior::probabilities(int index, const std::vector<float>& values) const {
    Backend& backend = machine_.backend();
    std::vector<double> sums(values.size());
    if (!by_hidden_) {
        for_each_block([&](Batch& states, std::span<const double> probabilities) {
            const std::vector<float> own = download(backend, states.visible.view().col_range(index, 1));
            for (std::size_t row = 0; row < own.size(); ++row) {
                const auto distance = [&](float value) { return std::abs(value - own[row]); };
                sums[std::ranges::min_element(values, {}, distance) - values.begin()] += probabilities[row];
            }
        });
        return sums;
    }
    // p(x | I) is in proportion to exp(f(x) + t(x) I).
    const Group& group = *std::ranges::find_if(machine_.hidden().groups(),
                                               [&](const Group& own) { return index < own.first + own.size; });
    const ConstMatrix parameters = machine_.parameters.hidden.view().col_range(index, 1);
    Array<float> column(backend);
    Array<double> own(backend, static_cast<int>(values.size()));
    column.assign(view_of(values).as_column());
    group.unit->log_weight({parameters}, column, {own});
    group.unit->statistic(parameters, column, column);
    const std::vector<double> log_weights = own.to_host();
    const std::vector<float> statistics = column.to_host();
    std::vector<double> terms(values.size());
    for_each_block([&](Batch& states, std::span<const double> probabilities) {
        const std::vector<float> inputs = download(backend, states.inputs.view().col_range(index, 1));
        for (std::size_t row = 0; row < inputs.size(); ++row) {
            std::ranges::transform(log_weights, statistics, terms.begin(),
                                   [&](double f, double t) { return f + t * inputs[row]; });
            const double log_total = log_sum_exp(terms);
            std::ranges::transform(sums, terms, sums.begin(), [&](double sum, double term) {
                return sum + probabilities[row] * std::exp(term - log_total);
            });
        }
    });
    return sums;
}

std::vector<float> RowPosterior::draw(int count, Random& random) const {
    std::vector<float> points(count);
    random.fill_uniform(view_of(points));
    std::vector<int> order = evenly_spaced(0, count);
    std::ranges::sort(order, {}, [&](int draw) { return points[draw]; });

    Batch drawn(machine_, count);
    double below = 0;
    auto next = order.begin();
    for_each_block([&](Batch& states, std::span<const double> probabilities) {
        for (int row = 0; row < states.rows(); ++row) {
            below += probabilities[row];
            // The sum may end a rounding error short of 1.
            for (; next != order.end() && points[*next] * 0.9999 < below; ++next) {
                drawn.copy_rows(*next, states, row, 1);
            }
        }
    });
    if (next != order.end()) {
        throw RunError("the probabilities of a row's gaps sum to ", below, ", so this model is no distribution");
    }
    if (by_hidden_) {
        machine_.draw_hidden(drawn, random);
    }
    return (by_hidden_ ? drawn.hidden : drawn.visible).to_host();
}

void for_each_posterior(const Rbm& rbm, BatchLoader& rows, Label label,
                        const std::function<void(int, const RowPosterior&)>& visit) {
    const Group* labels = label == Label::held ? rbm.labels() : nullptr;
    Batch batch(rbm, 0);
    for_each_row_with_gaps(rbm, rows, label, [&](int position, const std::vector<int>& units) {
        for (int held = 0; held < (labels != nullptr ? labels->size : 1); ++held) {
            rows.load(rbm, position, 1, batch, false);
            if (labels != nullptr) {
                fill(rbm.backend(), batch.visible.view().col_range(labels->first + held, 1), 1);
                rbm.update_inputs(batch);
            }
            visit(position, RowPosterior(rbm, batch, 0, units, rows.gap_effort));
        }
        if (rows.gap_effort.host != nullptr) {
            rows.gap_effort.host->progress("summing out gaps", position + 1, rows.count());
        }
    });
}

void note_approximate_gaps(Result& result, const Rbm& rbm, const BatchLoader& rows) {
    int count = 0;
    for_each_row_with_gaps(rbm, rows, Label::held, [&](int /*position*/, const std::vector<int>& units) {
        const double states = std::exp2(log2_fewer_states(layer_of(rbm.visible(), units), rbm.hidden()));
        count += states > rows.gap_effort.most_states + 0.5 ? 1 : 0;
    });
    if (count > 0) {
        result.warnings.push_back(text("the gaps of ", count, " of ", rows.count(),
                                       " rows are summed out by annealing and not exactly, so the value is "
                                       "approximate, and their likelihood tends to be low"));
    }
}

} // namespace harmonium
