#pragma once

#include "coding.hpp"

namespace harmonium::columns {

/// Sums over missing cells are approximate in long chains of differences, and errors add up along them in samples.
inline constexpr int largest_family = 4;

/// A column of many distinct numbers, which has its steps and its bins.
struct Candidate {
    int col;
    /// Whether it keeps those bins in any case.
    bool is_binned;
};

/// Bins cannot show that a departure is a few days after an arrival, among dates that span years. So a column that
/// another bounds or nearly determines gets that one as its base, and the bins of its difference from it. The Jacobian
/// is 1. This gives, for each column, whether it has a base or is one.
std::vector<bool> take_differences(Coding& coding, const Table& training, std::span<const Candidate> candidates);

/// A column's cell less its base's and its lead, in a row of the table.
double difference_at(const Coding& coding, int col, ConstMatrix row);

} // namespace harmonium::columns
