#pragma once

#include "engine/model/densities.hpp"
#include "tools/answers/answers.hpp"

#include <harmonium/compute/ops.hpp>

namespace harmonium {

/// A row in which a column that is modelled by its difference has a cell, and its base has none. Every answer about it
/// is a sum over the values of that base.
class HiddenBases {
  public:
    /// Nothing for any other row. The last two are as for ColumnCoding::completions.
    static std::optional<HiddenBases> of(const Inquiry& inquiry, int position, bool for_fills = false,
                                         Random* random = nullptr);

    /// log p + log Z of the row's cells and any given label, in the table's own units.
    double log_weight() const { return log_sum_exp(terms(weights_of_split())); }

    /// The distinct rows that the model gets for it.
    const Split& split() const { return split_; }
    /// For the other missing cells of each of those.
    GapEffort effort() const;
    /// The row's filling, from those of `split`, which are empty if it has no other missing cell.
    Filling mixed(const std::vector<Filling>& fillings, int draws, Random& random) const;

  private:
    HiddenBases(const Inquiry& inquiry, int position, Completions completions);

    std::vector<double> weights_of_split() const;
    /// Each completion's term of the sum, given the model's log-weights of `split`.
    std::vector<double> terms(const std::vector<double>& of_split) const;

    const Inquiry& inquiry_;
    int position_;
    Rows completions_;
    Split split_;
    /// For each completion: its row of `split`, and its own weight.
    std::vector<int> encodings_;
    std::vector<double> log_weights_;
};

} // namespace harmonium
