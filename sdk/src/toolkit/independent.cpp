#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/detail/independent.hpp>
#include <harmonium/toolkit/detail/start.hpp>
#include <numeric>

namespace harmonium {
namespace {

using Numbers = std::vector<double>;

/// The mean over the rows of a unit's score, d log p / dθ, and of its outer product.
struct Scores {
    Numbers mean;
    Numbers outer;
};

double dot(const Numbers& one, const Numbers& other) {
    return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
}

/// Fisher scoring, for all of a group's units at once.
class Scoring {
  public:
    /// `cells` may have gaps. `weights` has one for each row, or is empty.
    Scoring(Backend& backend, const Group& group, ConstMatrix cells, std::span<const float> weights)
        : group_(group), count_(static_cast<int>(group.parameters.size())), cells_(cells), weights_(weights),
          states_(backend), zeros_(backend, cells.rows, cells.cols), derivatives_(backend, cells.rows, cells.cols) {
        states_.assign(cells);
        fill(backend, zeros_, 0);
    }

    /// A unit stays as it is unless its first step promises over `least_gain` nats a row.
    void fit(Matrix parameters, double least_gain) {
        constexpr int most_steps = 60;
        constexpr double settled_gain = 1e-6;
        std::vector<float> values = download(states_.backend(), parameters);
        const Matrix now = view_of(values, parameters.rows, parameters.cols);
        std::vector<Numbers> steps(group_.size, Numbers(count_));
        // Twice the gain that each unit's last step promised; 0 once it has settled.
        Numbers promised(group_.size);
        for (int unit = 0; unit < group_.size; ++unit) {
            promised[unit] = varies(unit) ? HUGE_VAL : 0;
        }
        for (int turn = 0; turn < most_steps && std::ranges::max(promised) > 0; ++turn) {
            const std::vector<Scores> scores = find_scores(parameters);
            for (int unit = 0; unit < group_.size; ++unit) {
                Numbers& step = steps[unit];
                if (promised[unit] == 0) {
                    continue;
                }
                // A step has gone too far if the slope along it has turned, and is over half as steep as it was.
                if (turn > 0 && !(dot(scores[unit].mean, step) > -promised[unit] / 2)) {
                    std::ranges::transform(step, step.begin(), [](double part) { return part / 2; });
                    promised[unit] /= 2;
                    move(now, unit, step, -1);
                    continue;
                }
                step = best_step(scores[unit], now, unit);
                const double slope = dot(scores[unit].mean, step);
                const bool goes_on = turn + 10 < most_steps && slope / 2 > (turn == 0 ? least_gain : settled_gain);
                promised[unit] = goes_on ? slope : 0;
                move(now, unit, step, goes_on ? 1 : 0);
            }
            upload(states_.backend(), parameters, now);
        }
    }

  private:
    /// The likelihood of a constant column has no maximum.
    bool varies(int unit) const {
        float lowest = math::infinity;
        float highest = -math::infinity;
        for (int row = 0; row < cells_.rows; ++row) {
            lowest = std::fmin(lowest, cells_(row, unit));
            highest = std::fmax(highest, cells_(row, unit));
        }
        return highest > lowest;
    }

    void move(Matrix parameters, int unit, const Numbers& step, int direction) const {
        for (int index = 0; direction != 0 && index < count_; ++index) {
            parameters(index, unit) += static_cast<float>(direction * step[index]);
        }
    }

    std::vector<Scores> find_scores(ConstMatrix parameters) {
        std::vector<std::vector<float>> of_weight;
        std::vector<std::vector<float>> of_partition;
        const Matrix first_row = derivatives_.view().row(0);
        for (int index = 0; index < count_; ++index) {
            group_.unit->log_weight_derivative(index, parameters, states_, zeros_, derivatives_);
            of_weight.push_back(derivatives_.to_host());
            group_.unit->log_partition_derivative(index, parameters, zeros_.view().row(0), first_row);
            of_partition.push_back(download(states_.backend(), first_row));
        }
        std::vector<Scores> scores(group_.size, {Numbers(count_), Numbers(count_ * count_)});
        Numbers totals(group_.size);
        Numbers own(count_);
        for (int cell = 0; cell < cells_.rows * group_.size; ++cell) {
            const int row = cell / group_.size;
            const int unit = cell % group_.size;
            if (std::isnan(cells_(row, unit))) {
                continue;
            }
            const double weight = weights_.empty() ? 1 : weights_[row];
            totals[unit] += weight;
            for (int index = 0; index < count_; ++index) {
                own[index] = of_weight[index][cell] - of_partition[index][unit];
                scores[unit].mean[index] += weight * own[index];
            }
            for (int entry = 0; entry < count_ * count_; ++entry) {
                scores[unit].outer[entry] += weight * own[entry / count_] * own[entry % count_];
            }
        }
        for (int unit = 0; unit < group_.size; ++unit) {
            for (Numbers* sums : {&scores[unit].mean, &scores[unit].outer}) {
                std::ranges::transform(*sums, sums->begin(), [&](double sum) { return sum / totals[unit]; });
            }
        }
        return scores;
    }

    /// Maximises mean · step - step' outer step / 2 one parameter at a time, which also keeps each above its floor.
    Numbers best_step(const Scores& scores, ConstMatrix parameters, int unit) const {
        constexpr int sweeps = 300;
        Numbers step(count_);
        for (int turn = 0; turn < sweeps * count_; ++turn) {
            const int index = turn % count_;
            const UnitParameter& parameter = group_.parameters[index];
            const auto row = scores.outer.begin() + index * count_;
            if (parameter.rate > 0 && row[index] > 0) {
                step[index] +=
                    (scores.mean[index] - std::inner_product(step.begin(), step.end(), row, 0.0)) / row[index];
                const double lowest = parameter.floor > 0 ? parameter.floor - parameters(index, unit) : -HUGE_VAL;
                step[index] = std::max(step[index], std::min(lowest, 0.0));
            }
        }
        return step;
    }

    const Group& group_;
    int count_;
    ConstMatrix cells_;
    std::span<const float> weights_;
    Array<float> states_;
    Array<float> zeros_;
    Array<float> derivatives_;
};

} // namespace

void fit_independent(Rbm& rbm, const Split& training) {
    match_visible_base(rbm, visible_moments(rbm, training));
    const int count = std::min(training.rows.count(), std::max(1000, 4'000'000 / training.rows.width()));
    int column = 0;
    for (const Group& group : rbm.visible().groups()) {
        if (group.parameters.size() > 1) {
            const Split some = training.select(evenly_spaced(count, training.rows.count()));
            std::vector<float> values(static_cast<std::size_t>(count) * some.rows.width());
            const Matrix cells = view_of(values, count, some.rows.width());
            some.rows.read(0, cells);
            // A fit to some of the rows gains about parameters / 2 count by chance, and loses as much on the others.
            const double chance = count < training.rows.count() ? std::ssize(group.parameters) / (2.0 * count) : 0;
            Scoring(rbm.backend(), group, cells.col_range(column, group.size), some.weights)
                .fit(group.part(rbm.base.visible.view()), 1e-4 + 8 * chance);
        }
        column += group.columns();
    }
    copy(rbm.backend(), rbm.parameters.visible, rbm.base.visible);
}

} // namespace harmonium
