#pragma once

#include "differences.hpp"

namespace harmonium::columns {

/// A column without a base, and all that are differences from it or from each other. A missing cell among them is
/// *hidden* if a given one rests on it: the row then tells a sum of numbers, and none of them.
class Family {
  public:
    /// The members' cells, with the hidden ones filled in.
    struct Filled {
        std::array<double, largest_family> cells{};
        /// Of the volume that it stands for.
        double log_weight = 0;
        /// Of the numbers that the filled cells have made known, were those independent.
        double log_prior = 0;
        /// Grows with the numbers that samples never have.
        int oddness = 0;
    };

    static std::vector<Family> all_of(const Coding& coding);

    /// The root comes first, and each base before its differences.
    const std::vector<int>& columns() const { return columns_; }
    /// The root's cell; if that is hidden, a guess.
    double root_in(ConstMatrix row) const { return guessed(row).front(); }
    /// What to add to a row's log-density for its hidden cells, beside that of the root's guess. It is exact where the
    /// members' numbers are independent of all else.
    double log_chance_of_hidden(ConstMatrix row) const;

    /// None if no cell is hidden. A single one gets a value from each range in which the density is constant.
    std::vector<Filled> fill(ConstMatrix row, bool for_fills, Random* random) const;
    /// `count` of these by their prior, which stand for all.
    static std::vector<Filled> thinned(const std::vector<Filled>& all, int count, Random random);

  private:
    using Values = std::array<double, largest_family>;

    explicit Family(const Coding& coding) : coding_(&coding) {}

    int size() const { return static_cast<int>(columns_.size()); }
    const Column& column(int member) const { return coding_->columns[columns_[member]]; }
    Values cells_of(ConstMatrix row) const;
    Values guessed(ConstMatrix row) const;
    double number(const Values& cells, int member) const;
    std::vector<double> cuts_for(int member, const Values& cells) const;
    void fill_one(int member, const Filled& before, Random* random, std::vector<Filled>& out) const;

    const Coding* coding_;
    std::vector<int> columns_;
    /// Among the members; -1 for the root.
    std::vector<int> bases_;
};

} // namespace harmonium::columns
