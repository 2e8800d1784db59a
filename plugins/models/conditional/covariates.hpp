#pragma once

#include <harmonium/machine/batch_loader.hpp>

namespace harmonium::conditional {

/// Parts a row into its modelled columns and its covariates. Those become *features*: a number or the states of a
/// category, less their means and whitened, since lags of one series are nearly the same. A missing one is its mean.
class Covariates {
  public:
    /// `given` are rising columns among those of the groups.
    Covariates(const std::vector<Group>& groups, std::span<const int> given);

    const std::vector<Group>& modelled() const { return modelled_; }
    int modelled_columns() const { return static_cast<int>(kept_.size()); }
    int features() const { return static_cast<int>(mean_.size()); }

    void fit(const Split& training);
    /// The modelled columns alone, and those followed by the features.
    Rows modelled_of(const Rows& rows) const;
    Rows joined(const Rows& rows) const;

    void state(State& state);

  private:
    struct Column {
        int place;
        /// Of a category; 0 for a number.
        int states;
    };

    /// Without the whitening.
    std::vector<float> standardised(ConstMatrix row) const;
    Rows raw_features(const Rows& rows) const;

    std::vector<Group> modelled_;
    std::vector<int> kept_;
    std::vector<Column> given_;
    std::vector<float> mean_;
    std::vector<float> scale_;
    /// The lower Cholesky factor of the features' correlations, row by row; or nothing, if they are too many.
    std::vector<float> factor_;
};

} // namespace harmonium::conditional
