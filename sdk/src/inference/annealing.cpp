#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/annealing.hpp>
#include <harmonium/inference/legs.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/inference/partition.hpp>
#include <numeric>

namespace harmonium {
namespace {

std::string few_chains(double effective, std::size_t chains) {
    return text(
        "few chains carry the weight (an effective ", std::round(effective * 10) / 10, " of ", chains,
        "), so the estimate may be off by more than its standard error; use more steps, and at least 100 chains");
}

/// Legs with about so many chains in all, which are shared out as short ones have advised.
std::pair<Legs, Pooled> advised_legs(const Rbm& rbm, const Bases& bases, const Path& path, int chains, Random& random) {
    constexpr int pilot_chains = 16;
    constexpr int smallest_leg = 4;
    Path brief = path;
    brief.steps = (path.steps + 19) / 20;
    Legs pilot(rbm, bases, brief, std::vector(bases.count(), 1.0 / bases.count()));
    const std::vector<double> shares = pilot.add(pilot.each(pilot_chains), random).next_shares();
    Legs legs(rbm, bases, path, shares);
    std::vector<int> sizes = legs.each(smallest_leg);
    const int left = std::max(chains - std::reduce(sizes.begin(), sizes.end()), 0);
    double total = 0;
    std::ranges::for_each(shares, [&](double share) { total += std::sqrt(share); });
    for (int leg = 0; leg < bases.count(); ++leg) {
        sizes[leg] += static_cast<int>(std::lround(left * std::sqrt(shares[leg]) / total));
    }
    Pooled found = legs.add(sizes, random);
    return {std::move(legs), std::move(found)};
}

Bases bases_for(const Rbm& rbm, const Split& rows, int chains, Random& random) {
    const Target target{rbm, rows.rows.count() > 0 ? hints_from(rbm, rows, random) : Rows()};
    return {target, std::clamp(chains / 12, 2, Partition::most_clusters), random};
}

} // namespace

Annealing::Annealing(const Context& context, std::string task)
    : path_{context.options.integer("steps"), Path::linear}, base_(context.options.text("base")),
      uniform_{Array<float>(context.host.backend()), Array<float>(context.host.backend())} {
    if (const std::string& schedule = context.options.text("schedule"); schedule != "linear") {
        path_.schedule = schedule == "sigmoid" ? Path::sigmoid : Path::cold;
    }
    path_.progress = [&host = context.host, task = std::move(task), steps = path_.steps](int done) {
        host.progress(task, done, steps);
    };
}

void Annealing::require_room(const Rbm& rbm, int chains) {
    require_memory(3.0 * chains * (rbm.visible().size() + rbm.hidden().size()) * sizeof(float),
                   text(chains, " chains"));
}

Path Annealing::path_to(const Rbm& rbm) const {
    Path path = path_;
    if (base_ == "uniform") {
        uniform_.make_uniform(rbm.parameters);
        path.base = &uniform_;
    }
    return path;
}

Result Annealing::estimate_log_z(const Rbm& rbm, const Split& rows, int chains, Random& random) const {
    if (base_ != "clusters") {
        Batch batch(rbm, chains);
        return log_z_from_weights(anneal(rbm, path_to(rbm), batch, random));
    }
    const Bases bases = bases_for(rbm, rows, chains, random);
    const Pooled found = advised_legs(rbm, bases, path_, chains, random).second;
    const double effective = effective_count(found.log_weights);
    Result result{.numbers = {{"log_z", found.log_z}, {"stderr", found.error}, {"effective_sample_size", effective}}};
    // That one mode outweighs the others is a finding, so the weights count within each leg.
    if (chains < 20 || found.error > 0.2 || found.scatters(2)) {
        result.warnings.push_back(few_chains(effective, found.log_weights.size()));
    }
    return result;
}

std::vector<double> Annealing::reverse_log_z(const Rbm& rbm, const Split& rows, Batch& chains, Random& random) const {
    if (base_ != "clusters") {
        return anneal_back(rbm, path_to(rbm), chains, random);
    }
    const Bases bases = bases_for(rbm, rows, chains.rows(), random);
    return advised_legs(rbm, bases, path_, chains.rows(), random).first.anneal_back(chains, random);
}

Result log_z_from_weights(std::span<const double> log_weights) {
    const auto chains = static_cast<double>(log_weights.size());
    Result result = describe_weights(log_weights);
    result.numbers["log_z"] = log_sum_exp(log_weights) - std::log(chains);
    // The mean weight's relative error: the weights' variance over their squared mean is chains / ESS - 1.
    const double relative_variance = std::max(chains / result.numbers["effective_sample_size"] - 1, 0.0);
    result.numbers["stderr"] = std::sqrt(relative_variance / (chains - 1));
    return result;
}

Result describe_weights(std::span<const double> log_weights) {
    const double effective = effective_count(log_weights);
    Result result{.numbers = {{"effective_sample_size", effective}}};
    if (!(effective >= std::max(20.0, static_cast<double>(log_weights.size()) / 20))) {
        result.warnings.push_back(few_chains(effective, log_weights.size()));
    }
    return result;
}

} // namespace harmonium
