#pragma once

#include <harmonium/compute/array.hpp>

namespace harmonium::bm {

/// -E(s) = a'd + d'J d / 2 with d = s - μ, over units that are `low` or `low + span`. The visible ones come first.
struct Energy {
    ConstMatrix bias;
    ConstMatrix offsets;
    /// J above its diagonal.
    ConstMatrix couplings;
    /// The variable that each unit belongs to. The units of one category's states are not coupled.
    View<const int> variables;
    float low = 0;
    float span = 1;
};

} // namespace harmonium::bm
