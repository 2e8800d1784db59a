#include "row_sums.hpp"

#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/legs.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/machine/variable.hpp>
#include <numeric>

namespace harmonium::detail {
namespace {

/// The least and the largest input that the hidden units can give the one free unit.
std::vector<float> extreme_inputs(const Rbm& machine) {
    Array<float> ends(machine.backend(), 2, machine.hidden().size());
    for (const Group& group : machine.hidden().groups()) {
        fill(machine.backend(), group.part(ends.view()).row(0), group.unit->support().low);
        fill(machine.backend(), group.part(ends.view()).row(1), group.unit->support().high);
    }
    machine.hidden().statistic(machine.parameters.hidden, ends, ends);
    const std::vector<float> statistics = ends.to_host();
    const std::vector<float> weights = machine.parameters.weights.to_host();
    std::vector<float> inputs(2);
    for (std::size_t unit = 0; unit < weights.size(); ++unit) {
        const float low = weights[unit] * statistics[unit];
        const float high = weights[unit] * statistics[weights.size() + unit];
        inputs[0] += std::min(low, high);
        inputs[1] += std::max(low, high);
    }
    return inputs;
}

/// Outside it the one free unit has no mass, whatever the hidden states.
std::pair<double, double> reach_of(const Rbm& machine) {
    constexpr double deviations = 15;
    constexpr double largest_count = 1e6;
    const Support support = machine.visible().groups().front().unit->support();
    if (support.bounded()) {
        return {support.low, support.high};
    }
    const std::vector<float> extremes = extreme_inputs(machine);
    Array<float> inputs(machine.backend());
    Array<float> table(machine.backend(), 5, 1);
    inputs.assign(view_of(extremes).as_column());
    machine.visible().cumulant(1, machine.parameters.visible, inputs, table.view().row_range(0, 2));
    machine.visible().cumulant(2, machine.parameters.visible, inputs, table.view().row_range(2, 2));
    machine.visible().scale(machine.parameters.visible, table.view().row(4));
    const std::vector<float> found = table.to_host();
    const double to_value = math::square(found[4]);
    const double margin = deviations * (std::sqrt(std::max(found[2], found[3])) + (support.whole ? 1 : 0));
    return {std::fmax(to_value * (found[0] - margin), support.low),
            std::fmin(to_value * (found[1] + margin), support.whole ? largest_count : support.high)};
}

WeightedStates weigh_values(const Rbm& machine, const std::vector<float>& values) {
    Batch states(machine, static_cast<int>(values.size()));
    Array<double> sums(machine.backend(), states.rows());
    states.visible.assign(view_of(values).as_column());
    machine.update_inputs(states);
    machine.free_energy(states, {.out = sums, .scale = -1});
    return {std::move(states), sums.to_host()};
}

/// Counts are spaced in their square roots, in which all their peaks are equally wide.
std::vector<float> nodes_between(double low, double high, int intervals, bool whole) {
    std::vector<float> nodes;
    for (int node = 0; node <= intervals; ++node) {
        const double share = static_cast<double>(node) / intervals;
        nodes.push_back(
            static_cast<float>(whole ? std::round(std::pow(std::lerp(std::sqrt(low), std::sqrt(high), share), 2))
                                     : std::lerp(low, high, share)));
    }
    return nodes;
}

/// `each` chains from every set, and then the others from the base.
Batch chains_from(const Rbm& machine, const std::vector<Rows>& starts, int each, int from_base, Random& random) {
    const int started = each * static_cast<int>(starts.size());
    const int width = machine.visible().size();
    std::vector<float> values(static_cast<std::size_t>(started) * width);
    for (int chain = 0; chain < started; ++chain) {
        const Rows& set = starts[chain / each];
        set.read(chain % each % set.count(), view_of(values, started, width).row(chain));
    }
    Batch chains(machine, started + from_base);
    machine.draw_base(chains, random);
    upload(machine.backend(), chains.visible.view().row_range(0, started), view_of(values, started, width));
    machine.update_inputs(chains);
    return chains;
}

/// `each` draws of p(x | h) for a hidden state of every source. With the inputs I of those, the mixture's log-density
/// is f(x) + log mean exp(t(x) I - A(I)), and f cancels against the machine's.
WeightedStates draw_from_mixture(const Rbm& machine, Batch& sources, int each, Random& random) {
    Backend& backend = machine.backend();
    const int parts = sources.rows();
    Batch draws(machine, parts * each);
    Array<double> partitions(backend, parts);
    machine.draw_hidden(sources, random);
    machine.hidden().statistic(machine.parameters.hidden, sources.hidden, sources.means);
    const ConstMatrix inputs = machine.visible_inputs(sources.means);
    machine.visible().log_partition(machine.visible_at(), inputs, {partitions});
    for (int turn = 0; turn < each; ++turn) {
        machine.visible().sample(machine.visible_at(), inputs, draws.visible.view().row_range(turn * parts, parts),
                                 random);
    }
    machine.update_inputs(draws);
    Array<float> products(backend, draws.rows(), parts);
    Array<double> sums(backend, draws.rows());
    multiply(backend, products, {.left = draws.coupled(), .right = inputs, .transpose_right = true});
    machine.hidden().log_partition(machine.hidden_at(), draws.inputs, {sums});

    std::vector<double> log_weights = sums.to_host();
    std::vector<float> terms = products.to_host();
    const std::vector<double> normalisers = partitions.to_host();
    for (int draw = 0; draw < draws.rows(); ++draw) {
        float* own = view_of(terms, draws.rows(), parts).row(draw).data;
        std::transform(own, own + parts, normalisers.begin(), own,
                       [](float product, double normaliser) { return static_cast<float>(product - normaliser); });
        const float peak = *std::max_element(own, own + parts);
        float total = 0;
#pragma omp simd reduction(+ : total)
        for (int part = 0; part < parts; ++part) {
            total += math::exp(own[part] - peak);
        }
        log_weights[draw] -= peak + std::log(double{total} * each);
    }
    return {std::move(draws), std::move(log_weights)};
}

} // namespace

// The grid closes in on where the mass is, and then Simpson's rule sums it.
std::optional<WeightedStates> integrate(const Rbm& machine) {
    constexpr int intervals = 256;
    constexpr double negligible = 25;
    constexpr double most_counts = 1 << 14;
    const Unit& unit = *machine.visible().groups().front().unit;
    const Support support = unit.support();
    if (machine.visible().size() != 1 || support.values > 0 || !has_plain_support(unit) ||
        !(support.bounded() || machine.hidden().bounded())) {
        return std::nullopt;
    }
    auto [low, high] = reach_of(machine);
    low = support.whole ? std::floor(std::min(low, high)) : low;
    for (;;) {
        const std::vector<float> nodes = nodes_between(low, high, intervals, support.whole);
        WeightedStates grid = weigh_values(machine, nodes);
        const double peak = std::ranges::max(grid.log_weights);
        const auto matters = [&](double log_weight) { return log_weight > peak - negligible; };
        if (!std::isfinite(peak)) {
            return std::nullopt;
        }
        const std::vector<double>& values = grid.log_weights;
        const double first =
            nodes[std::max<std::ptrdiff_t>(std::ranges::find_if(values, matters) - values.begin() - 1, 0)];
        const double last = nodes[std::min<std::ptrdiff_t>(
            values.rend() - std::find_if(values.rbegin(), values.rend(), matters), intervals)];
        const bool fills_grid = last <= first || last - first >= (high - low) / 2;
        if (support.whole && (fills_grid || last - first < intervals)) {
            const double stride = std::ceil((last - first + 1) / most_counts);
            std::vector<float> counts(static_cast<std::size_t>((last - first) / stride) + 1);
            std::ranges::generate(
                counts, [stride, count = first - stride]() mutable { return static_cast<float>(count += stride); });
            grid = weigh_values(machine, counts);
            std::ranges::for_each(grid.log_weights, [&](double& log_weight) { log_weight += std::log(stride); });
            return grid;
        }
        if (fills_grid) {
            for (int node = 0; node <= intervals; ++node) {
                const double factor = node == 0 || node == intervals ? 1 : 2 + 2 * (node % 2);
                grid.log_weights[node] += std::log(factor * (high - low) / (3 * intervals));
            }
            return grid;
        }
        low = first;
        high = last;
    }
}

std::optional<WeightedStates> draw_near_chains(const Rbm& machine, const std::vector<Rows>& starts, double samples,
                                               Random& random) {
    constexpr int chain_count = 32;
    constexpr int sweeps = 3;
    const int each = starts.empty() ? 0 : std::max(1, 3 * chain_count / 4 / static_cast<int>(starts.size()));
    Batch chains = chains_from(machine, starts, each, chain_count - each * static_cast<int>(starts.size()), random);
    // The starts themselves are spread more widely than the posterior, which keeps its tails covered.
    Batch sources(machine, 2 * chain_count);
    std::vector<int> every_other(chain_count / 2);
    std::ranges::generate(every_other, [chain = -2]() mutable { return chain += 2; });
    Array<int> picks(machine.backend());
    Batch chosen(machine, chain_count / 2);
    picks.assign(every_other);
    chosen.select(chains, picks);
    sources.copy_rows(0, chosen, 0, chosen.rows());
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        machine.sweep(chains, random);
    }
    sources.copy_rows(chosen.rows(), chains, 0, chain_count);
    machine.sweep(chains, random);
    chosen.select(chains, picks);
    sources.copy_rows(chosen.rows() + chain_count, chosen, 0, chosen.rows());

