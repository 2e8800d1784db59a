#include "tilt.hpp"

#include <algorithm>

namespace harmonium::detail {
namespace {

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

} // namespace

/// The mean and the covariance of weighted points.
struct Tilt::Spread {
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

Tilt::Tilt(Rbm& rbm, const Rows& rows, const Rows& members, const std::vector<int>& clusters, int count,
           bool holds_hidden)
    : rbm_(rbm), origin_(rbm), rows_(batch_of(rbm, rows)), count_(count), visible_(rbm.backend()),
      hidden_(rbm.backend()), amounts_(2 * static_cast<std::size_t>(count)) {
    origin_.assign(rbm.parameters);
    Batch states = batch_of(rbm, members);
    rbm.update_means(states);
    find_directions(visible_, rbm.visible(), rbm.parameters.visible, states.coupled(), clusters);
    find_directions(hidden_, rbm.hidden(), rbm.parameters.hidden, states.means, clusters);
    if (holds_hidden) {
        fill(rbm.backend(), hidden_, 0);
    }
}

Tilt::Fitted Tilt::fit(Particles& particles, double reach) {
    constexpr int most_steps = 30;
    Batch states = batch_of(rbm_, particles.states);
    const Numbers start = amounts_;
    Numbers base = particles.log_weights;
    std::ranges::transform(base, log_weights(states), base.begin(), std::minus());
    const auto reweighted = [&](Numbers now) {
        std::ranges::transform(now, base, now.begin(), std::plus());
        return now;
    };
    const double least_effective = std::min(30.0, effective_count(particles.log_weights) / 2);
    const auto likelihood = [&] {
        const Download<float> moves = queue_moves(start);
        const Download<double> of_rows = queue_log_weights(rows_);
        const Numbers now = reweighted(log_weights(states));
        const bool is_trusted = effective_count(now) >= least_effective && longest_of(moves) <= reach;
        return is_trusted ? mean_of(of_rows.get()) - log_sum_exp(now) : -HUGE_VAL;
    };
    const double at_first = likelihood();
    double reached = at_first;
    for (int step = 0; step < most_steps; ++step) {
        const Download<float> of_rows = queue_derivatives(rows_);
        const Download<float> of_states = queue_derivatives(states);
        const Spread model = spread_of(of_states, reweighted(log_weights(states)));
        if (!improve(spread_of(of_rows, Numbers(rows_.rows())), model, likelihood, reached)) {
            break;
        }
    }
    const Numbers after = reweighted(log_weights(states));
    const Fitted fitted{log_sum_exp(after) - log_sum_exp(particles.log_weights), reached - at_first};
    particles.log_weights = after;
    return fitted;
}

void Tilt::move_to(const Numbers& amounts) {
    Parameters& parameters = rbm_.parameters;
    amounts_ = amounts;
    copy(rbm_.backend(), parameters.visible, origin_.visible);
    copy(rbm_.backend(), parameters.hidden, origin_.hidden);
    add_shifts(amounts, parameters.visible.view().row(0), parameters.hidden.view().row(0));
}

Download<float> Tilt::queue_moves(Numbers start) const {
    std::ranges::transform(amounts_, start, start.begin(), std::minus());
    Array<float> shifts(rbm_.backend(), visible_.cols() + hidden_.cols());
    fill(rbm_.backend(), shifts, 0);
    add_shifts(start, shifts.view().col_range(0, visible_.cols()),
               shifts.view().col_range(visible_.cols(), hidden_.cols()));
    return shifts.queue_to_host();
}

double Tilt::longest_of(const Download<float>& moves) const {
    std::vector<float> lengths(scales_.size());
    std::ranges::transform(moves.get(), scales_, lengths.begin(),
                           [](float shift, float scale) { return std::abs(shift) / scale; });
    return std::ranges::max(lengths);
}

Download<double> Tilt::queue_log_weights(const Batch& states) const {
    Array<double> sums(rbm_.backend(), states.rows());
    rbm_.free_energy(states, {.out = sums, .scale = -1});
    return sums.queue_to_host();
}

void Tilt::find_directions(Array<float>& out, const Layer& layer, ConstMatrix parameters, ConstMatrix statistic,
                           const std::vector<int>& clusters) {
    Array<float> scales(rbm_.backend(), layer.size());
    layer.scale(parameters, scales);
    const Download<float> unit_scales = scales.queue_to_host();
    const Rows values = to_rows(rbm_.backend(), statistic);
    std::vector<float> own = unit_scales.get();
    std::ranges::copy(own, std::back_inserter(scales_));
    for (const Group& group : layer.groups()) {
        std::fill_n(own.begin() + group.first, group.parameters.front().rate == 0 ? group.size : 0, 0);
    }
    const Numbers mean = Moments(values.select(evenly_spaced(0, rows_.rows()))).mean;
    std::vector<float> directions;
    for (int cluster = 0; cluster < count_; ++cluster) {
        std::vector<float> members(clusters.size());
        std::ranges::transform(clusters, members.begin(), [&](int of_row) { return of_row == cluster ? 1.0F : 0.0F; });
        const Numbers centre = std::ranges::max(members) > 0 ? Moments(values, members).mean : mean;
        for (int unit = 0; unit < layer.size(); ++unit) {
            directions.push_back(static_cast<float>(centre[unit] - mean[unit]) * math::square(own[unit]));
        }
    }
    out.assign(view_of(directions, count_, layer.size()));
}

bool Tilt::improve(const Spread& rows, const Spread& model, const std::function<double()>& likelihood,
                   double& reached) {
    constexpr double least_gain = 1e-4;
    const Numbers before = amounts_;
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
        if (const double found = likelihood(); found > reached + least_gain) {
            reached = found;
            return true;
        }
    }
    move_to(before);
    return false;
}

void Tilt::add_shifts(const Numbers& amounts, Matrix visible, Matrix hidden) const {
    Array<float> own(rbm_.backend());
    own.assign(std::vector<float>(amounts.begin(), amounts.end()));
    multiply(rbm_.backend(), visible, {.left = own.view().col_range(0, count_), .right = visible_}, true);
    multiply(rbm_.backend(), hidden, {.left = own.view().col_range(count_, count_), .right = hidden_}, true);
}

Download<float> Tilt::queue_derivatives(Batch& states) const {
    Array<float> points(rbm_.backend(), states.rows(), 2 * count_);
    rbm_.update_means(states);
    multiply(rbm_.backend(), points.view().col_range(0, count_),
             {.left = states.coupled(), .right = visible_, .transpose_right = true});
    multiply(rbm_.backend(), points.view().col_range(count_, count_),
             {.left = states.means, .right = hidden_, .transpose_right = true});
    return points.queue_to_host();
}

Tilt::Spread Tilt::spread_of(const Download<float>& derivatives, const Numbers& log_weights) const {
    return {view_of(derivatives.get(), static_cast<int>(log_weights.size()), 2 * count_), log_weights};
}

} // namespace harmonium::detail
