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

void add_multiple(double* sum, double factor, const double* other, std::size_t size) {
#pragma omp simd
    for (std::size_t index = 0; index < size; ++index) {
        sum[index] += factor * other[index];
    }
}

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
    const Rows few = rows.select(evenly_spaced(std::clamp(1'000'000 / rows.width(), 50, 2000), rows.count()));
    Axes axes{Moments(few).mean, {}, {}};
    Random random(1, "axes");
    for (std::vector<float> start(rows.width()); std::ssize(axes.directions) < std::min(count, rows.width());) {
        random.fill_normal(view_of(start));
        axes.directions.emplace_back(start.begin(), start.end());
    }
    for (int iteration = 0; iteration < iterations; ++iteration) {
        std::vector<Direction> images(axes.directions.size(), Direction(rows.width()));
        for_each_centered(few, axes.mean, [&](const double* row) {
            for (std::size_t axis = 0; axis < images.size(); ++axis) {
                add_multiple(images[axis].data(), dot(row, axes.directions[axis].data(), rows.width()) / few.count(),
                             row, rows.width());
            }
        });
        axes.variances = orthonormalise(images);
        axes.directions = std::move(images);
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
