#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/legs.hpp>
#include <harmonium/inference/particles.hpp>
#include <numeric>

namespace harmonium {
namespace {

using Numbers = std::vector<double>;

/// So much keeps a light mode's chains under their own base.
constexpr double least_share = 1e-3;

/// Chains of unbounded units can run away, and then count for nothing.
double or_nothing(double log_weight) { return std::isfinite(log_weight) ? log_weight : -HUGE_VAL; }

int draw_one(const Numbers& log_weights, Random& random) {
    return std::isfinite(std::ranges::max(log_weights)) ? resample(log_weights, 1, random).front() : 0;
}

} // namespace

/// Chains on their way through the mixtures.
struct Legs::Flock {
    Batch chains;
    /// The part that each has come from.
    std::vector<int> origins{};
    Numbers log_weights{};
    /// From the last `weigh`.
    Table table{};

    /// Calls `act` with a batch of the chains that have each label, and takes their new states back.
    template <class Act> void by_label(const Rbm& rbm, const std::vector<int>& labels, int count, const Act& act) {
        Batch sorted(rbm, chains.rows());
        Batch own(rbm, chains.rows());
        Array<int> picks(rbm.backend());
        std::vector<int> places(labels.size());
        for (int label = 0, done = 0; label < count; ++label) {
            std::vector<int> members;
            for (int chain = 0; chain < chains.rows(); ++chain) {
                if (labels[chain] == label) {
                    places[chain] = done + static_cast<int>(members.size());
                    members.push_back(chain);
                }
            }
            if (!members.empty()) {
                picks.assign(members);
                own.resize(static_cast<int>(members.size()));
                own.select(chains, picks);
                act(label, own, members);
                sorted.copy_rows(done, own, 0, own.rows());
                done += own.rows();
            }
        }
        picks.assign(places);
        chains.select(sorted, picks);
    }
};

Legs::Legs(const Rbm& rbm, const Bases& bases, Path path, const Numbers& shares)
    : states(rbm.visible().size()), rbm_(rbm), bases_(bases), path_(std::move(path)) {
    for (int base = 0; base < bases.count(); ++base) {
        if (shares[base] > 0) {
            used_.push_back(base);
            log_shares_.push_back(std::log(std::max(shares[base], least_share)));
        }
    }
    constexpr float joining_beta = 0.8F;
    int apart = 1;
    while (apart < path_.steps && (parts() == 1 || path_.beta_after(apart + 1) <= joining_beta)) {
        ++apart;
    }
    // A stage costs about a sweep for each part.
    const int rest = path_.steps - apart;
    const int count = std::min(rest, std::max(static_cast<int>(std::sqrt(rest)), rest / parts()));
    stages_ = {apart};
    for (int stage = 1; stage <= count; ++stage) {
        stages_.push_back(apart + static_cast<int>(std::int64_t{rest} * stage / count));
    }
}

std::vector<int> Legs::each(int chains) const {
    std::vector<int> sizes(bases_.count());
    std::ranges::for_each(used_, [&](int base) { sizes[base] = chains; });
    return sizes;
}

double Legs::cost_of_chain() const {
    const double weighing = 2 * sweep_cost(rbm_.visible().size() + rbm_.hidden().size(), 0);
    return path_.steps * sweep_cost(rbm_) + static_cast<double>(stages_.size()) * parts() * weighing;
}

Path Legs::way_of(int part) const {
    return {.steps = path_.steps, .schedule = path_.schedule, .base = &bases_[used_[part]], .stop = stages_.front()};
}

InverseTemperature Legs::beta_at(int stage, int part) const {
    InverseTemperature beta = path_.beta_after(stages_[stage]);
    beta.base = &bases_[used_[part]];
    return beta;
}

/// -F under each part.
Download<double> Legs::queue_table(int stage, const Batch& chains) const {
    Array<double> sums(rbm_.backend(), parts(), chains.rows());
    for (int part = 0; part < parts(); ++part) {
        rbm_.free_energy(chains, {.out = sums.view().row(part), .scale = -1}, beta_at(stage, part));
    }
    return sums.queue_to_host();
}

Legs::Table Legs::table_of(const Download<double>& sums) const {
    Numbers values = sums.get();
    const auto chains = std::ssize(values) / parts();
    std::ranges::transform(values, values.begin(), or_nothing);
    Table table;
    for (auto first = values.begin(); first != values.end(); first += chains) {
        table.emplace_back(first, first + chains);
    }
    return table;
}

/// Their exponentials sum to the mixture's density at a chain.
Numbers Legs::terms_of(const Table& table, int stage, int chain) const {
    Numbers terms = log_factors_[stage];
    for (int part = 0; part < parts(); ++part) {
        terms[part] += table[part][chain];
    }
    return terms;
}

/// The logarithms of the shares in which the legs answer for a state as they join.
Numbers Legs::claims_on(const Table& table, int chain) const {
    Numbers claims = terms_of(table, 0, chain);
    const double total = log_sum_exp(claims);
    std::ranges::for_each(claims, [total](double& claim) { claim = or_nothing(claim - total); });
    return claims;
}

// Every leg gives an estimate of every part's Z. They err on the low side, so the highest is taken.
void Legs::fit_start(const Flock& flock) {
    constexpr int most_cuts = 8;
    Numbers& factors = log_factors_.emplace_back();
    Numbers own_log_z;
    for (int part = 0; part < parts(); ++part) {
        Table estimates(parts());
        for (int chain = 0; chain < flock.chains.rows(); ++chain) {
            const int leg = flock.origins[chain];
            estimates[leg].push_back(
                or_nothing(flock.log_weights[chain] + flock.table[part][chain] - flock.table[leg][chain]));
        }
        Numbers log_z(parts());
        std::ranges::transform(estimates, log_z.begin(), [](const Numbers& own) {
            return or_nothing(log_sum_exp(own) - std::log(static_cast<double>(own.size())));
        });
        factors.push_back(or_nothing(log_shares_[part] - std::ranges::max(log_z)));
        own_log_z.push_back(log_z[part]);
    }
    for (int cuts = 0; cuts < most_cuts && cut_unvisited_claims(flock, own_log_z); ++cuts) {
    }
}

// A part can have mass in a mode to which its own leg never comes, and the estimate would lack what it claims there.
// That shows as a claim on most of another leg's chains which its own chains do not return.
bool Legs::cut_unvisited_claims(const Flock& flock, const Numbers& own_log_z) {
    constexpr double least_claim = 0.002;
    constexpr double imbalance = 4;
    std::vector claims(parts(), Table(parts()));
    for (int chain = 0; chain < flock.chains.rows(); ++chain) {
        const int leg = flock.origins[chain];
        const Numbers on_chain = claims_on(flock.table, chain);
        for (int part = 0; part < parts(); ++part) {
            claims[leg][part].push_back(std::exp(on_chain[part] + log_factors_.front()[leg] + own_log_z[leg]));
        }
    }
    bool has_cut = false;
    for (int part = 0; part < parts(); ++part) {
        double unreturned = 0;
        for (int leg = 0; leg < parts(); ++leg) {
            Numbers& on_leg = claims[leg][part];
            const auto median = on_leg.begin() + (std::ssize(on_leg) - 1) / 2;
            std::ranges::nth_element(on_leg, median);
            unreturned += std::max(*median - imbalance * mean_of(claims[part][leg]), 0.0);
        }
        if (unreturned > least_claim) {
            log_factors_.front()[part] -= 1;
            has_cut = true;
        }
    }
    return has_cut;
}

// Each part's factor follows the ratio of its Z to that of the stage before, on the same chains. Were it fitted anew
// to these at each stage, their chance would add up to a bias. The flock's weights lack the density of a mixture.
void Legs::fit_stage(const Flock& flock, const Table& table) {
    Numbers log_sizes(parts());
    std::ranges::for_each(flock.origins, [&](int leg) { ++log_sizes[leg]; });
    std::ranges::for_each(log_sizes, [](double& size) { size = std::log(size); });
    const auto log_z_of = [&](Numbers estimates) {
        for (int chain = 0; chain < flock.chains.rows(); ++chain) {
            estimates[chain] += flock.log_weights[chain] - log_sizes[flock.origins[chain]];
        }
        return log_sum_exp(estimates);
    };
    Numbers factors = log_factors_.back();
    for (int part = 0; part < parts(); ++part) {
        factors[part] = or_nothing(factors[part] + log_z_of(flock.table[part]) - log_z_of(table[part]));
    }
    log_factors_.push_back(std::move(factors));
}

/// Adds the logarithm of a stage's mixture, times `sign`.
void Legs::weigh(Flock& flock, int stage, const Download<double>& sums, double sign) {
    Table table = table_of(sums);
    if (stage == std::ssize(log_factors_)) {
        fit_stage(flock, table);
    }
    flock.table = std::move(table);
    for (int chain = 0; chain < flock.chains.rows(); ++chain) {
        double& own = flock.log_weights[chain];
        own = or_nothing(own + sign * log_sum_exp(terms_of(flock.table, stage, chain)));
    }
}

/// It leaves a stage's mixture as it is, forward and back.
void Legs::move(Flock& flock, int stage, Random& random) const {
    std::vector<int> labels(flock.chains.rows());
    for (int chain = 0; chain < flock.chains.rows(); ++chain) {
        labels[chain] = draw_one(terms_of(flock.table, stage, chain), random);
    }
    flock.by_label(rbm_, labels, parts(), [&](int part, Batch& own, const std::vector<int>& /*members*/) {
        in_pass(rbm_.backend(), {.deferred = rbm_.takes_passes()}, [&] {
            for (int step = stages_[stage - 1]; step < stages_[stage]; ++step) {
                rbm_.sweep(own, random, beta_at(stage, part));
            }
        });
    });
}

// The stages may have rounded weights. The densities before the first and after the last are the true ones.
void Legs::pass_stages(Flock& flock, bool to_model, Random& random) {
    const int count = static_cast<int>(stages_.size()) - 1;
    if (count == 0) {
        return;
    }
    in_pass(rbm_.backend(), rounded_pass(rbm_), [&] {
        rbm_.update_inputs(flock.chains);
        const int direction = to_model ? 1 : -1;
        int stage = to_model ? 1 : count;
        Download<double> before = queue_table(stage, flock.chains);
        for (int left = count; left > 0; --left, stage += direction) {
            weigh(flock, stage, before, direction);
            move(flock, stage, random);
            // The next stage begins with the same states, so one wait brings both tables.
            const Download<double> after = queue_table(stage, flock.chains);
            if (left > 1) {
                before = queue_table(stage + direction, flock.chains);
            }
            weigh(flock, stage, after, -direction);
            show(to_model ? stages_[stage] : path_.steps - stages_[stage - 1]);
        }
    });
    rbm_.update_inputs(flock.chains);
}

void Legs::show(double done) const {
    if (path_.progress) {
        path_.progress(static_cast<int>((1.0 * turn_ * path_.steps + done) / turns_));
    }
}

void Legs::anneal_together(const std::vector<int>& sizes, Random& random) {
    const int count = std::reduce(sizes.begin(), sizes.end());
    Flock flock{Batch(rbm_, count)};
    std::vector<std::function<Numbers()>> annealed;
    for (int part = 0; part < parts(); ++part) {
        if (sizes[part] > 0) {
            const int first = static_cast<int>(flock.origins.size());
            Batch own(rbm_, sizes[part]);
            Path way = way_of(part);
            way.progress = [&](int done) { show((1.0 * first * way.stop + 1.0 * done * own.rows()) / count); };
            annealed.push_back(queue_annealing(rbm_, way, own, random));
            flock.chains.copy_rows(first, own, 0, own.rows());
            flock.origins.resize(first + own.rows(), part);
        }
    }
    flock.table = table_at(0, flock.chains);
    for (const auto& log_weights : annealed) {
        std::ranges::copy(log_weights(), std::back_inserter(flock.log_weights));
    }
    if (log_factors_.empty()) {
        fit_start(flock);
    }
    for (int chain = 0; chain < count; ++chain) {
        const int leg = flock.origins[chain];
        flock.log_weights[chain] =
            or_nothing(flock.log_weights[chain] + claims_on(flock.table, chain)[leg] - flock.table[leg][chain]);
    }
    pass_stages(flock, true, random);
    const Download<float> values = flock.chains.visible.queue_to_host();
    const Numbers last = table_at(static_cast<int>(stages_.size()) - 1, flock.chains).front();
    for (int chain = 0; chain < count; ++chain) {
        ends.push_back({used_[flock.origins[chain]], flock.log_weights[chain] + last[chain]});
    }
    states.append(view_of(values.get(), count, states.width()));
}

Pooled Legs::add(const std::vector<int>& sizes, Random& random) {
    const int most_rows = std::max(16 * parts(), 2'000'000 / (rbm_.visible().size() + rbm_.hidden().size()));
    turns_ = (std::reduce(sizes.begin(), sizes.end()) + most_rows - 1) / most_rows;
    for (turn_ = 0; turn_ < turns_; ++turn_) {
        std::vector<int> own(parts());
        std::ranges::transform(used_, own.begin(),
                               [&](int base) { return (sizes[base] + turns_ - 1 - turn_) / turns_; });
        anneal_together(own, random);
    }
    Pooled found(ends, bases_.count());
    if (!std::isfinite(found.log_z)) {
        throw RunError(
            "the chains ran off to infinity, so this model is no distribution; use bounded units on one side");
    }
    return found;
}

// Each estimate is the weight that its way would have had forward, with the legs taken by their shares of Z.
Numbers Legs::anneal_back(const Batch& starts, Random& random) {
    const int count = starts.rows();
    turn_ = 0;
    turns_ = 1;
    Flock flock{Batch(rbm_, count)};
    flock.chains.copy_rows(0, starts, 0, count);
    flock.log_weights = table_at(static_cast<int>(stages_.size()) - 1, starts).front();
    pass_stages(flock, false, random);
    const Table table = table_at(0, flock.chains);
    const Pooled found(ends, bases_.count());
    Numbers log_chances(parts());
    std::ranges::transform(used_, log_chances.begin(), [&](int base) {
        return std::max(found.legs[base].log_share, std::log(least_share * least_share));
    });
    for (int chain = 0; chain < count; ++chain) {
        const Numbers claims = claims_on(table, chain);
        const int leg = flock.origins.emplace_back(draw_one(claims, random));
        flock.log_weights[chain] += claims[leg] - table[leg][chain] - log_chances[leg] + log_sum_exp(log_chances);
    }
    double before = 0;
    flock.by_label(rbm_, flock.origins, parts(), [&](int part, Batch& own, const std::vector<int>& members) {
        Path way = way_of(part);
        way.progress = [&](int done) { show(path_.steps - way.stop + (before + 1.0 * done * own.rows()) / count); };
        auto chain = members.begin();
        for (const double estimate : harmonium::anneal_back(rbm_, way, own, random)) {
            flock.log_weights[*chain++] += estimate;
        }
        before += 1.0 * way.stop * own.rows();
    });
    return flock.log_weights;
}

} // namespace harmonium
