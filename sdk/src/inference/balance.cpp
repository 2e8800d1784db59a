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
    Tilt(Rbm& rbm, const Rows& rows, const std::vector<int>& clusters, int count)
        : rbm_(rbm), origin_(rbm), rows_(batch_of(rbm, rows)), count_(count), visible_(rbm.backend()),
          hidden_(rbm.backend()), amounts_(2 * static_cast<std::size_t>(count)) {
        origin_.assign(rbm.parameters);
        rbm.update_means(rows_);
        find_directions(visible_, rbm.visible(), rbm.parameters.visible, rows_.coupled(), clusters);
        find_directions(hidden_, rbm.hidden(), rbm.parameters.hidden, rows_.means, clusters);
    }

    /// Raises the rows' likelihood as far as particles of the present machine can tell, and gives the rise of log Z.
    double fit(const Particles& particles) {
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
            const bool is_trusted = effective_count(now) >= least_effective && is_near(start);
            return is_trusted ? mean_of(log_weights(rows_)) - log_sum_exp(now) : -HUGE_VAL;
        };
        for (int step = 0; step < most_steps; ++step) {
            if (!improve(spread_of(rows_, Numbers(rows_.rows())), spread_of(states, reweighted()), likelihood)) {
                break;
            }
        }
        return log_sum_exp(reweighted()) - log_sum_exp(particles.log_weights);
    }

    void undo() { rbm_.parameters.assign(origin_); }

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

    void move_to(const Numbers& amounts) {
        Parameters& parameters = rbm_.parameters;
        amounts_ = amounts;
        copy(rbm_.backend(), parameters.visible, origin_.visible);
        copy(rbm_.backend(), parameters.hidden, origin_.hidden);
        add_shifts(amounts, parameters.visible.view().row(0), parameters.hidden.view().row(0));
    }

    /// Far from where they were drawn, particles say nothing of the modes that may have come up.
    bool is_near(Numbers start) const {
        constexpr double longest_move = 4;
        std::ranges::transform(amounts_, start, start.begin(), std::minus());
        Array<float> shifts(rbm_.backend(), visible_.cols() + hidden_.cols());
        fill(rbm_.backend(), shifts, 0);
        add_shifts(start, shifts.view().col_range(0, visible_.cols()),
                   shifts.view().col_range(visible_.cols(), hidden_.cols()));
        return std::ranges::equal(shifts.to_host(), scales_,
                                  [](float shift, float scale) { return std::abs(shift) <= longest_move * scale; });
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

} // namespace

Result balance_modes(Rbm& rbm, const Rows& rows, const Rows& held_out,
                     const std::function<Particles(bool needs_more)>& infer) {
    constexpr int most_rounds = 8;
    // Fewer particles cannot show that a share holds, since their errors would cover a miss of 0.13.
    constexpr double enough_particles = 100;
    const std::optional<Partition> partition = modes_of(rows);
    if (!partition) {
        return {};
    }
    Tilt tilt(rbm, rows, partition->assign(rows), partition->count());
    const Numbers wanted = shares_of(*partition, rows, Numbers(rows.count()));
    const Batch judges = batch_of(rbm, held_out);
    const Numbers before = tilt.log_weights(judges);

    Result result;
    double rise = 0;
    int rounds = 0;
    for (bool holds = false, needs_more = false; !holds && rounds < most_rounds; ++rounds) {
        Particles particles = infer(needs_more);
        const double effective = effective_count(particles.log_weights);
        needs_more = effective < std::min(enough_particles, rows.count() / 2.0);
        const double samples = 1 / (1 / std::max(effective, enough_particles) + 1.0 / rows.count());
        double miss = 0;
        std::tie(miss, holds) =
            compare_shares(wanted, shares_of(*partition, particles.states, particles.log_weights), samples);
        result.numbers.emplace("miss", miss);
        if (holds && rounds == 0) {
            break;
        }
        flatten_within(partition->assign(particles.states), partition->count(), particles.log_weights);
        rise += tilt.fit(particles);
    }

    Numbers gains = tilt.log_weights(judges);
    std::ranges::transform(gains, before, gains.begin(), [rise](double now, double then) { return now - then - rise; });
    const auto count = static_cast<double>(gains.size());
    const double held_out_gain = mean_of(gains);
    const double error = std::sqrt(std::max(dot(gains, gains) / count - math::square(held_out_gain), 0.0) / count);
    const bool is_kept = rounds > 0 && held_out_gain + error > 0;
    if (!is_kept) {
        tilt.undo();
    }
    result.numbers.insert({{"rounds", rounds}, {"gain", held_out_gain}, {"kept", is_kept ? 1 : 0}});
    return result;
}

} // namespace harmonium
