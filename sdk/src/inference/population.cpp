#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/anchors.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/inference/path.hpp>
#include <harmonium/inference/population.hpp>
#include <harmonium/machine/enumeration.hpp>
#include <numeric>

namespace harmonium {
namespace {

constexpr int flips_in_a_step = 2;

/// Copies the states, with one unit of each chain at its other value.
struct FlipOneUnit {
    Matrix out;
    ConstMatrix states;
    View<const int> units;
    float sum_of_values;
    HM_FN void operator()(int row, int col) const {
        out(row, col) = math::select(col == units[row], sum_of_values - states(row, col), states(row, col));
    }
};

/// 1 / Σ w², for weights that sum to 1.
double effective_size(std::span<const double> weights) {
    return 1 / std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
}

/// Each anchor's chains count among themselves. That one anchor outweighs the others is a finding, and no failure.
double effective_within(std::span<const double> log_weights, int anchors) {
    const auto count = static_cast<int>(log_weights.size());
    double sum = 0;
    for (int anchor = 0; anchor < anchors; ++anchor) {
        const int first = anchor_begin(anchor, anchors, count);
        const auto own = log_weights.subspan(first, anchor_begin(anchor + 1, anchors, count) - first);
        sum += effective_count(own);
    }
    return sum;
}

std::vector<int> systematic_picks(std::span<const double> weights, int count, Random& random) {
    std::vector<double> log_weights(weights.size());
    std::ranges::transform(weights, log_weights.begin(), [](double weight) { return std::log(weight + 1e-300); });
    return resample(log_weights, count, random);
}

double weighted_mean(EnergyGaps samples) {
    return std::inner_product(samples.gaps.begin(), samples.gaps.end(), samples.weights.begin(), 0.0);
}

double standard_deviation(EnergyGaps samples) {
    const double mean = weighted_mean(samples);
    double sum = 0;
    for (std::size_t index = 0; index < samples.gaps.size(); ++index) {
        sum += samples.weights[index] * math::square(samples.gaps[index] - mean);
    }
    return std::sqrt(sum);
}

std::vector<double> difference(std::vector<double> first, const std::vector<double>& second) {
    std::ranges::transform(first, second, first.begin(), std::minus());
    return first;
}

/// With the weight shares m of the families that descend from `count` chains, (1 - Σ m²) count / (count - 1) estimates
/// Z² over the square of its estimate (Lee, Whiteley 2018). One family alone says nothing, so there is a limit.
double variance_from(double families, double count) {
    return std::max(0.0, -std::log(std::max(1 - 1 / families, 1 / count) * count / (count - 1)));
}

} // namespace

Population::Population(const Rbm& rbm, int count, Ratio ratio)
    : ratio_(ratio), reached_(rbm.clone()), transposed_(rbm.hidden().size() < rbm.visible().size()),
      model_(transposed_ ? rbm.transposed() : rbm.clone()), next_(model_.clone()),
      two_valued_(two_valued(rbm.backend(), model_.visible())), origin_(model_), goal_(model_), states_(model_, count),
      spare_(model_, count), sums_(rbm.backend(), count), picks_(rbm.backend(), count), energies_(count),
      weights_(count), families_(count) {
    fill(rbm.backend(), states_.visible, 0);
}

void Population::require_room(const Rbm& rbm, double count) {
    require_memory(8 * count * (rbm.visible().size() + rbm.hidden().size() + 2) * sizeof(float),
                   text(count, " chains"));
}

void Population::aim_at(const Parameters& parameters) {
    reached_.parameters.assign(parameters);
    if (transposed_) {
        goal_ = reached_.transposed().parameters;
    } else {
        goal_.assign(parameters);
    }
}

void Population::begin(const Parameters& independent, Random& random) {
    aim_at(independent);
    model_.parameters.assign(goal_);
    copy(model_.backend(), model_.base.visible, goal_.visible);
    copy(model_.backend(), model_.base.hidden, goal_.hidden);
    model_.draw_base(states_, random);
    energies_ = energies_of(states_, model_);
    std::ranges::fill(weights_, 1.0 / count());
    std::iota(families_.begin(), families_.end(), 0);
    log_z_ = model_.base_log_z();
    strata_ = 1;
    earlier_variance_ = 0;
    fewest_families_ = count();
}

void Population::climb(SavedRungs& ladder, int steps, Random& random, const std::function<void(int)>& progress) {
    begin(ladder.rungs.front().parameters, random);
    const double total = ladder.length();
    double covered = 0;
    int done = 0;
    const auto count_step = [&] {
        ++done;
        if (progress) {
            progress(std::min(done, steps));
        }
    };
    for (SavedRungs::Rung& rung : std::span(ladder.rungs).subspan(1)) {
        covered += rung.length;
        const int due = covered < total ? static_cast<int>(std::lround(steps * covered / total)) : steps;
        rung.length = static_cast<float>(walk(rung.parameters, std::max(due - done, 1), random, count_step));
    }
}

bool Population::start_at_anchors(const Rbm& rbm, const SavedRungs& ladder, int steps, Random& random,
                                  const std::function<void(int)>& progress) {
    if (ladder.anchors.empty() || std::ssize(ladder.anchors) > count()) {
        return false;
    }
    Batch chains(rbm, count());
    std::vector<double> weights = anneal_from_anchors(rbm, ladder.anchors, chains, steps, random, progress);
    if (!(effective_within(weights, static_cast<int>(ladder.anchors.size())) >= count() / 50.0)) {
        return false;
    }
    const double log_z = log_sum_exp(weights);
    std::ranges::transform(weights, weights.begin(), [log_z](double weight) { return std::exp(weight - log_z); });

    aim_at(rbm.parameters);
    model_.parameters.assign(goal_);
    rbm.draw_hidden(chains, random);
    copy(rbm.backend(), states_.visible, transposed_ ? chains.hidden : chains.visible);
    energies_ = energies_of(states_, model_);
    weights_ = std::move(weights);
    std::iota(families_.begin(), families_.end(), 0);
    log_z_ = log_z;
    strata_ = static_cast<int>(ladder.anchors.size());
    earlier_variance_ = 0;
    fewest_families_ = count();
    return true;
}

double Population::walk(const Parameters& to, int steps, Random& random, const std::function<void()>& after_step) {
    origin_.assign(model_.parameters);
    aim_at(to);
    double length = 0;
    Path{steps, Path::linear}.follow([&](float /*from*/, float share) {
        next_.parameters.combine(1 - share, origin_, share, goal_);
        length += step(random);
        if (after_step) {
            after_step();
        }
    });
    return length;
}

double Population::step(Random& random) {
    const std::vector<double> gaps = difference(energies_of(states_, next_), energies_);
    const std::vector<double> weights = weights_;
    std::ranges::transform(weights, gaps, weights_.begin(),
                           [](double weight, double gap) { return std::log(weight) - gap; });
    const double forward = log_sum_exp(weights_);
    for (double& weight : weights_) {
        weight = std::exp(weight - forward);
    }
    if (is_uneven()) {
        resample(random);
    }
    next_.sweep(states_, random);
    next_.free_energy(states_, {sums_});
    energies_ = sums_.to_host();
    for (int flip = 0; two_valued_ && states_.visible.cols() > 0 && flip < flips_in_a_step; ++flip) {
        try_flip(*two_valued_, random);
    }
    if (ratio_ == Ratio::bennett) {
        log_z_ += bennett({gaps, weights}, {difference(energies_, energies_of(states_, model_)), weights_});
    } else {
        log_z_ += forward;
    }
    std::swap(model_.parameters, next_.parameters);
    return standard_deviation({gaps, weights});
}

// Metropolis' rule. It leaves the states' inputs stale.
void Population::try_flip(TwoValued unit, Random& random) {
    std::vector<int> units = random.integers(count(), states_.visible.cols());
    const auto flip_into = [&](Matrix out) {
        picks_.assign(units);
        for_each(next_.backend(), extent_of(out), FlipOneUnit{out, states_.visible, picks_, 2 * unit.low + unit.span});
    };
    flip_into(spare_.visible);
    const std::vector<double> proposed = energies_of(spare_, next_);
    std::vector<float> uniforms(count());
    random.fill_uniform(view_of(uniforms));
    for (int chain = 0; chain < count(); ++chain) {
        if (uniforms[chain] < std::exp(energies_[chain] - proposed[chain])) {
            energies_[chain] = proposed[chain];
        } else {
            units[chain] = -1;
        }
    }
    flip_into(states_.visible);
}

std::vector<double> Population::energies_of(Batch& batch, const Rbm& rbm) {
    rbm.update_inputs(batch);
    rbm.free_energy(batch, {sums_});
    return sums_.to_host();
}

std::span<const double> Population::stratum(int index) const {
    const int first = anchor_begin(index, strata_, count());
    return std::span(weights_).subspan(first, anchor_begin(index + 1, strata_, count()) - first);
}

std::vector<double> Population::shares() const {
    std::vector<double> totals(strata_);
    for (int index = 0; index < strata_; ++index) {
        totals[index] = std::reduce(stratum(index).begin(), stratum(index).end());
    }
    return totals;
}

bool Population::is_uneven() const {
    const std::vector<double> totals = shares();
    for (int index = 0; index < strata_; ++index) {
        if (math::square(totals[index]) * effective_size(stratum(index)) <
            static_cast<double>(stratum(index).size()) / 2) {
            return true;
        }
    }
    return false;
}

void Population::resample(Random& random) {
    found_families();
    const std::vector<double> totals = shares();
    std::vector<int> parents;
    std::vector<double> weights;
    for (int index = 0; index < strata_; ++index) {
        const auto first = static_cast<int>(parents.size());
        const auto size = static_cast<int>(stratum(index).size());
        for (const int parent : systematic_picks(stratum(index), size, random)) {
            parents.push_back(first + parent);
        }
        weights.insert(weights.end(), size, totals[index] / size);
    }
    picks_.assign(parents);
    spare_.select(states_, picks_);
    std::swap(states_, spare_);
    std::ranges::transform(parents, parents.begin(), [this](int parent) { return families_[parent]; });
    families_ = std::move(parents);
    weights_ = std::move(weights);
}

void Population::draw(Batch& out, Random& random) {
    model_.update_inputs(states_);
    Batch chosen(model_, out.rows());
    picks_.assign(systematic_picks(weights_, out.rows(), random));
    chosen.select(states_, picks_);
    if (transposed_) {
        model_.draw_hidden(chosen, random);
    }
    copy(model_.backend(), out.visible, transposed_ ? chosen.hidden : chosen.visible);
    reached_.update_inputs(out);
}

double Population::effective_families() const {
    std::vector<double> shares(count());
    for (int chain = 0; chain < count(); ++chain) {
        shares[families_[chain]] += weights_[chain];
    }
    return effective_size(shares);
}

// A variance from very few families would be as uncertain as log Z, so it is banked before that, and each chain founds
// a family of its own.
void Population::found_families() {
    constexpr double few = 12;
    const double families = effective_families();
    fewest_families_ = std::min(fewest_families_, families);
    if (families < few) {
        earlier_variance_ += variance_from(families, count());
        std::iota(families_.begin(), families_.end(), 0);
    }
}

double Population::fewest_families() const { return std::min(fewest_families_, effective_families()); }

double Population::variance() const { return earlier_variance_ + variance_from(effective_families(), count()); }

void Population::state(State& state) {
    state.field("model", reached_.parameters);
    if (state.is_restoring()) {
        aim_at(reached_.parameters);
        model_.parameters.assign(goal_);
    }
    state.field("states", states_.visible);
    state.field("energies", energies_);
    state.field("weights", weights_);
    state.field("families", families_);
    state.field("strata", strata_);
    state.field("log_z", log_z_);
    state.field("variance", earlier_variance_);
    state.field("fewest_families", fewest_families_);
    if (strata_ < 1 || strata_ > count() || std::ssize(energies_) != count() || std::ssize(weights_) != count() ||
        std::ssize(families_) != count() ||
        std::ranges::any_of(families_, [this](int family) { return family < 0 || family >= count(); })) {
        throw InputError("the saved population does not fit its ", count(), " chains, so the file is damaged");
    }
}

// With d = F_1 - F_0, the ratio r is the root of E_1 sigmoid(d + r) - E_0 sigmoid(-(d + r)), which rises with r.
double bennett(EnergyGaps of_first, EnergyGaps of_second) {
    const auto mean_sigmoid = [](EnergyGaps samples, double sign, double ratio) {
        double sum = 0;
        for (std::size_t index = 0; index < samples.gaps.size(); ++index) {
            sum += samples.weights[index] / (1 + std::exp(-sign * (samples.gaps[index] + ratio)));
        }
        return sum;
    };
    double low = -std::max(std::ranges::max(of_first.gaps), std::ranges::max(of_second.gaps));
    double high = -std::min(std::ranges::min(of_first.gaps), std::ranges::min(of_second.gaps));
    for (int halving = 0; halving < 100 && high - low > 1e-7; ++halving) {
        const double middle = std::midpoint(low, high);
        (mean_sigmoid(of_second, 1, middle) < mean_sigmoid(of_first, -1, middle) ? low : high) = middle;
    }
    return std::midpoint(low, high);
}

} // namespace harmonium
