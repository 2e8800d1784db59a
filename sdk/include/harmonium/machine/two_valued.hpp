#pragma once

#include <harmonium/compute/math.hpp>
#include <harmonium/machine/layer.hpp>
#include <optional>

namespace harmonium {

/// Units with two values and only a bias, such as Bernoulli and spin units. Whatever their plugin,
/// A = offset + low a + softplus(log_odds(a)) with a = b + I, which lets an estimator take a faster path.
struct TwoValued {
    float low;
    /// The high value minus the low one.
    float span;
    /// f(x) - b x at the low value, and what it gains at the high one. Both are usually 0.
    float offset;
    float tilt;

    HM_FN float log_odds(float a) const { return span * a + tilt; }
};

/// Empty if the group's units are of another sort. It may wait for the device.
std::optional<TwoValued> two_valued(Backend& backend, const Group& group);
/// The same for a layer that is one group.
std::optional<TwoValued> two_valued(Backend& backend, const Layer& layer);

} // namespace harmonium
