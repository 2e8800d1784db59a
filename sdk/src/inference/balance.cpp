#include "tilt.hpp"

#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/balance.hpp>
#include <harmonium/inference/narrow_modes.hpp>
#include <harmonium/inference/partition.hpp>
#include <numeric>
#include <utility>

namespace harmonium {
namespace {

using detail::Numbers;
using detail::Tilt;

/// Particles with the cluster of each.
struct Sorted {
    Particles particles;
    std::vector<int> clusters{};
};

/// The clusters of the rows, and then the narrow modes to which a machine gives too much weight.
class Clusters {
  public:
    /// A mode is judged beside all that lies in none, so that the heaviest does not hide the next.
    Clusters(const Rbm& rbm, std::optional<Partition> wide, const Rows& rows, const Particles& particles)
        : wide_(std::move(wide)), untilted_(rbm.clone()), narrow_(untilted_, with_some_of(particles, rows)),
          members(rows) {
        constexpr double least_odds = 0.02;
        constexpr double excess = 3;
        const std::vector<int> modes = narrow_.assign(rows);
        const Numbers wanted = shares_of(modes, narrow_.count() + 1);
        const Numbers found = shares_of(narrow_.assign(particles.states), narrow_.count() + 1, particles.log_weights);
        for (int mode = 0; mode < narrow_.count(); ++mode) {
            if (found[mode] > (excess * wanted[mode] / wanted.back() + least_odds) * found.back()) {
                heavy_.push_back(mode);
            }
        }
        labels = assign(rows, modes);
        of_rows = shares_of(labels, count());
        for (std::size_t index = 0; index < heavy_.size(); ++index) {
            members.append_all(narrow_.members()[heavy_[index]]);
            labels.resize(members.count(), wide_count() + static_cast<int>(index));
        }
    }

    int count() const { return wide_count() + static_cast<int>(heavy_.size()); }

    Sorted sort(Particles particles) const {
        std::vector<int> clusters =
            assign(particles.states, heavy_.empty() ? std::vector<int>() : narrow_.assign(particles.states));
        return {std::move(particles), std::move(clusters)};
    }

    Numbers shares(const Sorted& sorted) const {
        return shares_of(sorted.clusters, count(), sorted.particles.log_weights);
    }

  private:
    int wide_count() const { return wide_ ? wide_->count() : 1; }

    /// `modes` may be empty where none is heavy.
    std::vector<int> assign(const Rows& states, const std::vector<int>& modes) const {
        std::vector<int> clusters = wide_ ? wide_->assign(states) : std::vector<int>(states.count());
        std::ranges::transform(clusters, modes, clusters.begin(), [&](int cluster, int mode) {
            const auto own = std::ranges::find(heavy_, mode);
            return own != heavy_.end() ? wide_count() + static_cast<int>(own - heavy_.begin()) : cluster;
        });
        return clusters;
    }

    std::optional<Partition> wide_;
    Rbm untilted_;
    NarrowModes narrow_;
    std::vector<int> heavy_;

  public:
    /// The rows and then states of the heavy modes, which may have no row; and the cluster of each.
    Rows members;
    std::vector<int> labels;
    /// The rows' shares.
    Numbers of_rows;
};

/// The largest gap between two lists of shares, and whether all lie within the errors of so many samples.
std::pair<double, bool> compare_shares(const Numbers& wanted, const Numbers& found, double samples) {
    double miss = 0;
    bool holds = true;
    for (std::size_t cluster = 0; cluster < wanted.size(); ++cluster) {
        const double gap = std::abs(found[cluster] - wanted[cluster]);
        miss = std::max(miss, gap);
        holds =
            holds && gap <= 2.5 * std::sqrt(std::max(wanted[cluster] * (1 - wanted[cluster]), 0.0) / samples) + 0.005;
    }
    return {miss, holds};
}

/// A few heavy particles tell a cluster's mass, but a fit to them would answer their quirks. So the weights within each
/// cluster are flattened until enough of them count, and keep their sum.
void flatten_within(const std::vector<int>& clusters, int count, Numbers& log_weights) {
    constexpr double enough = 20;
    for (int cluster = 0; cluster < count; ++cluster) {
        Numbers own;
        for (std::size_t index = 0; index < clusters.size(); ++index) {
            own.insert(own.end(), clusters[index] == cluster && std::isfinite(log_weights[index]) ? 1 : 0,
                       log_weights[index]);
        }
        if (own.empty()) {
            continue;
        }
        const double mass = log_sum_exp(own);
        double power = 1;
        for (; effective_count(own) < std::min(enough, static_cast<double>(own.size()) / 2); power *= 0.8) {
            std::ranges::for_each(own, [](double& log_weight) { log_weight *= 0.8; });
        }
        const double shift = mass - log_sum_exp(own);
        for (std::size_t index = 0; index < clusters.size(); ++index) {
            log_weights[index] = clusters[index] == cluster ? power * log_weights[index] + shift : log_weights[index];
        }
    }
}

/// Adds particles of the same machine. Each set counts by what it is worth, so one that a freak chain has taken over
/// does little harm.
void pool(Particles& all, double most_worth, Particles more, double worth) {
    const auto scale_to = [](Numbers& log_weights, double total) {
        const double shift = std::log(total) - log_sum_exp(log_weights);
        std::ranges::for_each(log_weights, [shift](double& log_weight) { log_weight += shift; });
    };
    if (!all.log_weights.empty()) {
        scale_to(all.log_weights, std::min(effective_count(all.log_weights), most_worth));
    }
    scale_to(more.log_weights, worth);
    std::ranges::copy(more.log_weights, std::back_inserter(all.log_weights));
    all.states.append_all(more.states);
}

/// Rounds of an inference and a step. A step may raise a mode that its particles knew nothing of, so each long one is
/// checked by the next round's log Z, and taken back if it has lost.
class Rounds {
  public:
    Rounds(Tilt& tilt, const Clusters& clusters, const Rows& rows)
        : tilt_(tilt), clusters_(clusters), rows_(rows.count()), now_{{{Rows(rows.width())}}, tilt.amounts()} {}

