#pragma once

#include "bins.hpp"

#include <cmath>
#include <functional>
#include <harmonium/data/table.hpp>
#include <optional>

namespace harmonium::columns {

/// The values that a column under a real-valued unit can hold.
struct Steps {
    Lattice lattice;
    double low = -1e300;
    double high = 1e300;

    double nearest(double value) const;
};

/// What the training rows have in one column of numbers.
class Marginal {
  public:
    struct Cell {
        float value;
        float copies;
        float weight;
    };

    /// There is at least one cell. `most_bins` is as for Bins. Without a lattice, it finds that of the values.
    Marginal(std::vector<Cell> cells, int most_bins, const Lattice* lattice);

    Bins bins() const { return {lattice_, values_, most_bins_}; }
    /// They keep the sign that all values have, stay within 0 and `full` if all values do, and end at an extreme
    /// that many rows have.
    Steps steps(double full) const;
    /// Whether it has few values, or held-out ones are likelier under bins than under a normal distribution.
    bool favours_bins() const;

    /// Its extreme, if that makes the lattice so coarse that most values fall together.
    std::optional<float> swamped_by;

  private:
    /// The sum of log p under bins less that under a normal distribution, for `held` and fitted on `rest`.
    double gain(std::span<const Occurrence> rest, std::span<const Occurrence> held) const;

    Lattice lattice_;
    std::vector<Occurrence> values_;
    int most_bins_;
};

/// Visits these columns, but for those without a value. Some may have their `lattices` given.
void for_each_marginal(const Table& training, std::span<const int> columns,
                       const std::function<void(int col, const Marginal& marginal)>& visit,
                       const std::map<int, Lattice>& lattices = {});

} // namespace harmonium::columns
