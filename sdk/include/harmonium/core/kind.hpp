#pragma once

#include <cstdint>

namespace harmonium {

enum class Kind : std::uint8_t {
    unit,
    statistics,
    sampler,
    estimator,
    preprocessor,
    source,
    optimizer,
    model,
    backend,
    executor,
    inference,
    penalty,
    schedule,
    tuner
};

} // namespace harmonium
