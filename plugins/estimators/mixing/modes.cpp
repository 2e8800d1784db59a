#include "modes.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/math.hpp>
#include <harmonium/inference/partition.hpp>
#include <numeric>

namespace harmonium::mixing {

Landscape::Landscape(Backend& backend, const Rows& states) : directions_(backend), places_(backend) {
    const Axes axes = leading_axes(states, Partition::most_clusters);
    const auto count = static_cast<int>(axes.directions.size());
    std::vector<float> directions;
    for (const std::vector<double>& direction : axes.directions) {
        directions.insert(directions.end(), direction.begin(), direction.end());
    }
    directions_.assign(view_of(directions, count, states.width()));

    const std::optional<Partition> modes = modes_of(states);
    for (const Rows& members : modes ? modes->cut(states) : std::vector{states}) {
        const std::vector<double> mean = Moments(members).mean;
        std::vector<double>& center = centers_.emplace_back();
        for (const std::vector<double>& direction : axes.directions) {
            center.push_back(std::inner_product(mean.begin(), mean.end(), direction.begin(), 0.0));
        }
        shares_.push_back(static_cast<double>(members.count()) / states.count());
    }
}

std::vector<float> Landscape::places_of(const Batch& states) {
    places_.resize(axis_count(), states.rows());
    multiply(places_.backend(), places_, {.left = directions_, .right = states.visible, .transpose_right = true});
    return places_.to_host();
}

Landscape::Whereabouts Landscape::locate(ConstMatrix places, int state) const {
    int mode = 0;
    double nearest = HUGE_VAL;
    double next = HUGE_VAL;
    for (int other = 0; other < mode_count(); ++other) {
        double squares = 0;
        for (int axis = 0; axis < places.rows; ++axis) {
            squares += math::square(places(axis, state) - centers_[other][axis]);
        }
        next = std::min(next, std::max(squares, nearest));
        mode = squares < nearest ? other : mode;
        nearest = std::min(nearest, squares);
    }
    return {mode, next > 4 * nearest};
}

void Visits::add(ConstMatrix places, std::span<const float> weights) {
    for (int state = 0; state < places.cols; ++state) {
        const auto [mode, is_inside] = landscape_.locate(places, state);
        shares_[mode] += (weights.empty() ? 1.0 : weights[state]) / places.cols;
        if (is_inside && state < std::ssize(last_)) {
            jumps_ += last_[state] >= 0 && last_[state] != mode ? 1 : 0;
            last_[state] = mode;
        }
    }
    ++steps_;
}

double Visits::jump_rate() const { return static_cast<double>(jumps_) / static_cast<double>(last_.size()) / steps_; }

double Visits::share_error() const {
    double largest = 0;
    for (int mode = 0; mode < landscape_.mode_count(); ++mode) {
        largest = std::max(largest, std::abs(shares_[mode] / steps_ - landscape_.shares()[mode]));
    }
    return largest;
}

} // namespace harmonium::mixing
