#include "engine/model/densities.hpp"

#include "engine/model/conditional.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/chains.hpp>
#include <harmonium/machine/gaps.hpp>
#include <harmonium/machine/variable.hpp>
#include <harmonium/toolkit/deep.hpp>
#include <harmonium/toolkit/inference.hpp>
#include <numeric>

namespace harmonium {
namespace {

std::function<void(ConstMatrix, std::span<double>)> weigher_of(const Model& model) {
    if (has_exact_weights(model)) {
        return std::bind_front(&Density::log_density, &dynamic_cast<const Density&>(model));
    }
    return std::bind_front(&Variational::log_bound, &dynamic_cast<const Variational&>(model));
}

/// The cell whose units begin at `index` among the posterior's.
Filling::Cell cell_of(const Group& group, int column, const RowPosterior& posterior, std::span<const double> means,
                      int index) {
    const Support support = group.unit->support();
    Filling::Cell cell{column, means[index]};
    if (group.indexed) {
        cell.mean = 0;
        for (int state = 0; state < group.unit->block(group.size); ++state) {
            cell.states.emplace_back(state, means[index + state]);
            cell.mean += state * means[index + state];
        }
    } else if (support.values == 2) {
        const double high = std::clamp((cell.mean - support.low) / (support.high - support.low), 0.0, 1.0);
        cell.states = {{support.low, 1 - high}, {support.high, high}};
    } else if (support.is_discrete()) {
        std::vector<float> values = values_of(support);
        if (support.whole) {
            values.resize(static_cast<std::size_t>(std::min(4 * cell.mean + 200, 1e5)));
            std::iota(values.begin(), values.end(), support.low);
        }
        std::ranges::transform(values, posterior.probabilities(index, values), std::back_inserter(cell.states),
                               [](float value, double probability) { return std::pair(value, probability); });
        while (support.whole && cell.states.size() > 1 && cell.states.back().second < 1e-9) {
            cell.states.pop_back();
        }
    }
    choose_best(cell);
    if (const std::optional<float> atom = atom_of(*group.unit); atom && block_variable_of(*group.unit) == nullptr) {
        const double share = posterior.probabilities(index, {*atom}).front();
        cell.best = share >= 0.5 ? *atom : (cell.mean - share * *atom) / (1 - share);
    }
    return cell;
}

/// The cells of a block are best together, as a state that the variable can have.
void choose_mode(const Unit& unit, std::span<Filling::Cell> block) {
    if (const BlockVariable* variable = block_variable_of(unit)) {
        std::vector<float> values(block.size());
        std::ranges::transform(block, values.begin(), [](const auto& cell) { return static_cast<float>(cell.mean); });
        variable->write_statistics(variable->value_of(values), values);
        for (std::size_t k = 0; k < block.size(); ++k) {
            block[k].best = values[k];
        }
        return;
    }
    if (!unit.support().one_hot) {
        return;
    }
    const Filling::Cell* likeliest = &*std::ranges::max_element(block, {}, &Filling::Cell::mean);
    for (Filling::Cell& cell : block) {
        cell.best = &cell == likeliest ? 1 : 0;
    }
}

Filling filling_of(const Rbm& rbm, const RowPosterior& posterior, int draws, Random& random) {
    const std::vector<int>& units = posterior.units();
    const std::vector<double> means = posterior.means();
    Filling filling{.cells = {}, .log_weight = posterior.log_weight()};
    std::vector<std::pair<int, int>> spans;
    int index = 0;
    int first_column = 0;
    for (const Group& group : rbm.visible().groups()) {
        const int block = group.unit->block(group.size);
        const int step = group.indexed ? block : 1;
        for (; group.holds_data() && index < std::ssize(units) && units[index] < group.first + group.size;
             index += step) {
            filling.cells.push_back(
                cell_of(group, first_column + (units[index] - group.first) / step, posterior, means, index));
            spans.emplace_back(index, group.indexed ? block : 0);
            if (block > step && (units[index] - group.first + 1) % block == 0) {
                choose_mode(*group.unit, std::span(filling.cells).last(block));
            }
        }
        first_column += group.columns();
    }
    const std::vector<float> drawn = draws > 0 ? posterior.draw(draws, random) : std::vector<float>();
    for (std::size_t row = 0; row < drawn.size(); row += units.size()) {
        for (const auto& [first, states] : spans) {
            const float* own = &drawn[row + first];
            filling.draws.push_back(states == 0 ? *own : static_cast<float>(std::max_element(own, own + states) - own));
        }
    }
    return filling;
}

/// For a model that is no bipartite machine: by all completions of the row.
Filling enumerated_filling(const Model& model, const Split& split, int row,
                           const std::vector<std::vector<float>>& values_by_column, int draws, Random& random) {
    constexpr double most_completions = 1 << 20;
    std::vector<float> cells(split.rows.width());
    split.rows.read(row, view_of(cells));
    Filling filling;
    double count = 1;
    for (int col = 0; col < std::ssize(cells); ++col) {
        if (std::isnan(cells[col])) {
            Filling::Cell& cell = filling.cells.emplace_back(Filling::Cell{col});
            std::ranges::transform(values_by_column[col], std::back_inserter(cell.states),
                                   [](float value) { return std::pair(value, 0.0); });
            count *= static_cast<double>(cell.states.size());
        }
    }
    if (count == 0 || count > most_completions) {
        throw InputError(split.origin, ": row ", row + 1, " has ", filling.cells.size(), " missing values, which ",
                         model.plugin_name(), " cannot sum out, since ",
                         count == 0 ? "its values are real" : "they have over a million completions",
                         "; use an rbm, which can");
    }
    const auto for_each_gap = [&](std::size_t completion, const auto& visit) {
        for (Filling::Cell& cell : filling.cells) {
            visit(cell, cell.states[completion % cell.states.size()]);
            completion /= cell.states.size();
        }
    };
    constexpr std::size_t block = 4096;
    std::vector<double> weights(std::llround(count));
    for (std::size_t first = 0; first < weights.size(); first += block) {
        const std::span<double> own = std::span(weights).subspan(first, std::min(block, weights.size() - first));
        std::vector<float> rows;
        for (std::size_t index = 0; index < own.size(); ++index) {
            for_each_gap(first + index,
                         [&](const Filling::Cell& cell, const auto& state) { cells[cell.column] = state.first; });
            rows.insert(rows.end(), cells.begin(), cells.end());
        }
        weigher_of(model)(view_of(rows, static_cast<int>(own.size()), split.rows.width()), own);
    }
    filling.log_weight = log_sum_exp(weights);
    for (std::size_t completion = 0; completion < weights.size(); ++completion) {
        const double probability = std::exp(weights[completion] - filling.log_weight);
        for_each_gap(completion, [&](Filling::Cell& cell, auto& state) {
            state.second += probability;
            cell.mean += probability * state.first;
        });
    }
    std::ranges::for_each(filling.cells, choose_best);
    for (const int completion : resample(weights, draws, random, Resampling::independent)) {
        for_each_gap(completion,
                     [&](const Filling::Cell& /*cell*/, const auto& state) { filling.draws.push_back(state.first); });
    }
    return filling;
}

void for_each_filling_given(const Conditional& model, const std::vector<int>& places, BatchLoader& rows, int draws,
                            Random& random, const std::function<void(int, const Filling&)>& visit) {
    std::vector<Filling> parts;
    std::vector<double> log_shares;
    int current = 0;
    const auto finish = [&] {
        Filling filling = parts.size() == 1 ? std::move(parts.front()) : Filling{};
        if (parts.size() > 1) {
            for (std::size_t part = 0; part < parts.size(); ++part) {
                add_share(filling.cells, parts[part].cells, std::exp(log_shares[part]));
            }
            std::ranges::for_each(filling.cells, choose_best);
            const std::size_t width = filling.cells.size();
            for (const int part :
                 draws > 0 ? resample(log_shares, draws, random, Resampling::independent) : std::vector<int>()) {
                std::ranges::copy(std::span(parts[part].draws).subspan(filling.draws.size(), width),
                                  std::back_inserter(filling.draws));
            }
        }
        std::ranges::for_each(filling.cells, [&](Filling::Cell& cell) { cell.column = places[cell.column]; });
        if (!parts.empty()) {
            visit(current, filling);
        }
        parts.clear();
        log_shares.clear();
    };
    model.for_each_posterior(rows, [&](int position, const RowPosterior& posterior, double share) {
        if (position != current) {
            finish();
            current = position;
        }
        parts.push_back(filling_of(model.modelled(), posterior, draws, random));
        log_shares.push_back(std::log(share));
    });
    finish();
}

} // namespace

void add_share(std::vector<Filling::Cell>& sums, const std::vector<Filling::Cell>& cells, double share) {
    for (std::size_t index = 0; index < cells.size(); ++index) {
        const Filling::Cell& cell = cells[index];
        Filling::Cell& sum = index < sums.size() ? sums[index] : sums.emplace_back(Filling::Cell{cell.column});
        sum.mean += share * cell.mean;
        sum.states.resize(std::max(sum.states.size(), cell.states.size()));
        for (std::size_t state = 0; state < cell.states.size(); ++state) {
            sum.states[state] = {cell.states[state].first,
                                 sum.states[state].second + share * cell.states[state].second};
        }
    }
}

void choose_best(Filling::Cell& cell) {
    using Share = std::pair<float, double>;
    cell.best = cell.states.empty() ? cell.mean : std::ranges::max_element(cell.states, {}, &Share::second)->first;
}

bool has_exact_weights(const Model& model) {
    if (const Rbm* machine = machine_of(model)) {
        return is_allowed([&] { require_summable(*machine); });
    }
    const auto* density = dynamic_cast<const Density*>(&model);
    const bool has_bound = dynamic_cast<const Variational*>(&model) != nullptr;
    if (density == nullptr && !has_bound) {
        throw InputError(model.plugin_name(), " gives no probability of a row; use a model that does, such as rbm");
    }
    return !has_bound || has_exact_density(model) || (density != nullptr && pairwise_of(model) != nullptr);
}

bool has_exact_density(const Model& model) {
    const auto* density = dynamic_cast<const Density*>(&model);
    return density != nullptr && is_allowed([&] { density->require_exact(); });
}

const Pairwise* pairwise_of(const Model& model) {
    const auto* pairwise = dynamic_cast<const Pairwise*>(&model);
    return pairwise != nullptr && pairwise->is_pairwise() ? pairwise : nullptr;
}

std::vector<double> log_weights(Session& session, const Stage& stage, BatchLoader& rows) {
    if (const Rbm* machine = machine_of(*stage.model)) {
        if (!has_exact_weights(*stage.model)) {
            return mean_field_bounds(*machine, rows, settled_mean_field_steps);
        }
        std::vector<double> values = marginal_free_energies(*machine, rows, &session);
        std::ranges::transform(values, values.begin(), std::negate());
        return values;
    }
    if (const Conditional* conditional = conditional_of(*stage.model)) {
        return conditional->log_probabilities(rows);
    }
    std::vector<double> values = row_values(rows, weigher_of(*stage.model));
    Random unused(0, "");
    for_each_filling(session, stage, rows, 0, unused,
                     [&](int position, const Filling& filling) { values[position] = filling.log_weight; });
    return values;
}

void for_each_filling(const Rbm& machine, BatchLoader& rows, int draws, Random& random,
                      const std::function<void(int, const Filling&)>& visit) {
    const auto fill_in = [&](int position, const RowPosterior& posterior) {
        visit(position, filling_of(machine, posterior, draws, random));
    };
    for_each_posterior(machine, rows, Label::free, fill_in, true);
}

Rbm with_label_as_column(const Rbm& machine) {
    std::vector<Group> groups = machine.visible().groups();
    Group& label = groups[machine.labels() - machine.visible().groups().data()];
    label.role = "class";
    label.indexed = true;
    Rbm result(machine.backend(), Layer(groups), machine.hidden());
    result.parameters.assign(machine.parameters);
    copy(machine.backend(), result.base.visible, machine.base.visible);
    copy(machine.backend(), result.base.hidden, machine.base.hidden);
    return result;
}

void for_each_filling(Session& session, const Stage& stage, BatchLoader& rows, int draws, Random& random,
                      const std::function<void(int, const Filling&)>& visit) {
    if (const Rbm* machine = machine_of(*stage.model)) {
        for_each_filling(*machine, rows, draws, random, visit);
        return;
    }
    if (const Conditional* conditional = conditional_of(*stage.model)) {
        for_each_filling_given(*conditional, modelled_places(stage), rows, draws, random, visit);
        return;
    }
    const Split& split = rows.split();
    std::vector<std::vector<float>> values;
    for (const Group& group : data_groups(session, stage)) {
        const int states = group.size / std::max(group.columns(), 1);
        values.insert(values.end(), group.columns(),
                      values_of(group.indexed ? Support::discrete(0, static_cast<float>(states - 1), states)
                                              : group.unit->support()));
    }
    for (int position = 0; split.rows.has_gaps() && position < rows.count(); ++position) {
        if (const int row = rows.order()[position]; split.rows.select(std::array{row}).has_gaps()) {
            visit(position, enumerated_filling(*stage.model, split, row, values, draws, random));
            session.progress("summing out missing values", position + 1, rows.count());
        }
    }
}

Split typical_rows(Session& session, const Stage& stage, const Split& split, int count, Random random) {
    Split few = split.drawn(count, random);
    const Rbm* machine = machine_of(*stage.model);
    if (!few.rows.has_gaps()) {
        return few;
    }
    BatchLoader loader(session.backend(), few);
    if (machine == nullptr) {
        std::vector<float> values(static_cast<std::size_t>(few.rows.count()) * few.rows.width());
        const Matrix all = view_of(values, few.rows.count(), few.rows.width());
        few.rows.read(0, all);
        for_each_filling(session, stage, loader, 1, random, [&](int position, const Filling& filling) {
            for (std::size_t gap = 0; gap < filling.cells.size(); ++gap) {
                all(position, filling.cells[gap].column) = filling.draws[gap];
            }
        });
        // What is left are covariates.
        std::ranges::replace_if(values, [](float value) { return std::isnan(value); }, 0);
        return {few.origin, Rows(all), few.classes};
    }
    Rows filled(few.rows.width());
    loader.for_each_batch(*machine, [&](int /*first*/, Batch& batch) {
        draw_gaps(*machine, batch, loader.gap_effort.steps, random);
        append_data(filled, *machine, batch.visible);
    });
    return {few.origin, std::move(filled), few.classes};
}

std::vector<float> values_of(const Support& support) {
    return support.values > 0 ? evenly_spaced(support.low, support.high, support.values) : std::vector<float>();
}

} // namespace harmonium
