#pragma once

#include <harmonium/machine/gaps.hpp>

namespace harmonium {

/// The ability of a model to take DataShape::given: it models the other columns of each row, given those covariates.
class Conditional {
  public:
    using Visit = std::function<void(int position, const RowPosterior& posterior, double share)>;

    virtual ~Conditional() = default;

    /// log p of each position's modelled cells, with all missing ones summed out. It counts the loader's
    /// `unsettled_rows`.
    virtual std::vector<double> log_probabilities(BatchLoader& rows) const = 0;
    /// The same under independent columns that have the same covariates, and are fitted to the training rows.
    virtual std::vector<double> independent_log_probabilities(const Split& training, BatchLoader& rows) const = 0;

    /// A machine whose visible units hold the modelled columns, in their order.
    virtual const Rbm& modelled() const = 0;
    /// Visits each position that has gaps among those, with their posterior over the units of that machine. Where a
    /// covariate is missing it is a mixture, whose parts come one after another, with shares that sum to 1.
    virtual void for_each_posterior(BatchLoader& rows, const Visit& visit) const = 0;
};

} // namespace harmonium
