#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/balance.hpp>
#include <harmonium/inference/partition.hpp>
#include <numeric>

namespace harmonium {
namespace {

using Numbers = std::vector<double>;

double dot(const Numbers& one, const Numbers& other) {
    return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
}

/// Solves a positive definite system by elimination.
Numbers solve(std::vector<Numbers> matrix, Numbers right) {
    for (std::size_t pivot = 0; pivot < right.size(); ++pivot) {
        for (std::size_t row = 0; row < right.size(); ++row) {
            const double factor = row == pivot ? 0 : matrix[row][pivot] / matrix[pivot][pivot];
            std::ranges::transform(matrix[row], matrix[pivot], matrix[row].begin(),
                                   [factor](double own, double other) { return own - factor * other; });
            right[row] -= factor * right[pivot];
        }
    }
    for (std::size_t row = 0; row < right.size(); ++row) {
        right[row] /= matrix[row][row];
    }
    return right;
}

/// The mean and the covariance of weighted points.
struct Spread {
    Numbers mean;
    std::vector<Numbers> covariance;

    Spread(ConstMatrix points, const Numbers& log_weights) : mean(points.cols), covariance(points.cols, mean) {
        const double log_total = log_sum_exp(log_weights);
        for (const bool has_mean : {false, true}) {
            for (int row = 0; row < points.rows; ++row) {
                const double weight = std::exp(log_weights[row] - log_total);
                for (int i = 0; i < points.cols; ++i) {
                    mean[i] += has_mean ? 0 : weight * points(row, i);
                    for (int j = 0; has_mean && j < points.cols; ++j) {
                        covariance[i][j] += weight * (points(row, i) - mean[i]) * (points(row, j) - mean[j]);
                    }
                }
            }
        }
    }
};

/// Moves a machine's biases along the directions from the rows' mean statistics to those of each cluster: first the
/// visible layer's directions, and then the hidden layer's.
class Tilt {
  public:
    Tilt(Rbm& rbm, const Rows& rows, const std::vector<int>& clusters, int count, bool holds_hidden)
        : rbm_(rbm), origin_(rbm), rows_(batch_of(rbm, rows)), count_(count), visible_(rbm.backend()),
          hidden_(rbm.backend()), amounts_(2 * static_cast<std::size_t>(count)) {
        origin_.assign(rbm.parameters);
        rbm.update_means(rows_);
        find_directions(visible_, rbm.visible(), rbm.parameters.visible, rows_.coupled(), clusters);
        find_directions(hidden_, rbm.hidden(), rbm.parameters.hidden, rows_.means, clusters);
        if (holds_hidden) {
            fill(rbm.backend(), hidden_, 0);
        }
    }

    struct Fitted {
        /// Of log Z.
        double rise;
        /// Of the rows' log-likelihood.
        double gain;
    };

    /// Raises the rows' likelihood as far as particles of the present machine can tell, and reweighs them for the new
    /// one. No bias moves by more than `reach` times its unit's scale.
    Fitted fit(Particles& particles, double reach) {
        constexpr int most_steps = 30;
        Batch states = batch_of(rbm_, particles.states);
        const Numbers start = amounts_;
        Numbers base = particles.log_weights;
        std::ranges::transform(base, log_weights(states), base.begin(), std::minus());
        const auto reweighted = [&] {
            Numbers now = log_weights(states);
            std::ranges::transform(now, base, now.begin(), std::plus());
            return now;
        };
        const double least_effective = std::min(30.0, effective_count(particles.log_weights) / 2);
        const auto likelihood = [&] {
            const Numbers now = reweighted();
            const bool is_trusted = effective_count(now) >= least_effective && distance_from(start) <= reach;
            return is_trusted ? mean_of(log_weights(rows_)) - log_sum_exp(now) : -HUGE_VAL;
        };
        const double at_first = likelihood();
        for (int step = 0; step < most_steps; ++step) {
            if (!improve(spread_of(rows_, Numbers(rows_.rows())), spread_of(states, reweighted()), likelihood)) {
                break;
            }
        }
        const Fitted fitted{log_sum_exp(reweighted()) - log_sum_exp(particles.log_weights), likelihood() - at_first};
        particles.log_weights = reweighted();
        return fitted;
    }

