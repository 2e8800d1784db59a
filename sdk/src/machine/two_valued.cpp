#include <harmonium/machine/two_valued.hpp>

namespace harmonium {

std::optional<TwoValued> two_valued(Backend& backend, const Group& group) {
    const Support support = group.unit->support();
    if (support.values != 2 || support.one_hot || !group.unit->bias_only()) {
        return std::nullopt;
    }
    const std::array<double, 2> log_weights = group.unit->log_weights_at_ends(backend);
    return TwoValued{.low = support.low,
                     .span = support.high - support.low,
                     .offset = static_cast<float>(log_weights[0]),
                     .tilt = static_cast<float>(log_weights[1] - log_weights[0])};
}

std::optional<TwoValued> two_valued(Backend& backend, const Layer& layer) {
    return layer.groups().size() == 1 ? two_valued(backend, layer.groups().front()) : std::nullopt;
}

} // namespace harmonium
