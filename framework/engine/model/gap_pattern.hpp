#pragma once

#include "engine/io/json.hpp"

#include <harmonium/source.hpp>

namespace harmonium {

/// Where a table's cells are missing. Columns are taken from the fullest on, and each has a chance of a gap that
/// depends on up to two earlier ones: on their words or sizes, or just on whether they are missing too.
class GapPattern {
  public:
    /// No cell is ever missing.
    GapPattern() = default;
    explicit GapPattern(const Table& training);
    /// From what `json` gave. Throws an InputError unless that suits the width.
    GapPattern(const nlohmann::json& saved, int width);
    Json json() const;

    bool empty() const { return rules_.empty(); }
    /// The same rows, in the file's own columns, with gaps.
    Rows blank(const Rows& rows, Random& random) const;

  private:
    /// A column's cell as one of a few states: how many cuts lie below it, or one more if it is missing.
    struct Cause {
        int column;
        std::vector<float> cuts;

        std::size_t states() const { return cuts.size() + 2; }
        std::size_t state(ConstMatrix row) const;
    };

    struct Rule {
        int column;
        std::vector<Cause> causes{};
        /// For each combination of their states.
        std::vector<float> chances{};

        std::size_t combinations() const;
        std::size_t combination(ConstMatrix row) const;
        /// Sets the chances, and gives the log-likelihood less Schwarz's penalty.
        double fit(ConstMatrix rows, double usual);
    };

    std::vector<Rule> rules_;
};

} // namespace harmonium