    void undo() { rbm_.parameters.assign(origin_); }
    const Numbers& amounts() const { return amounts_; }
    double mean_of_rows() const { return mean_of(log_weights(rows_)); }

    void move_to(const Numbers& amounts) {
        Parameters& parameters = rbm_.parameters;
        amounts_ = amounts;
        copy(rbm_.backend(), parameters.visible, origin_.visible);
        copy(rbm_.backend(), parameters.hidden, origin_.hidden);
        add_shifts(amounts, parameters.visible.view().row(0), parameters.hidden.view().row(0));
    }

    /// The largest move of a bias since then, in its unit's scale.
    double distance_from(Numbers start) const {
        std::ranges::transform(amounts_, start, start.begin(), std::minus());
        Array<float> shifts(rbm_.backend(), visible_.cols() + hidden_.cols());
        fill(rbm_.backend(), shifts, 0);
        add_shifts(start, shifts.view().col_range(0, visible_.cols()),
                   shifts.view().col_range(visible_.cols(), hidden_.cols()));
        std::vector<float> moves = shifts.to_host();
        std::ranges::transform(moves, scales_, moves.begin(),
                               [](float shift, float scale) { return std::abs(shift) / scale; });
        return std::ranges::max(moves);
    }

    /// -F of each state.
    Numbers log_weights(const Batch& states) const {
        Array<double> sums(rbm_.backend(), states.rows());
        rbm_.free_energy(states, {.out = sums, .scale = -1});
        return sums.to_host();
    }

  private:
    /// A bias that is held stays. Each of the others moves in the square of its unit's scale, as a step does.
    void find_directions(Array<float>& out, const Layer& layer, ConstMatrix parameters, ConstMatrix statistic,
                         const std::vector<int>& clusters) {
        Array<float> scales(rbm_.backend(), layer.size());
        layer.scale(parameters, scales);
        std::vector<float> own = scales.to_host();
        std::ranges::copy(own, std::back_inserter(scales_));
        for (const Group& group : layer.groups()) {
            std::fill_n(own.begin() + group.first, group.parameters.front().rate == 0 ? group.size : 0, 0);
        }
        const Rows values = to_rows(rbm_.backend(), statistic);
        const Numbers mean = Moments(values).mean;
        std::vector<float> directions;
        for (int cluster = 0; cluster < count_; ++cluster) {
            std::vector<float> members(clusters.size());
            std::ranges::transform(clusters, members.begin(),
                                   [&](int of_row) { return of_row == cluster ? 1.0F : 0.0F; });
            const Numbers centre = std::ranges::max(members) > 0 ? Moments(values, members).mean : mean;
            for (int unit = 0; unit < layer.size(); ++unit) {
                directions.push_back(static_cast<float>(centre[unit] - mean[unit]) * math::square(own[unit]));
            }
        }
        out.assign(view_of(directions, count_, layer.size()));
    }

    /// Of the derivatives of -F by the amounts.
    Spread spread_of(Batch& states, const Numbers& weights) const {
        Array<float> points(rbm_.backend(), states.rows(), 2 * count_);
        rbm_.update_means(states);
        multiply(rbm_.backend(), points.view().col_range(0, count_),
                 {.left = states.coupled(), .right = visible_, .transpose_right = true});
        multiply(rbm_.backend(), points.view().col_range(count_, count_),
                 {.left = states.means, .right = hidden_, .transpose_right = true});
        const std::vector<float> values = points.to_host();
        return {view_of(values, states.rows(), 2 * count_), weights};
    }

