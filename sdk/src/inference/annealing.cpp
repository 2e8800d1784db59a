#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/annealing.hpp>
#include <harmonium/inference/legs.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/inference/partition.hpp>

namespace harmonium {
namespace {

constexpr int smallest_leg = 2 * Pooled::folds;

/// About that many chains, in equal legs.
std::vector<int> equal_legs(const Bases& bases, const std::vector<int>& legs, int chains) {
    const int each = chains / static_cast<int>(legs.size());
    std::vector<int> sizes(bases.count());
    for (const int leg : legs) {
        sizes[leg] = std::max(smallest_leg, (each + Pooled::folds / 2) / Pooled::folds * Pooled::folds);
    }
    return sizes;
}

std::string few_chains(double effective, std::size_t chains) {
    return text(
        "few chains carry the weight (an effective ", std::round(effective * 10) / 10, " of ", chains,
        "), so the estimate may be off by more than its standard error; use more steps, and at least 100 chains");
}

constexpr int pilot_chains = 16;

Path pilot_of(Path path) {
    path.steps = (path.steps + 19) / 20;
    return path;
}

/// The annealed distribution is a mixture of the legs', by the shares of the weight that they bring on the way to the
/// model. A state goes back along each leg that came to its mode; to leave out the others errs on the safe side.
std::vector<double> back_along_legs(Legs forward, const Batch& starts, Random& random) {
    const Rbm& rbm = forward.rbm;
    const Bases& bases = forward.bases;
    const Pooled found = forward.add(equal_legs(bases, evenly_spaced(0, bases.count()), starts.rows()), random);
    Path path = forward.path;
    const std::vector<int> regions = bases.regions_of(starts);
    std::vector<std::vector<double>> terms(starts.rows());
    for (int leg = 0; leg < bases.count(); ++leg) {
        std::vector<int> rows;
        for (int row = 0; row < starts.rows(); ++row) {
            const std::vector<double>& shares = found.regions[forward.joined[regions[row]]].shares;
            rows.insert(rows.end(), shares[leg] > 0 || std::ranges::max(shares) == 0 ? 1 : 0, row);
        }
        if (rows.empty()) {
            continue;
        }
        Batch chains(rbm, static_cast<int>(rows.size()));
        Array<int> picks(rbm.backend());
        picks.assign(rows);
        chains.select(starts, picks);
        path.base = &bases[leg];
        auto row = rows.begin();
        for (const double estimate : anneal_back(rbm, path, chains, random)) {
            terms[*row++].push_back(std::log(found.leg_shares[leg] + 1e-300) - estimate);
        }
    }
    std::vector<double> estimates(terms.size());
    std::ranges::transform(terms, estimates.begin(), [](const auto& own) { return -log_sum_exp(own); });
    return estimates;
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
    if (base_ == "clusters") {
        return from_clusters({rbm, rows.rows.count() > 0 ? hints_from(rbm, rows, random) : Rows()}, chains, random);
    }
    Batch batch(rbm, chains);
    return log_z_from_weights(anneal(rbm, path_to(rbm), batch, random));
}

Result Annealing::from_clusters(const Target& target, int chains, Random& random) const {
    const Bases bases(target, std::clamp(chains / 12, 2, Partition::most_clusters), random);
    Legs pilot{target.rbm, bases, pilot_of(path_)};
    const std::vector<int> useful = pilot.survey(pilot_chains, random).useful_legs();
    Legs legs{target.rbm, bases, path_, pilot.joined};
    const Pooled found = legs.add(equal_legs(bases, useful, chains), random);
    const double effective = effective_count(found.log_weights);
    Result result{.numbers = {{"log_z", found.log_z}, {"stderr", found.error}, {"effective_sample_size", effective}}};
    // That one mode outweighs the others is a finding, so the weights count within each region.
    bool scatters = chains < 20 || found.error > 0.2;
    for (int region = 0; region < bases.count(); ++region) {
        scatters = scatters || found.scatters(region, found.log_promise(region), 2);
    }
    if (scatters) {
        result.warnings.push_back(few_chains(effective, legs.ends.size()));
    }
    return result;
}

// Every leg that mixes with another costs each row a further way back, so only clusters that are modes get one.
std::vector<double> Annealing::reverse_log_z(const Rbm& rbm, const Split& rows, Batch& chains, Random& random) const {
    if (base_ == "clusters") {
        constexpr int quenched = 200;
        Rows seeds = hints_from(rbm, rows, random);
        quenched_states(rbm, quenched, random).for_each_block([&](int /*first*/, ConstMatrix block) {
            seeds.append(block);
        });
        if (const std::optional<Partition> modes = modes_of(seeds)) {
            const Bases bases(rbm, modes->cut(seeds), random);
            Legs pilot{rbm, bases, pilot_of(path_)};
            pilot.survey(pilot_chains, random);
            if (std::ranges::count(pilot.joined, pilot.joined.front()) < bases.count()) {
                return back_along_legs({rbm, bases, path_, pilot.joined}, chains, random);
            }
        }
    }
    return anneal_back(rbm, path_to(rbm), chains, random);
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
