#pragma once

#include <functional>
#include <harmonium/training.hpp>

namespace harmonium {

/// From now on the config's optimizer steps at filter(rate) where it is asked for `rate`. A later filter runs first.
void filter_rate(TrainingConfig& config, std::function<float(float rate)> filter);

} // namespace harmonium