    /// A Newton step. The particles' covariance lacks a mode that has next to no weight, so as little of the rows' is
    /// added as it takes for the step to gain.
    bool improve(const Spread& rows, const Spread& model, const std::function<double()>& likelihood) {
        constexpr double least_gain = 1e-4;
        const Numbers before = amounts_;
        const double reached = likelihood();
        Numbers slope = rows.mean;
        std::ranges::transform(slope, model.mean, slope.begin(), std::minus());
        for (int turn = 0; turn < 10; ++turn) {
            const double damping = 0.005 * std::pow(3, turn);
            std::vector<Numbers> curvature = model.covariance;
            for (std::size_t i = 0; i < slope.size(); ++i) {
                std::ranges::transform(curvature[i], rows.covariance[i], curvature[i].begin(),
                                       [damping](double own, double other) { return own + damping * other; });
                curvature[i][i] += 1e-5 * (curvature[i][i] + rows.covariance[i][i]) + 1e-9;
            }
            Numbers moved = solve(curvature, slope);
            std::ranges::transform(moved, before, moved.begin(), std::plus());
            move_to(moved);
            if (likelihood() > reached + least_gain) {
                return true;
            }
        }
        move_to(before);
        return false;
    }

    /// Adds what these amounts move each layer's biases by.
    void add_shifts(const Numbers& amounts, Matrix visible, Matrix hidden) const {
        Array<float> own(rbm_.backend());
        own.assign(std::vector<float>(amounts.begin(), amounts.end()));
        multiply(rbm_.backend(), visible, {.left = own.view().col_range(0, count_), .right = visible_}, true);
        multiply(rbm_.backend(), hidden, {.left = own.view().col_range(count_, count_), .right = hidden_}, true);
    }

