#pragma once

#include <harmonium/machine/rbm.hpp>
#include <optional>

namespace harmonium {

/// Z is sure to be finite if either side is bounded, and training keeps it so for factors over Gaussian units
/// (factors.hpp). Otherwise this names an unbounded group of each, such as "poisson visible and drelu hidden units".
std::optional<std::string> unbounded_pair(const Rbm& rbm);

} // namespace harmonium
