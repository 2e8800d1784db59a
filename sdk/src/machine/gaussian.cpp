#include <cmath>
#include <harmonium/compute/array.hpp>
#include <harmonium/machine/gaussian.hpp>
#include <harmonium/machine/variable.hpp>

namespace harmonium {

bool is_gaussian(Backend& backend, const Group& group) {
    if (!group.unit->support().all_reals() || !has_plain_support(*group.unit)) {
        return false;
    }
    // One unit, at points from near its bias to far out on both sides. What it learns is moved from the initial
    // values, since a wider family may start as a normal.
    constexpr std::array distances{0.0F, 0.3F, -0.7F, 1.5F, -4.0F, 11.0F};
    std::vector<float> initial;
    for (const UnitParameter& parameter : group.unit->parameters()) {
        const float shift = parameter.rate > 0 ? 0.25F * static_cast<float>(initial.size()) : 0;
        initial.push_back(parameter.floor > 0 ? parameter.initial * (1 + shift) : parameter.initial + shift);
    }
    Array<float> parameters(backend);
    Array<float> scale(backend, 1);
    parameters.assign(view_of(initial).as_column());
    group.unit->scale(parameters, scale);
    const float deviation = scale.to_host()[0];
    std::vector<float> points(distances.begin(), distances.end());
    for (float& point : points) {
        point = initial[0] + deviation * point;
    }
    Array<float> states(backend);
    Array<double> sums(backend, distances.size());
    states.assign(view_of(points).as_column());
    group.unit->log_weight({parameters}, states, {sums});
    const std::vector<double> log_weights = sums.to_host();
    for (std::size_t index = 1; index < distances.size(); ++index) {
        const double expected = -0.5 * distances[index] * distances[index];
        if (!(std::abs((log_weights[index] - log_weights[0]) / expected - 1) < 1e-3)) {
            return false;
        }
    }
    return true;
}

} // namespace harmonium
