#include <algorithm>
#include <cmath>
#include <harmonium/inference/partition.hpp>
#include <harmonium/machine/batch_loader.hpp>

namespace harmonium {
namespace {

double squared_distance(const std::vector<double>& first, const std::vector<double>& second) {
    double sum = 0;
    for (std::size_t axis = 0; axis < first.size(); ++axis) {
        sum += math::square(first[axis] - second[axis]);
    }
    return sum;
}

} // namespace

Partition::Partition(const Rows& rows)
    : axes_(leading_axes(rows, most_clusters)), points_(points_of(rows)), centers_(1, Point(axes_.directions.size())) {}

std::vector<Partition::Point> Partition::points_of(const Rows& rows) const {
    const std::vector<double> places = axes_.project(rows);
    const auto size = std::ssize(axes_.directions);
    std::vector<Point> points;
    points.reserve(rows.count());
    for (int row = 0; row < rows.count(); ++row) {
        points.emplace_back(places.begin() + row * size, places.begin() + (row + 1) * size);
    }
    return points;
}

// The new center is the best of a few evenly spaced rows.
double Partition::add_cluster() {
    const double before = scatter();
    std::vector<double> distances;
    distances.reserve(points_.size());
    for (const Point& point : points_) {
        distances.push_back(squared_distance(point, centers_[nearest(point)]));
    }
    int best = 0;
    double best_gain = -1;
    for (const int candidate : evenly_spaced(40, static_cast<int>(points_.size()))) {
        double gain = 0;
        for (std::size_t row = 0; row < points_.size(); ++row) {
            gain += std::max(distances[row] - squared_distance(points_[row], points_[candidate]), 0.0);
        }
        if (gain > best_gain) {
            best = candidate;
            best_gain = gain;
        }
    }
    centers_.push_back(points_[best]);
    for (int step = 0; step < 10; ++step) {
        move_centers();
    }
    return before > 0 ? 1 - scatter() / before : 0;
}

std::vector<int> Partition::assign(const Rows& rows) const {
    std::vector<int> clusters;
    for (const Point& point : points_of(rows)) {
        clusters.push_back(nearest(point));
    }
    return clusters;
}

std::vector<Rows> Partition::cut(const Rows& rows) const {
    std::vector<std::vector<int>> members(count());
    int row = 0;
    for (const int cluster : assign(rows)) {
        members[cluster].push_back(row++);
    }
    std::vector<Rows> clusters;
    for (const std::vector<int>& own : members) {
        if (!own.empty()) {
            clusters.push_back(rows.select(own));
        }
    }
    return clusters;
}

int Partition::nearest(const Point& point) const {
    const auto distance = [&](const Point& center) { return squared_distance(point, center); };
    return static_cast<int>(std::ranges::min_element(centers_, {}, distance) - centers_.begin());
}

double Partition::scatter() const {
    double sum = 0;
    for (const Point& point : points_) {
        sum += squared_distance(point, centers_[nearest(point)]);
    }
    return sum;
}

void Partition::move_centers() {
    std::vector sums(centers_.size(), Point(axes_.directions.size()));
    std::vector<int> sizes(centers_.size());
    for (const Point& point : points_) {
        const int cluster = nearest(point);
        ++sizes[cluster];
        std::ranges::transform(sums[cluster], point, sums[cluster].begin(), std::plus());
    }
    for (int cluster = 0; cluster < count(); ++cluster) {
        if (sizes[cluster] > 0) {
            std::ranges::transform(sums[cluster], centers_[cluster].begin(),
                                   [&](double sum) { return sum / sizes[cluster]; });
        }
    }
}

std::optional<Partition> modes_of(const Rows& rows) {
    std::optional<Partition> finest;
    for (Partition partition(rows); partition.can_grow();) {
        if (partition.add_cluster() >= Partition::least_drop) {
            finest = partition;
        }
    }
    return finest;
}

std::vector<Rows> clusters_of(const Rows& rows, int most) {
    if (rows.count() == 0) {
        return {};
    }
    Partition partition(rows);
    while (partition.can_grow() && partition.count() < std::min(most, rows.count())) {
        partition.add_cluster();
    }
    return partition.cut(rows);
}

std::vector<Rows> far_clusters(const Rows& rows) {
    Partition partition(rows);
    bool is_far = false;
    while (partition.can_grow()) {
        is_far = partition.add_cluster() > 2 * Partition::least_drop || is_far;
    }
    return is_far ? partition.cut(rows) : std::vector<Rows>();
}

} // namespace harmonium
