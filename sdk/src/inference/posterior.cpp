#include "row_sums.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/bases.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/inference/partition.hpp>
#include <harmonium/machine/enumeration.hpp>
#include <harmonium/machine/gaps.hpp>

namespace harmonium {
namespace {

/// No more states than this are listed for a row.
constexpr double most_listed = 1 << 16;
/// Up to so many variables, draws near a few chains cover each mode that those are in.
constexpr int few_variables = 8;

struct FindLargest {
    View<double> largest;
    View<const double> values;
    HM_FN double start(int /*row*/, int /*col*/) const { return values[0]; }
    HM_FN double step(double top, int /*row*/, int /*col*/, int k) const { return values[k] > top ? values[k] : top; }
    HM_FN void finish(double top, int /*row*/, int /*col*/) const { largest[0] = top; }
};

struct RelativeWeights {
    Matrix weights;
    View<const double> log_weights;
    View<const double> largest;
    HM_FN void operator()(int /*row*/, int state) const {
        weights[state] = math::exp(static_cast<float>(log_weights[state] - largest[0]));
    }
};

/// The largest is 1.
Array<float> relative_weights(Backend& backend, View<const double> log_weights) {
    Array<double> largest(backend, 1);
    Array<float> weights(backend, log_weights.cols);
    fold(backend, {1, 1, log_weights.cols}, FindLargest{largest, log_weights});
    for_each(backend, extent_of(log_weights), RelativeWeights{weights, log_weights, largest});
    return weights;
}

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

Batch row_of(const Rbm& rbm, const Batch& batch, int row) {
    Batch one(rbm, 1);
    one.copy_rows(0, batch, row, 1);
    return one;
}

double fewer_states(const Rbm& rbm) {
    return std::round(std::exp2(std::min(log2_state_count(rbm.visible()), log2_state_count(rbm.hidden()))));
}

int variables_of(const Layer& layer) {
    int variables = 0;
    for (const Group& group : layer.groups()) {
        variables += group.size / group.unit->block(group.size);
    }
    return variables;
}

std::vector<Rows> columns_of(const std::vector<Rows>& sets, const std::vector<int>& columns) {
    std::vector<Rows> narrow;
    narrow.reserve(sets.size());
    for (const Rows& set : sets) {
        narrow.push_back(set.mapped(static_cast<int>(columns.size()), [&](ConstMatrix in, Matrix out) {
            for (int row = 0; row < in.rows; ++row) {
                std::ranges::transform(columns, out.row(row).data, [&](int col) { return in(row, col); });
            }
        }));
    }
    return narrow;
}

Rows joined_rows(const std::vector<Rows>& sets, int width) {
    Rows all(width);
    for (const Rows& set : sets) {
        all.append_all(set);
    }
    return all;
}

Random stream_of(const std::vector<float>& row) {
    std::uint64_t seed = 0;
    for (const float value : row) {
        seed = (seed ^ std::bit_cast<std::uint32_t>(value)) * 0x100000001b3U;
    }
    return {seed, "gaps"};
}

} // namespace

// With little to spend on a row, only clusters that are modes get a set of their own.
const std::vector<Rows>& ModeStarts::sets() {
    constexpr int quenched_chains = 200;
    constexpr int states_in_set = 8;
    constexpr double sweeps_for_all_clusters = 20'000;
    Sets& kept = *sets_;
    if (kept) {
        return *kept;
    }
    Random random(0, "modes");
    const int width = rbm_.visible().size();
    const Rows quenched = quenched_states(rbm_, std::clamp(1'000'000 / width, 32, quenched_chains), random);
    std::vector<Rows>& found = kept.emplace();
    if (effort_.most_sweeps >= sweeps_for_all_clusters) {
        found = clusters_of(effort_.hints, Partition::most_clusters);
        std::ranges::move(clusters_of(quenched, Partition::most_clusters / (found.empty() ? 1 : 2)),
                          std::back_inserter(found));
    } else if (const Rows all = joined_rows({effort_.hints, quenched}, width); all.count() > 0) {
        const std::optional<Partition> modes = modes_of(all);
        found = modes ? modes->cut(all) : std::vector<Rows>();
    }
    for (Rows& set : found) {
        set = set.select(evenly_spaced(states_in_set, set.count()));
    }
    return found;
}

RowPosterior::RowPosterior(const Rbm& rbm, const Batch& batch, int row, std::vector<int> free, const GapEffort& effort,
                           ModeStarts* starts, std::span<const int> ruled_out, bool queues_means)
    : RowPosterior(rbm, row_of(rbm, batch, row), std::move(free), effort, starts, ruled_out, queues_means) {}

RowPosterior::RowPosterior(const Rbm& rbm, const Batch& whole, std::vector<int> free, const GapEffort& effort,
                           ModeStarts* starts, std::span<const int> ruled_out, bool queues_means)
    : units_(std::move(free)), machine_(rbm.backend(), layer_of(rbm.visible(), units_), hidden_layer_of(rbm)),
      offset_(clamp(rbm, whole)) {
    // A draw costs as much as listing eight states, and one in 2.5 is effective.
    constexpr double states_for_a_sample = 20;
    rule_out(ruled_out);
    const double states = fewer_states(machine_);
    const double cheap = std::max(effort.most_states, states_for_a_sample / math::square(effort.precision));
    if (states <= std::min(cheap, most_listed) ||
        (variables_of(machine_.visible()) == 1 && std::isfinite(log2_state_count(machine_.visible())))) {
        list_all(queues_means);
    } else if (std::optional<detail::WeightedStates> grid = detail::integrate(machine_)) {
        const double log_z = log_sum_exp(grid->log_weights);
        adopt(std::move(grid->states), std::move(grid->log_weights), log_z);
    } else {
        ModeStarts own(rbm, effort);
        estimate(effort, starts != nullptr ? *starts : own, stream_of(whole.visible.to_host()));
    }
}

// The given cells move the hidden biases, and add a constant to F that any one state of the free units reveals.
Download<double> RowPosterior::clamp(const Rbm& rbm, const Batch& whole) {
    Backend& backend = rbm.backend();
    Array<int> indices(backend);
    indices.assign(units_);
    rbm.weight_rows(indices, machine_.parameters.weights);
    select_columns(backend, machine_.parameters.visible, rbm.parameters.visible, indices);
    select_columns(backend, machine_.base.visible, rbm.base.visible, indices);

    Batch own(machine_, 1);
    select_columns(backend, own.visible, whole.visible, indices);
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
    return offset.queue_to_host();
}

void RowPosterior::rule_out(std::span<const int> units) {
    constexpr float never = -100;
    for (const int unit : units) {
        const auto own = static_cast<int>(std::ranges::lower_bound(units_, unit) - units_.begin());
        if (own < std::ssize(units_) && units_[own] == unit) {
            fill(machine_.backend(), machine_.parameters.visible.view().row(0).col_range(own, 1), never);
            fill(machine_.backend(), machine_.base.visible.view().row(0).col_range(own, 1), never);
        }
    }
}

void RowPosterior::list_all(bool queues_means) {
    by_hidden_ = log2_state_count(machine_.hidden()) < log2_state_count(machine_.visible());
    if (by_hidden_) {
        machine_ = machine_.transposed();
    }
    VisibleStates states(machine_);
    for (std::int64_t first = 0; first < states.count(); first += states.batch.rows()) {
        const View<const double> log_weights = states.load(machine_, first);
        listed_.emplace_back(machine_.backend(), log_weights);
        if (queues_means && states.batch.rows() == states.count()) {
            add_block(queued_sums_.emplace(start_sums(!by_hidden_)), !by_hidden_, states.batch,
                      relative_weights(machine_.backend(), log_weights));
        }
    }
    if (states.batch.rows() == states.count()) {
        states_ = std::move(states.batch);
    }
}

const RowPosterior::Distribution& RowPosterior::distribution() const {
    if (!listed_.empty()) {
        std::vector<double> values;
        for (const Download<double>& block : listed_) {
            values.insert(values.end(), block.get().begin(), block.get().end());
        }
        const double log_z = log_sum_exp(values);
        std::ranges::for_each(values, [log_z](double& value) { value -= log_z; });
        distribution_ = {log_z, std::move(values)};
        listed_.clear();
    }
    return distribution_;
}

std::int64_t RowPosterior::footprint() const {
    return machine_.parameters.weights.view().size() +
           (states_ ? 2 * states_->visible.view().size() + 3 * states_->inputs.view().size() : 0);
}

void RowPosterior::adopt(Batch states, std::vector<double> log_weights, double log_z) {
    states_ = std::move(states);
    std::ranges::for_each(log_weights, [total = log_sum_exp(log_weights)](double& value) { value -= total; });
    distribution_ = {log_z, std::move(log_weights)};
}

// Hidden states give each free unit's whole distribution, and not just a draw of it.
void RowPosterior::adopt_draws(Batch states, std::vector<double> log_weights, double log_z, Random& random) {
    machine_.draw_hidden(states, random);
    machine_ = machine_.transposed();
    by_hidden_ = true;
    is_exact_ = false;
    Batch hidden(machine_, states.rows());
    std::swap(hidden.visible, states.hidden);
    machine_.update_inputs(hidden);
    adopt(std::move(hidden), std::move(log_weights), log_z);
}

// Each way is dearer than the one before it, and takes what that has not settled.
void RowPosterior::estimate(const GapEffort& effort, ModeStarts& starts, Random random) {
    const double samples = 1 / math::square(effort.precision);
    const bool can_list = fewer_states(machine_) <= most_listed;
    const bool has_few = variables_of(machine_.visible()) <= few_variables;
    const std::vector<Rows> sets = has_few || !can_list ? columns_of(starts.sets(), units_) : std::vector<Rows>();
    std::optional<detail::WeightedStates> found =
        has_few && samples <= most_listed ? detail::draw_near_chains(machine_, sets, samples, random) : std::nullopt;
    if (!found && can_list) {
        list_all();
        return;
    }
    if (!found) {
        const std::vector<Rows> clusters = detail::settle_starts(machine_, sets, random);
        found = detail::anneal_briefly(machine_, clusters, effort, random);
        if (!found->is_settled && effort.infer && effort.most_work > 4 * effort.most_sweeps * sweep_cost(machine_)) {
            const Target target{machine_, joined_rows(clusters, machine_.visible().size())};
            Particles particles =
                effort.infer(target, {static_cast<int>(std::min(samples, most_listed)), effort.most_work}, random);
            is_settled_ = particles.log_z.settled();
            adopt_draws(batch_of(machine_, particles.states), std::move(particles.log_weights), particles.log_z.value,
                        random);
            return;
        }
    }
    is_settled_ = found->is_settled;
    const double log_z = log_sum_exp(found->log_weights);
    adopt_draws(std::move(found->states), std::move(found->log_weights), log_z, random);
}

void RowPosterior::for_each_block(bool needs_inputs, const Visitor& visit) const {
    constexpr int block = 1024;
    std::vector<double> probabilities = distribution().log_probabilities;
    std::ranges::transform(probabilities, probabilities.begin(), [](double value) { return std::exp(value); });
    if (states_) {
        visit(*states_, probabilities);
        return;
    }
    Batch states(machine_, 0);
    for (int first = 0; first < std::ssize(probabilities); first += block) {
        states.resize(std::min(block, static_cast<int>(probabilities.size()) - first));
        write_states(machine_.backend(), machine_.visible(), first, states.visible);
        if (needs_inputs) {
            machine_.update_inputs(states);
        }
        visit(states, std::span(probabilities).subspan(first, states.rows()));
    }
}

RowPosterior::Sums RowPosterior::start_sums(bool is_listed) const {
    Array<float> scales(machine_.backend(), (is_listed ? machine_.visible() : machine_.hidden()).size());
    if (is_listed) {
        fill(machine_.backend(), scales, 1);
    } else {
        machine_.hidden().scale(machine_.parameters.hidden, scales);
    }
    return {scales.queue_to_host()};
}

void RowPosterior::add_block(Sums& sums, bool is_listed, Batch& states, ConstMatrix weights) const {
    if (!is_listed) {
        machine_.update_means(states);
    }
    const ConstMatrix values = is_listed ? states.visible : states.means;
    Array<float> part(machine_.backend(), values.cols);
    sum_weighted_columns(machine_.backend(), part, values, weights, 1);
    sums.blocks.push_back(part.queue_to_host());
}

std::vector<double> RowPosterior::means_of(bool free_units) const {
    const auto means_from = [](const Sums& sums, double factor) {
        const std::vector<float>& scales = sums.scales.get();
        std::vector<double> means(scales.size());
        for (const Download<float>& block : sums.blocks) {
            for (std::size_t unit = 0; unit < means.size(); ++unit) {
                means[unit] += factor * math::square(scales[unit]) * block.get()[unit];
            }
        }
        return means;
    };
    if (free_units && queued_sums_) {
        return means_from(*queued_sums_, std::exp(std::ranges::max(distribution().log_probabilities)));
    }
    const bool is_listed = free_units != by_hidden_;
    Sums sums = start_sums(is_listed);
    Array<float> weights(machine_.backend());
    for_each_block(!is_listed, [&](Batch& states, std::span<const double> probabilities) {
        weights.assign(std::vector<float>(probabilities.begin(), probabilities.end()));
        add_block(sums, is_listed, states, weights);
    });
    return means_from(sums, 1);
}

std::vector<double> RowPosterior::probabilities(int index, const std::vector<float>& values) const {
    Backend& backend = machine_.backend();
    std::vector<double> sums(values.size());
    if (!by_hidden_) {
        for_each_block(false, [&](Batch& states, std::span<const double> probabilities) {
            const std::vector<float> own = download(backend, states.visible.view().col_range(index, 1));
            for (std::size_t row = 0; row < own.size(); ++row) {
                const auto above = std::lower_bound(values.begin(), values.end() - 1, own[row]);
                const bool is_lower = above != values.begin() && own[row] - *(above - 1) < *above - own[row];
                sums[above - values.begin() - (is_lower ? 1 : 0)] += probabilities[row];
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
    const Download<double> log_weights = own.queue_to_host();
    const Download<float> statistics = column.queue_to_host();
    const bool lists_all = group.unit->support().is_discrete();
    std::vector<double> terms(values.size());
    for_each_block(true, [&](Batch& states, std::span<const double> probabilities) {
        const ConstMatrix own_inputs = states.inputs.view().col_range(index, 1);
        own.resize(lists_all ? 0 : states.rows());
        if (!lists_all) {
            group.unit->log_partition({parameters}, own_inputs, {own});
        }
        const Download<double> log_partitions = own.queue_to_host();
        const std::vector<float> inputs = download(backend, own_inputs);
        for (std::size_t row = 0; row < inputs.size(); ++row) {
            std::ranges::transform(log_weights.get(), statistics.get(), terms.begin(),
                                   [&](double f, double t) { return f + t * inputs[row]; });
            const double log_total = lists_all ? log_sum_exp(terms) : log_partitions.get()[row];
            std::ranges::transform(sums, terms, sums.begin(), [&](double sum, double term) {
                return sum + probabilities[row] * std::exp(term - log_total);
            });
        }
    });
    return sums;
}

std::vector<float> RowPosterior::draw(int count, Random& random) const {
    if (!std::isfinite(distribution().log_z)) {
        throw RunError("the weights of a row's completions have no finite sum, so this model is no distribution");
    }
    const std::vector<int> picks = resample(distribution().log_probabilities, count, random, Resampling::independent);
    Batch drawn(machine_, count);
    if (states_) {
        Array<int> indices(machine_.backend());
        indices.assign(picks);
        drawn.select(*states_, indices);
    } else {
        for (int row = 0; row < count; ++row) {
            write_states(machine_.backend(), machine_.visible(), picks[row], drawn.visible.view().row(row));
        }
        machine_.update_inputs(drawn);
    }
    // A sweep takes a draw off the nodes of a quadrature.
    if (by_hidden_) {
        machine_.draw_hidden(drawn, random);
    } else if (!std::isfinite(log2_state_count(machine_.visible()))) {
        machine_.sweep(drawn, random);
    }
    return (by_hidden_ ? drawn.hidden : drawn.visible).to_host();
}

} // namespace harmonium
