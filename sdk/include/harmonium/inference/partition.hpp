#pragma once

#include <harmonium/inference/axes.hpp>
#include <optional>

namespace harmonium {

/// k-means on the leading principal axes of some rows, with one more cluster at a time. It draws no random number.
class Partition {
  public:
    static constexpr int most_clusters = 8;
    /// Halving a single round cloud in 8 dimensions takes 8% off its scatter. A new cluster that takes off less than
    /// this is a slice of a mode, and no mode.
    static constexpr double least_drop = 0.15;

    /// One cluster.
    explicit Partition(const Rows& rows);

    int count() const { return static_cast<int>(centers_.size()); }
    bool can_grow() const { return !axes_.directions.empty() && count() < most_clusters; }
    /// Gives the share by which the squared distances to the centers fall.
    double add_cluster();
    /// The cluster of each of these rows, or of any others.
    std::vector<int> assign(const Rows& rows) const;
    /// The rows of each cluster that has any.
    std::vector<Rows> cut(const Rows& rows) const;

  private:
    using Point = std::vector<double>;

    std::vector<Point> points_of(const Rows& rows) const;
    int nearest(const Point& point) const;
    double scatter() const;
    void move_centers();

    Axes axes_;
    std::vector<Point> points_;
    std::vector<Point> centers_;
};

/// The finest cut of the rows whose last cluster is still a mode, and no slice of one; or none.
std::optional<Partition> modes_of(const Rows& rows);

/// The rows in up to `most` clusters, be those modes or slices of one.
std::vector<Rows> clusters_of(const Rows& rows, int most);

/// The rows in the most clusters, if any one of those takes off twice `least_drop`, as it does across a gap; otherwise
/// none.
std::vector<Rows> far_clusters(const Rows& rows);

} // namespace harmonium
