#pragma once

#include "unknowns.hpp"

#include <harmonium/machine/batch_loader.hpp>

namespace harmonium::conditional {

/// Parts a row into its modelled columns and its covariates. Those become *features*: a number or the states of a
/// category, less their means and whitened, since lags of one series are nearly the same.
/// Missing ones follow a linear regression on the others, with normal errors where they are numbers.
class Covariates {
  public:
    /// `given` are rising columns among those of the groups.
    Covariates(const std::vector<Group>& groups, std::span<const int> given);

    const std::vector<Group>& modelled() const { return modelled_; }
    int modelled_columns() const { return static_cast<int>(kept_.size()); }
    int features() const { return static_cast<int>(mean_.size()); }

    void fit(const Split& training);
    /// Training takes the regression's means for the covariates that these rows lack. The model is then one given
    /// those means, so its answers take them too.
    void note_gaps(const Rows& training);
    /// The modelled columns alone, and those followed by the features' means.
    Rows modelled_of(const Rows& rows) const;
    Rows joined(const Rows& rows) const;
    Unknowns unknowns_of(ConstMatrix cells) const;

    void state(State& state);

  private:
    struct Column {
        int place;
        /// Of a category; 0 for a number.
        int states;
        /// Its first feature.
        int first;
        Support support;

        int size() const { return std::max(states, 1); }
    };
    class Regression;

    void write_raw_features(ConstMatrix row, float* features) const;
    Rows raw_features(const Rows& rows) const;
    /// A row without the states that no training row has had, of which the model knows nothing.
    std::vector<float> learned(ConstMatrix row) const;
    /// From raw features, with 0 for the missing ones.
    std::vector<float> standardised(ConstMatrix row) const;
    std::vector<float> whitened(std::vector<float> values) const;

    std::vector<Group> modelled_;
    std::vector<int> kept_;
    std::vector<Column> given_;
    std::vector<float> mean_;
    std::vector<float> scale_;
    /// The lower Cholesky factor of the features' correlations, row by row; or nothing, if they are too many.
    std::vector<float> factor_;
    /// The rising places of the covariates whose means training has taken.
    std::vector<int> filled_;
};

} // namespace harmonium::conditional