    /// Gives whether the shares were near enough for particles of this kind.
    bool take(Sorted sorted, bool is_rough) {
        Particles& fresh = sorted.particles;
        const double value = tilt_.mean_of_rows() - fresh.log_z.value;
        if (shows_loss(fresh, is_rough)) {
            reach_ = std::min(reach_, longest_move_) / 4;
            go_back();
        } else {
            const double worth = effective_count(fresh.log_weights);
            flatten_within(sorted.clusters, clusters_.count(), fresh.log_weights);
            std::ranges::copy(sorted.clusters, std::back_inserter(now_.sorted.clusters));
            // Short chains give a glassy mode too little weight, however many they are.
            pool(now_.sorted.particles, now_.is_rough && !is_rough ? rough_enough / 4 : HUGE_VAL, std::move(fresh),
                 worth);
            now_.is_rough = is_rough;
            now_.value = value;
            checked_ = now_;
        }
        const double effective = effective_count(now_.sorted.particles.log_weights);
        const double samples = 1 / (1 / std::max(effective, std::min(rough_enough, rows_ / 2.0)) + 1.0 / rows_);
        const auto [miss, holds] = compare_shares(clusters_.of_rows, clusters_.shares(now_.sorted), samples);
        first_miss = first_miss.value_or(miss);
        is_short_ = holds;
        // A miss that chance could explain may still be real, and fine particles mend more of it than they add.
        constexpr double slight_miss = 0.03;
        // A long step for next to nothing is not worth the round that would check it, and `finish` takes it back.
        bool is_needless = false;
        if (!holds || has_moved() || (!is_rough && miss > slight_miss)) {
            const Numbers before = tilt_.amounts();
            const Tilt::Fitted fitted = tilt_.fit(now_.sorted.particles, reach_);
            now_.rise += fitted.rise;
            now_.amounts = tilt_.amounts();
            longest_move_ = tilt_.distance_from(before);
            // By chance alone each amount gains 1 / (2 samples). Near clusters' shares may never hold.
            is_short_ = (holds || fitted.gain < 2 * clusters_.count() / samples) && longest_move_ < 0.3;
            is_needless = !is_rough && miss < 2 * slight_miss && fitted.gain < 0.1;
        }
        return (is_short_ || is_needless) && (is_rough || effective >= std::min(fine_enough, rows_ / 2.0));
    }

    /// Whether a share is off by far more than these particles' errors.
    bool is_far_off(const Sorted& fresh) const {
        constexpr double wide_miss = 0.1;
        const auto [miss, holds] = compare_shares(clusters_.of_rows, clusters_.shares(fresh),
                                                  1 / (1 / effective_count(fresh.particles.log_weights) + 1.0 / rows_));
        return miss > wide_miss && !holds;
    }

    /// Lets the last step stand unless fine particles show that it has lost.
    void confirm(const Particles& fresh) { is_short_ = !shows_loss(fresh, false); }

    Sorted sort(Particles fresh) const { return clusters_.sort(std::move(fresh)); }

    /// Gives the rise of log Z.
    double finish() {
        if (!is_short_) {
            go_back();
        }
        return now_.rise;
    }

