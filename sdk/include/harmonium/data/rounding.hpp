#pragma once

#include <harmonium/data/table.hpp>
#include <utility>
#include <vector>

namespace harmonium {

/// Rounds a reader's numbers to float32, and finds the columns in which that makes distinct ones equal, as it does
/// to time stamps. It judges by the first 65,536 numbers.
class Rounding {
  public:
    float operator()(int col, double value) {
        if (seen_.size() < most_seen) {
            seen_.emplace_back(col, value);
        }
        return static_cast<float>(value);
    }

    /// Adds a warning to the rows that were made of these numbers, if one is due.
    void report(Table& data);

  private:
    static constexpr std::size_t most_seen = 1U << 16U;

    std::vector<std::pair<int, double>> seen_;
};

} // namespace harmonium
