#pragma once

#include <harmonium/machine/rows.hpp>
#include <optional>

namespace harmonium {

/// A cluster of the data, with its share of the rows and of the model's samples.
struct ClusterShare {
    double of_rows;
    double of_samples;
    /// Into how many clusters the rows were cut.
    int clusters;
    /// The squared distance between the mean of its rows and that of its samples, less what chance gives, as a share of
    /// their variance; and what chance gives. Both are 0 for too few rows or samples.
    double offset = 0;
    double chance = 0;
};

/// What counts as a wrong share: off by over `gap` or by a factor of 3, and by a likelihood ratio that is worth so many
/// standard errors.
struct Miss {
    double gap;
    double errors;
};

/// The rows, cut into two to eight clusters by k-means on their leading principal axes, beside a model's samples.
class ClusterShares {
  public:
    /// The samples are worth `effective` exact ones.
    ClusterShares(const Rows& rows, const Rows& samples, double effective);

    /// The cluster whose share the samples miss most, in the coarsest cut where they miss one by at least `least`.
    std::optional<ClusterShare> misplaced(Miss least) const;
    /// The cluster whose samples are least like its rows, if they are clearly unlike them.
    std::optional<ClusterShare> distorted() const;

  private:
    /// Cut by cut, from the coarsest.
    std::vector<ClusterShare> shares_;
    int rows_;
    double effective_;
};

} // namespace harmonium
