#include "modes.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/math.hpp>
#include <harmonium/inference/partition.hpp>
#include <harmonium/inference/target.hpp>
#include <numeric>

namespace harmonium::mixing {

namespace {

/// Whether each cluster keeps more of its states over a sweep than halfway from what chance keeps to all.
bool holds_its_states(const Partition& partition, const Rows& before, const Rows& after) {
    const std::vector<int> from = partition.assign(before);
    const std::vector<int> to = partition.assign(after);
    std::vector<double> sizes(partition.count());
    std::vector<double> kept(partition.count());
    for (std::size_t state = 0; state < from.size(); ++state) {
        ++sizes[from[state]];
        kept[from[state]] += from[state] == to[state] ? 1 : 0;
    }
    return std::ranges::equal(sizes, kept,
                              [&](double size, double own) { return own >= size * (1 + size / before.count()) / 2; });
}

/// The finest cut into modes. A bit that flickers makes two clusters too, but no sweep respects them.
std::vector<Rows> cut_into_modes(const Rbm& rbm, const Rows& states, Random& random) {
    Batch chains = batch_of(rbm, states);
    rbm.sweep(chains, random);
    const Rows swept = to_rows(rbm.backend(), chains.visible);
    std::vector<Rows> modes{states};
    for (Partition partition(states); partition.can_grow();) {
        if (partition.add_cluster() >= Partition::least_drop && holds_its_states(partition, states, swept)) {
            modes = partition.cut(states);
        }
    }
    return modes;
}

} // namespace

Landscape::Landscape(const Rbm& rbm, const Rows& states, Random& random)
    : directions_(rbm.backend()), places_(rbm.backend()) {
    const Axes axes = leading_axes(states, Partition::most_clusters);
    const auto count = static_cast<int>(axes.directions.size());
    std::vector<float> directions;
    for (const std::vector<double>& direction : axes.directions) {
        directions.insert(directions.end(), direction.begin(), direction.end());
    }
    directions_.assign(view_of(directions, count, states.width()));

    for (const Rows& members : cut_into_modes(rbm, states, random)) {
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