    bool has_moved() const { return std::ranges::count(now_.amounts, 0.0) < std::ssize(now_.amounts); }

    std::optional<double> first_miss;

  private:
    /// The errors of so many particles cover a miss of 0.13, and of 0.05.
    static constexpr double rough_enough = 100;
    static constexpr double fine_enough = 600;

    struct Place {
        Sorted sorted;
        Numbers amounts;
        double rise = 0;
        /// The rows' log-likelihood.
        double value = 0;
        bool is_rough = true;
    };

    /// A rough log Z can be low by several nats, so a fine one says nothing beside it.
    bool shows_loss(const Particles& fresh, bool is_rough) const {
        constexpr double least_loss = 0.5;
        return checked_ && checked_->is_rough == is_rough &&
               tilt_.mean_of_rows() - fresh.log_z.value <
                   checked_->value - 3 * std::min(fresh.log_z.error, 1.0) - least_loss;
    }

    void go_back() {
        now_ = checked_.value_or(now_);
        tilt_.move_to(now_.amounts);
    }

    Tilt& tilt_;
    const Clusters& clusters_;
    int rows_;
    Place now_;
    std::optional<Place> checked_;
    double reach_ = 4;
    double longest_move_ = 0;
    bool is_short_ = true;
};

using Infer = std::function<Particles(bool is_rough)>;

/// Gives their number.
int take_rounds(Rounds& rounds, Sorted fresh, const Infer& infer, bool is_hasty) {
    int count = 0;
    for (const auto& [is_rough, most] : {std::pair{true, is_hasty ? 3 : 8}, {false, is_hasty ? 0 : 2}}) {
        for (int done = 0; done < most; ++done) {
            if (++count > 1) {
                fresh = rounds.sort(infer(is_rough));
            }
            // More rounds do not help where the longest chains that it can afford are too short.
            const bool is_in_vain =
                !is_rough && fresh.particles.log_z.shortfall > 1 && effective_count(fresh.particles.log_weights) < 100;
            if (rounds.take(std::exchange(fresh, {}), is_rough) || is_in_vain) {
                break;
            }
        }
    }
    return count;
}

/// Gives the number of steps.
int check_once(Rounds& rounds, Sorted fresh, const Infer& infer) {
    // Particles that all the work has not settled are too doubtful to spend as much again on.
    if (fresh.particles.log_z.shortfall > 0.5 || !rounds.is_far_off(fresh)) {
        return 0;
    }
    rounds.take(std::move(fresh), false);
    rounds.confirm(infer(false));
    return 1;
}

} // namespace

Result balance_modes(Rbm& rbm, const Rows& rows, const Rows& held_out, const Infer& infer, Balancing how) {
    std::optional<Partition> wide = modes_of(rows);
    if (!wide && how.effort != Balancing::Effort::checking && NarrowModes(rbm, rows).count() == 0) {
        return {};
    }
    Particles first = infer(how.effort != Balancing::Effort::checking);
    const Clusters clusters(rbm, std::move(wide), rows, first);
    if (clusters.count() == 1) {
        return {};
    }
    Tilt tilt(rbm, rows, clusters.members, clusters.labels, clusters.count(),
              how.holds_hidden || (rbm.wiring() != nullptr && rbm.wiring()->shared() > 1));
    const Batch judges = batch_of(rbm, held_out);
    const Numbers before = tilt.log_weights(judges);

    Rounds rounds(tilt, clusters, rows);
    const int count =
        how.effort == Balancing::Effort::checking
            ? check_once(rounds, clusters.sort(std::move(first)), infer)
            : take_rounds(rounds, clusters.sort(std::move(first)), infer, how.effort == Balancing::Effort::hasty);
    if (count == 0) {
        return {};
    }
    const double rise = rounds.finish();

    Numbers gains = tilt.log_weights(judges);
    std::ranges::transform(gains, before, gains.begin(), [rise](double now, double then) { return now - then - rise; });
    const auto judged = static_cast<double>(gains.size());
    const double gain = mean_of(gains);
    const double error = std::sqrt(
        std::max(std::inner_product(gains.begin(), gains.end(), gains.begin(), 0.0) / judged - math::square(gain),
                 0.0) /
        judged);
    const bool is_kept = rounds.has_moved() && gain + error > 0;
    if (!is_kept) {
        tilt.undo();
    }
    return {.numbers = {
                {"miss", rounds.first_miss.value_or(0)}, {"rounds", count}, {"gain", gain}, {"kept", is_kept ? 1 : 0}}};
}

} // namespace harmonium
