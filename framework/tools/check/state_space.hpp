#pragma once

#include <harmonium/machine/layer.hpp>

namespace harmonium::check {

/// Every row that a layer of discrete units can have, or a grid that reaches far beyond real data.
struct StateSpace {
    Rows points;
    /// The volume that each point stands for.
    double cell = 1;

    /// Only rows that begin with `given`. Throws an InputError if there are too many.
    StateSpace(Backend& backend, const Layer& layer, const Moments& data, std::span<const float> given);
};

} // namespace harmonium::check