    const auto draws_each = static_cast<int>(std::ceil(2.5 * samples / sources.rows()));
    WeightedStates found = draw_from_mixture(machine, sources, draws_each, random);
    if (effective_count(found.log_weights) < samples) {
        // Half of the mixture moves to where those draws have found the weight.
        Batch heavy(machine, chain_count);
        picks.assign(resample(found.log_weights, chain_count, random));
        heavy.select(found.states, picks);
        sources.copy_rows(0, heavy, 0, chain_count / 2);
        sources.copy_rows(chosen.rows() + chain_count, heavy, chain_count / 2, chain_count / 2);
        found = draw_from_mixture(machine, sources, 3 * draws_each, random);
    }
    return effective_count(found.log_weights) >= samples ? std::optional(std::move(found)) : std::nullopt;
}

std::vector<Rows> settle_starts(const Rbm& machine, const std::vector<Rows>& starts, Random& random) {
    constexpr int each = 8;
    constexpr int sweeps = 12;
    constexpr int kept = 4;
    Batch chains = chains_from(machine, starts, each, each, random);
    std::vector<Rows> clusters(starts.size() + 1, Rows(machine.visible().size()));
    for (int left = sweeps; left > 0; --left) {
        machine.sweep(chains, random);
        const std::vector<float> values = left <= kept ? chains.visible.to_host() : std::vector<float>();
        for (int set = 0; left <= kept && set < std::ssize(clusters); ++set) {
            clusters[set].append(view_of(values, chains.rows(), machine.visible().size()).row_range(set * each, each));
        }
    }
    return clusters;
}

