#pragma once

#include <cstdint>
#include <span>

namespace harmonium {

/// Evenly spaced numbers, origin + index * step, among which a column's values lie.
struct Lattice {
    double step = 1;
    double origin = 0;

    /// The coarsest that holds these rising values, as their shortest decimals spell them. It is no finer than seven
    /// digits of the smallest, nor than thirteen of the largest.
    static Lattice of(std::span<const float> values);

    std::int64_t index(double value) const;
    double value(double index) const { return origin + index * step; }
};

/// The number that a float's shortest decimals spell, which is the one that its file had.
double as_written(float value);

/// The largest power of ten that is not above a positive number.
double decade_of(double size);

} // namespace harmonium
