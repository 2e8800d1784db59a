#include <algorithm>
#include <harmonium/compute/math.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/narrow_modes.hpp>
#include <numeric>

namespace harmonium {
namespace {

/// Where mean-field steps from some states end.
class Descent {
  public:
    Descent(const Rbm& rbm, const Rows& states) : width_(rbm.visible().size()) {
        constexpr int steps = 5;
        Batch batch = batch_of(rbm, states);
        Array<float> means(rbm.backend(), states.count(), width_);
        Array<double> sums(rbm.backend(), states.count());
        for (int step = 1; step <= steps; ++step) {
            rbm.update_means(batch);
            const ConstMatrix inputs = rbm.visible_inputs(batch.means);
            rbm.visible().cumulant(1, rbm.parameters.visible, inputs, means);
            if (step == steps) {
                rbm.visible().log_partition(rbm.visible_at(), inputs, {sums});
                dot_rows(rbm.backend(), {.out = sums, .scale = -1, .add = true}, inputs, means);
            }
            rbm.to_hidden(rbm.parameters.weights, means, batch.inputs);
        }
        rbm.hidden().log_partition(rbm.hidden_at(), batch.inputs, {.out = sums, .add = true});
        Array<float> own_scales(rbm.backend(), width_);
        rbm.visible().scale(rbm.parameters.visible, own_scales);
        const Download<float> found_scales = own_scales.queue_to_host();
        const Download<float> points = means.queue_to_host();
        bounds = sums.to_host();
        scales = found_scales.get();
        points_ = points.get();
        for (auto point = points_.begin(); point != points_.end(); point += width_) {
            std::ranges::transform(scales, std::span(point, width_), point, std::multiplies());
        }
        // Unbounded units can run away.
        std::ranges::replace_if(bounds, [](double bound) { return !std::isfinite(bound); }, -HUGE_VAL);
    }

    std::span<const float> point(int state) const {
        return std::span(points_).subspan(static_cast<std::size_t>(state) * width_, width_);
    }

    double squared_distance(int state, std::span<const float> other) const {
        return std::transform_reduce(other.begin(), other.end(), point(state).begin(), 0.0, std::plus(),
                                     [](float left, float right) { return math::square(left - right); });
    }

    /// Of the log Z of each state's mode.
    std::vector<double> bounds;
    /// Of the visible units. A statistic times its unit's scale counts in standard deviations, as the points do.
    std::vector<float> scales;

  private:
    int width_;
    std::vector<float> points_;
};

double total_variance(const Rbm& rbm, const Rows& rows, const std::vector<float>& scales) {
    const std::vector<double> variances = Moments(to_rows(rbm.backend(), batch_of(rbm, rows).coupled())).variance;
    return std::transform_reduce(variances.begin(), variances.end(), scales.begin(), 0.0, std::plus(),
                                 [](double variance, float scale) { return variance * math::square(scale); });
}

} // namespace

NarrowModes::NarrowModes(const Rbm& rbm, const Rows& rows, int most) : rbm_(rbm) {
    constexpr int rows_for_mode = 160;
    // A larger share makes a cluster of the rows.
    constexpr double narrow_share = 0.08;
    // The bound of a narrow mode is the tighter, so one that lies this far under a wide mode's cannot matter.
    constexpr double negligible = 10;
    if (rows.count() < rows_for_mode) {
        return;
    }
    const Rows starts = rows.select(evenly_spaced(rows_for_mode * most, rows.count()));
    const Descent descent(rbm, starts);
    reach_ = total_variance(rbm, starts, descent.scales) / 4;
    const std::vector<int> all = evenly_spaced(0, starts.count());
    std::vector<int> left = all;
    std::ranges::stable_sort(left, std::greater(), [&](int start) { return descent.bounds[start]; });
    double least = descent.bounds[left[left.size() / 2]];
    while (count() < most && !left.empty() && descent.bounds[left.front()] > least) {
        const int best = left.front();
        const std::span<const float> point = descent.point(best);
        std::vector<int> near;
        std::ranges::copy_if(all, std::back_inserter(near), [&](int start) {
            return start == best || descent.squared_distance(start, point) <= reach_;
        });
        std::erase_if(left, [&](int start) { return std::ranges::binary_search(near, start); });
        if (static_cast<double>(near.size()) < narrow_share * starts.count()) {
            points_.emplace_back(point.begin(), point.end());
            members_.push_back(starts.select(near));
        } else {
            least = std::max(least, descent.bounds[best] - negligible);
        }
    }
}

std::vector<int> NarrowModes::assign(const Rows& states) const {
    const int most_states = std::max(4'000'000 / (rbm_.visible().size() + rbm_.hidden().size()), 1);
    std::vector<int> modes(states.count());
    for (int first = 0; count() > 0 && first < states.count(); first += most_states) {
        std::vector<int> some(std::min(most_states, states.count() - first));
        std::iota(some.begin(), some.end(), first);
        const Descent descent(rbm_, states.select(some));
        for (const int state : some) {
            const auto own = std::ranges::find_if(points_, [&](const std::vector<float>& point) {
                return descent.squared_distance(state - first, point) <= reach_;
            });
            modes[state] = static_cast<int>(own - points_.begin());
        }
    }
    return modes;
}

std::vector<double> NarrowModes::shares(const Rows& states) const { return shares_of(assign(states), count() + 1); }

Rows with_some_of(const Particles& particles, Rows rows) {
    constexpr int rows_for_particle = 100;
    Random random(1, "some particles");
    const int count = rows.count() / rows_for_particle + 1;
    rows.append_all(particles.states.select(resample(particles.log_weights, count, random)));
    return rows;
}

} // namespace harmonium
