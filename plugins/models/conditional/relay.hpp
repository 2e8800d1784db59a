#pragma once

#include <harmonium/machine/layer.hpp>

namespace harmonium::conditional {

/// Hidden units that carry covariates over to the visible side, so that a conditional machine is a bipartite one.
///
/// The first `count` have a clamped covariate u as their input, and stay 0. Each of the second `count` takes the value
/// of its partner's input, so that with its own input x'a it adds u x'a to -E.
Group relay_group(Backend& backend, int count);

} // namespace harmonium::conditional
