#include <harmonium/inference/axes.hpp>

#include <algorithm>
#include <cmath>
#include <harmonium/compute/random.hpp>
#include <harmonium/machine/batch_loader.hpp>

namespace harmonium {
namespace {

using Direction = std::vector<double>;

double dot(const double* left, const double* right, std::size_t size) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t index = 0; index < size; ++index) {
        sum += left[index] * right[index];
    }
    return sum;
}

template <class T> void add_multiple(double* sum, double factor, const T* other, std::size_t size) {
#pragma omp simd
    for (std::size_t index = 0; index < size; ++index) {
        sum[index] += factor * other[index];
    }
}

/// The covariance of some rows, as what it does to directions. It keeps the cells that differ from their column's
/// smallest value, since bits and categories have few of those.
class Covariance {
  public:
    static constexpr std::size_t lanes = 8;

    Covariance(const Rows& rows, const Moments& moments) : excess_(moments.mean) {
        std::ranges::transform(excess_, moments.minimum, excess_.begin(), std::minus());
        rows.for_each_block([&](int /*first*/, ConstMatrix block) {
            for (int row = 0; row < block.rows; ++row) {
                for (int col = 0; col < block.cols; ++col) {
                    if (block(row, col) != moments.minimum[col]) {
                        cells_.emplace_back(col, double{block(row, col)} - moments.minimum[col]);
                    }
                }
                ends_.push_back(cells_.size());
            }
        });
    }

    void multiply(std::vector<Direction>& directions) const {
        for (std::size_t first = 0; first < directions.size(); first += lanes) {
            multiply_some(std::span(directions).subspan(first, std::min(lanes, directions.size() - first)));
        }
    }

  private:
    using Lanes = std::array<double, lanes>;

    // The places along a direction have the mean 0, so the rows that they multiply need no centering.
    void multiply_some(std::span<Direction> directions) const {
        std::vector<std::array<float, lanes>> by_column(excess_.size());
        std::vector<Lanes> sums(excess_.size());
        Lanes origin{};
        for (std::size_t col = 0; col < excess_.size(); ++col) {
            std::ranges::transform(directions, by_column[col].begin(),
                                   [col](const Direction& own) { return static_cast<float>(own[col]); });
            add_multiple(origin.data(), -excess_[col], by_column[col].data(), lanes);
        }
        std::size_t begin = 0;
        for (const std::size_t end : ends_) {
            const auto cells = std::span(cells_).subspan(begin, end - begin);
            Lanes places = origin;
            for (const auto& [col, value] : cells) {
                add_multiple(places.data(), value, by_column[col].data(), lanes);
            }
            for (const auto& [col, value] : cells) {
                add_multiple(sums[col].data(), value, places.data(), lanes);
            }
            begin = end;
        }
        for (std::size_t lane = 0; lane < directions.size(); ++lane) {
            std::ranges::transform(sums, directions[lane].begin(),
                                   [&](const Lanes& own) { return own[lane] / static_cast<double>(ends_.size()); });
        }
    }

    /// Each column's mean less its smallest value.
    std::vector<double> excess_;
    std::vector<std::pair<int, double>> cells_;
    std::vector<std::size_t> ends_;
};

void for_each_centered(const Rows& rows, const std::vector<double>& mean,
                       const std::function<void(const double* row)>& visit) {
    std::vector<double> centered(mean.size());
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            std::transform(block.row(row).data, block.row(row).data + block.cols, mean.begin(), centered.begin(),
                           std::minus());
            visit(centered.data());
        }
    });
}

/// Gram-Schmidt. It drops a vector of which only rounding is left, and gives the lengths of the others.
std::vector<double> orthonormalise(std::vector<Direction>& vectors) {
    std::vector<Direction> kept;
    std::vector<double> lengths;
    for (Direction& vector : vectors) {
        for (const Direction& earlier : kept) {
            add_multiple(vector.data(), -dot(vector.data(), earlier.data(), vector.size()), earlier.data(),
                         vector.size());
        }
        const double length = std::sqrt(dot(vector.data(), vector.data(), vector.size()));
        if (length > (lengths.empty() ? 0 : 1e-10 * lengths.front())) {
            std::ranges::transform(vector, vector.begin(), [length](double value) { return value / length; });
            kept.push_back(std::move(vector));
            lengths.push_back(length);
        }
    }
    vectors = std::move(kept);
    return lengths;
}

} // namespace

std::vector<double> Axes::project(const Rows& rows) const {
    std::vector<double> coordinates;
    for_each_centered(rows, mean, [&](const double* row) {
        for (const Direction& direction : directions) {
            coordinates.push_back(dot(row, direction.data(), direction.size()));
        }
    });
    return coordinates;
}

// Orthogonal iteration. Axes of nearly equal variance stay mixed, which neither a picture nor a clustering minds.
Axes leading_axes(const Rows& rows, int count) {
    constexpr int iterations = 12;
    Axes axes;
    const Covariance covariance = [&] {
        const Rows few = rows.select(evenly_spaced(std::clamp(1'000'000 / rows.width(), 50, 2000), rows.count()));
        const Moments moments(few);
        axes.mean = moments.mean;
        return Covariance(few, moments);
    }();
    Random random(1, "axes");
    for (std::vector<float> start(rows.width()); std::ssize(axes.directions) < std::min(count, rows.width());) {
        random.fill_normal(view_of(start));
        axes.directions.emplace_back(start.begin(), start.end());
    }
    for (int iteration = 0; iteration < iterations; ++iteration) {
        covariance.multiply(axes.directions);
        axes.variances = orthonormalise(axes.directions);
    }
    for (std::size_t axis = 1; axis < axes.variances.size(); ++axis) {
        for (std::size_t at = axis; at > 0 && axes.variances[at] > axes.variances[at - 1]; --at) {
            std::swap(axes.variances[at], axes.variances[at - 1]);
            std::swap(axes.directions[at], axes.directions[at - 1]);
        }
    }
    return axes;
}

} // namespace harmonium
