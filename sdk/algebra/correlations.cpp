#include <harmonium/toolkit/detail/correlations.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace harmonium {
namespace {

using algebra::Dense;

double weight_at(std::span<const float> weights, int row) { return weights.empty() ? 1 : weights[row]; }

/// Each from the rows that have both cells. `work` gets the multiply-adds of one turn of `refined`.
Dense pairwise(const Rows& scores, std::span<const float> weights, double& work) {
    const int count = scores.width();
    Dense sums(count, count);
    Dense totals(count, count);
    work = 10 * std::pow(count, 3);
    scores.for_each_block([&](int first, ConstMatrix block) {
        Dense values(block.rows, count);
        Dense present(block.rows, count);
        for (int row = 0; row < block.rows; ++row) {
            const double root = std::sqrt(weight_at(weights, first + row));
            int missing = count;
            for (int i = 0; i < count; ++i) {
                if (!std::isnan(block(row, i))) {
                    values(row, i) = root * block(row, i);
                    present(row, i) = root;
                    --missing;
                }
            }
            work += std::pow(missing, 3) + 1.0 * count * count;
        }
        algebra::add_scatter(sums, values);
        algebra::add_scatter(totals, present);
    });
    std::ranges::transform(sums.values(), totals.values(), sums.values().begin(),
                           [](double sum, double total) { return total > 0 ? sum / total : 0; });
    return sums;
}

/// With its eigenvalues raised to `least`.
Dense inverse_of(const Dense& symmetric, double least) {
    algebra::Spectrum spectrum = algebra::spectrum_of(symmetric);
    std::ranges::for_each(spectrum.values, [least](double& value) { value = 1 / std::max(value, least); });
    return algebra::product(spectrum.axes, spectrum.axes.scaled_rows(spectrum.values), algebra::Flip::left);
}

/// The inverse of a block of a positive definite matrix, by Gauss and Jordan.
Dense inverse_block(const Dense& whole, std::span<const int> places) {
    const int size = static_cast<int>(places.size());
    Dense block(size, size);
    for (int at = 0; at < size * size; ++at) {
        block.values()[at] = whole(places[at / size], places[at % size]);
    }
    for (int pivot = 0; pivot < size; ++pivot) {
        const double scale = 1 / std::exchange(block(pivot, pivot), 1);
        std::ranges::for_each(block.row(pivot), [scale](double& value) { value *= scale; });
        for (int row = 0; row < size; ++row) {
            const double factor = row == pivot ? 0 : std::exchange(block(row, pivot), 0);
            std::ranges::transform(block.row(row), block.row(pivot), block.row(row).begin(),
                                   [factor](double own, double other) { return own - factor * other; });
        }
    }
    return block;
}

/// Gives a row's missing cells their means under a normal distribution, and adds their covariance to `sums`.
void expect(std::span<double> row, const Dense& precision, double weight, Dense& sums) {
    std::vector<int> missing;
    for (int i = 0; i < std::ssize(row); ++i) {
        if (std::isnan(row[i])) {
            missing.push_back(i);
            row[i] = 0;
        }
    }
    const Dense covariance = inverse_block(precision, missing);
    std::vector<double> pulls(missing.size());
    std::ranges::transform(missing, pulls.begin(), [&](int i) {
        return -std::inner_product(row.begin(), row.end(), precision.row(i).begin(), 0.0);
    });
    for (int i = 0; i < covariance.rows(); ++i) {
        row[missing[i]] = std::inner_product(pulls.begin(), pulls.end(), covariance.row(i).begin(), 0.0);
        for (int l = 0; l <= i; ++l) {
            sums(missing[i], missing[l]) += weight * covariance(i, l);
        }
    }
}

/// One turn of expectation maximisation.
Dense refined(const Dense& precision, const Rows& scores, std::span<const float> weights) {
    Dense sums(scores.width(), scores.width());
    scores.for_each_block([&](int first, ConstMatrix block) {
        Dense values(block);
        for (int row = 0; row < block.rows; ++row) {
            const double weight = weight_at(weights, first + row);
            expect(values.row(row), precision, weight, sums);
            std::ranges::for_each(values.row(row), [root = std::sqrt(weight)](double& value) { value *= root; });
        }
        algebra::add_scatter(sums, values);
    });
    for (int i = 0; i < sums.rows(); ++i) {
        for (int l = 0; l < i; ++l) {
            sums(i, l) /= std::max(std::sqrt(sums(i, i) * sums(l, l)), 1e-300);
        }
    }
    for (int i = 0; i < sums.rows(); ++i) {
        sums(i, i) = 1;
    }
    return sums;
}

} // namespace

// Pairs that come from different rows contradict each other by about 1 / √rows, which hides every tighter relation.
Dense correlations_of(const Rows& scores, std::span<const float> weights) {
    constexpr double most_work = 2e9;
    double work = 0;
    Dense correlations = pairwise(scores, weights, work);
    const int turns = scores.has_gaps() ? static_cast<int>(std::min(most_work / work, 20.0)) : 0;
    for (int turn = 0; turn < turns; ++turn) {
        correlations = refined(inverse_of(correlations, turn == 0 ? 0.05 : 1e-3), scores, weights);
    }
    return correlations;
}

} // namespace harmonium