    Rbm& rbm_;
    Parameters origin_;
    Batch rows_;
    int count_;
    /// A row for each cluster.
    Array<float> visible_;
    Array<float> hidden_;
    /// Of all units, the visible ones first.
    std::vector<float> scales_;
    Numbers amounts_;
};

Numbers shares_of(const Partition& partition, const Rows& states, const Numbers& log_weights) {
    Numbers shares(partition.count());
    const double log_total = log_sum_exp(log_weights);
    std::size_t row = 0;
    for (const int cluster : partition.assign(states)) {
        shares[cluster] += std::exp(log_weights[row++] - log_total);
    }
    return shares;
}

/// The largest gap between two lists of shares, and whether all lie within the errors of so many samples.
std::pair<double, bool> compare_shares(const Numbers& wanted, const Numbers& found, double samples) {
    double miss = 0;
    bool holds = true;
    for (std::size_t cluster = 0; cluster < wanted.size(); ++cluster) {
        const double gap = std::abs(found[cluster] - wanted[cluster]);
        miss = std::max(miss, gap);
        holds = holds && gap <= 2.5 * std::sqrt(wanted[cluster] * (1 - wanted[cluster]) / samples) + 0.005;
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
    more.states.for_each_block([&](int /*first*/, ConstMatrix block) { all.states.append(block); });
}

/// Rounds of an inference and a step. A step may raise a mode that its particles knew nothing of, so each long one is
/// checked by the next round's log Z, and taken back if it has lost.
class Rounds {
  public:
    Rounds(Tilt& tilt, const Partition& partition, const Rows& rows)
        : tilt_(tilt), partition_(partition), rows_(rows.count()),
          wanted_(shares_of(partition, rows, Numbers(rows.count()))), now_{{Rows(rows.width())}, tilt.amounts()} {}

    /// Gives whether the shares were near enough for particles of this kind.
    bool take(Particles fresh, bool is_rough) {
        constexpr double least_loss = 0.5;
        const double value = tilt_.mean_of_rows() - fresh.log_z.value;
        if (checked_ && value < checked_->value - 3 * std::min(fresh.log_z.error, 1.0) - least_loss) {
            reach_ = std::min(reach_, longest_move_) / 4;
            go_back();
        } else {
            const double worth = effective_count(fresh.log_weights);
            flatten_within(partition_.assign(fresh.states), partition_.count(), fresh.log_weights);
            // Short chains give a glassy mode too little weight, however many they are.
            pool(now_.particles, now_.is_rough && !is_rough ? rough_enough / 4 : HUGE_VAL, std::move(fresh), worth);
            now_.is_rough = is_rough;
            now_.value = value;
            checked_ = now_;
        }
        const double effective = effective_count(now_.particles.log_weights);
        const double samples = 1 / (1 / std::max(effective, std::min(rough_enough, rows_ / 2.0)) + 1.0 / rows_);
        const auto [miss, holds] =
            compare_shares(wanted_, shares_of(partition_, now_.particles.states, now_.particles.log_weights), samples);
        first_miss = first_miss.value_or(miss);
        is_short_ = holds;
        // A miss that chance could explain may still be real, and fine particles mend more of it than they add.
        constexpr double slight_miss = 0.03;
        if (!holds || has_moved() || (!is_rough && miss > slight_miss)) {
            const Numbers before = tilt_.amounts();
            const Tilt::Fitted fitted = tilt_.fit(now_.particles, reach_);
            now_.rise += fitted.rise;
            now_.amounts = tilt_.amounts();
            longest_move_ = tilt_.distance_from(before);
            // By chance alone each amount gains 1 / (2 samples). Near clusters' shares may never hold.
            is_short_ = (holds || fitted.gain < 2 * partition_.count() / samples) && longest_move_ < 0.3;
        }
        return is_short_ && (is_rough || effective >= std::min(fine_enough, rows_ / 2.0));
    }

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
        Particles particles;
        Numbers amounts;
        double rise = 0;
        /// The rows' log-likelihood.
        double value = 0;
        bool is_rough = true;
    };

    void go_back() {
        now_ = checked_.value_or(now_);
        tilt_.move_to(now_.amounts);
    }

    Tilt& tilt_;
    const Partition& partition_;
    int rows_;
    Numbers wanted_;
    Place now_;
    std::optional<Place> checked_;
    double reach_ = 4;
    double longest_move_ = 0;
    bool is_short_ = true;
};

} // namespace

Result balance_modes(Rbm& rbm, const Rows& rows, const Rows& held_out,
                     const std::function<Particles(bool is_rough)>& infer, bool is_hasty, bool holds_hidden) {
    const std::optional<Partition> partition = modes_of(rows);
    if (!partition) {
        return {};
    }
    Tilt tilt(rbm, rows, partition->assign(rows), partition->count(), holds_hidden);
    const Batch judges = batch_of(rbm, held_out);
    const Numbers before = tilt.log_weights(judges);

    Rounds rounds(tilt, *partition, rows);
    int count = 0;
    for (const auto& [is_rough, most] : {std::pair{true, is_hasty ? 3 : 8}, {false, is_hasty ? 0 : 3}}) {
        for (int done = 0; done < most; ++done) {
            ++count;
            Particles fresh = infer(is_rough);
            // More rounds do not help where the longest chains that it can afford are too short.
            const bool is_in_vain = !is_rough && fresh.log_z.shortfall > 1 && effective_count(fresh.log_weights) < 100;
            if (rounds.take(std::move(fresh), is_rough) || is_in_vain) {
                break;
            }
        }
    }
    const double rise = rounds.finish();

    Numbers gains = tilt.log_weights(judges);
    std::ranges::transform(gains, before, gains.begin(), [rise](double now, double then) { return now - then - rise; });
    const auto judged = static_cast<double>(gains.size());
    const double gain = mean_of(gains);
    const double error = std::sqrt(std::max(dot(gains, gains) / judged - math::square(gain), 0.0) / judged);
    const bool is_kept = rounds.has_moved() && gain + error > 0;
    if (!is_kept) {
        tilt.undo();
    }
    return {.numbers = {
                {"miss", rounds.first_miss.value_or(0)}, {"rounds", count}, {"gain", gain}, {"kept", is_kept ? 1 : 0}}};
}

} // namespace harmonium