WeightedStates anneal_briefly(const Rbm& machine, const std::vector<Rows>& clusters, const GapEffort& effort,
                              Random& random) {
    constexpr int chains_in_leg = 16;
    constexpr int growth = 4;
    const Bases bases(machine, clusters, random);
    std::vector shares(bases.count(), 1.0 / bases.count());
    double sweeps_left = effort.most_sweeps;
    const auto lack_of = [&](const Pooled& found) {
        return std::max(math::square(found.error), 1 / effective_count(found.log_weights)) /
               math::square(effort.precision);
    };
    for (int steps = 8;; steps *= growth) {
        Legs legs(machine, bases, {steps}, shares);
        const auto add = [&](const std::vector<int>& more) {
            sweeps_left -= steps * std::reduce(more.begin(), more.end(), 0.0);
            return legs.add(more, random);
        };
        Pooled found = add(legs.each(chains_in_leg));
        const double next_sweeps = static_cast<double>(legs.ends.size()) * growth * steps;
        const auto wants_longer = [&] { return found.scatters(1) && next_sweeps <= sweeps_left; };
        while (lack_of(found) > 1 && !wants_longer()) {
            const double wanted =
                static_cast<double>(legs.ends.size()) * std::clamp(1.2 * lack_of(found) - 1, 0.5, 7.0);
            const std::vector<int> more = found.share_out(std::min(wanted + bases.count(), sweeps_left / steps));
            if (std::ranges::max(more) == 0) {
                break;
            }
            found = add(more);
        }
        if (!wants_longer()) {
            return {batch_of(machine, legs.states), found.log_weights, lack_of(found) <= 1 && !found.scatters(2)};
        }
        shares = found.next_shares();
    }
}

} // namespace harmonium::detail
