#pragma once

#include <harmonium/data/table.hpp>

namespace harmonium::columns {

/// Columns of bits of which at most one is on: one categorical variable in disguise. Its states are the columns, and
/// then "none". Gibbs sampling bit by bit could hardly move in it.
struct ExclusiveBits {
    /// Rising.
    std::vector<int> columns;
    /// The chance that is left for rows with more than one on.
    double broken = 0;

    int states() const { return static_cast<int>(columns.size()) + 1; }
    /// That of the first bit that is on; NaN if any is missing.
    float state_of(ConstMatrix row) const;
    /// What to add to the log-probability of that state, for these very bits.
    double log_chance(ConstMatrix row) const;
    /// Where a bit is missing: the states that the others rule out.
    std::vector<int> ruled_out(ConstMatrix row) const;
};

/// None unless they take in a third of the columns of bits, since far clusters make a few bits exclusive too.
std::vector<ExclusiveBits> find_exclusive_bits(const Table& data);

} // namespace harmonium::columns
