#include "tools/check/state_space.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/machine/enumeration.hpp>
#include <harmonium/machine/variable.hpp>

namespace harmonium::check {

StateSpace::StateSpace(Backend& backend, const Layer& layer, const Moments& data, std::span<const float> given)
    : points(layer.size()) {
    constexpr double most_bits = 16.01;
    const int width = layer.size();
    if (const double bits = log2_state_count(layer); bits <= most_bits) {
        Array<float> states(backend, static_cast<int>(std::lround(std::exp2(bits))), width);
        write_states(backend, layer, 0, states);
        const std::vector<float> values = states.to_host();
        for (int row = 0; row < states.rows(); ++row) {
            if (const ConstMatrix state = view_of(values, states.rows(), width).row(row);
                std::equal(given.begin(), given.end(), state.data)) {
                points.append(state);
            }
        }
        return;
    }
    const Unit& unit = *layer.groups().front().unit;
    const int first_free = static_cast<int>(given.size());
    if (unit.support().is_discrete() || !has_plain_support(unit) || width - first_free > 2) {
        throw InputError("its rows have too many states to list; that takes at most 16 bits, or two real values");
    }
    constexpr int sides = 1001;
    std::vector<double> low(width);
    std::vector<double> spacing(width);
    for (int col = first_free; col < width; ++col) {
        const double reach = 12 * std::sqrt(data.variance[col]);
        low[col] = std::max<double>(data.mean[col] - reach, unit.support().low);
        spacing[col] = (std::min<double>(data.mean[col] + reach, unit.support().high) - low[col]) / sides;
        cell *= spacing[col];
    }
    std::vector<float> point(given.begin(), given.end());
    point.resize(width);
    for (int number = 0; number < std::lround(std::pow(sides, width - first_free)); ++number) {
        for (int col = first_free, rest = number; col < width; ++col, rest /= sides) {
            point[col] = static_cast<float>(low[col] + (rest % sides + 0.5) * spacing[col]);
        }
        points.append(view_of(point));
    }
}

} // namespace harmonium::check
