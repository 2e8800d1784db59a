#pragma once

#include <harmonium/machine/gaps.hpp>

namespace harmonium {

/// The ability of a model to take DataShape::given: it models the other columns of each row, given those covariates.
class Conditional {
  public:
    virtual ~Conditional() = default;

    /// log p of each position's modelled cells, with their gaps summed out. It counts the loader's `unsettled_rows`.
    virtual std::vector<double> log_probabilities(BatchLoader& rows) const = 0;
    /// The same under independent columns that have the same covariates, and are fitted to the training rows.
    virtual std::vector<double> independent_log_probabilities(const Split& training, BatchLoader& rows) const = 0;

    /// A machine whose visible units hold the modelled columns, in their order.
    virtual const Rbm& modelled() const = 0;
    /// Visits each position that has gaps among those, with their posterior over the units of that machine.
    virtual void for_each_posterior(BatchLoader& rows,
                                    const std::function<void(int position, const RowPosterior&)>& visit) const = 0;
};

} // namespace harmonium
