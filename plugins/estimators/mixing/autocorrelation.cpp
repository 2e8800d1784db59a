#include "autocorrelation.hpp"

#include <algorithm>
#include <harmonium/compute/view.hpp>
#include <numeric>

namespace harmonium::mixing {
namespace {

/// Of centered series, one in each row.
double autocovariance(ConstMatrix series, int lag) {
    double total = 0;
    for (int row = 0; row < series.rows; ++row) {
        const float* values = series.row(row).data;
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int step = lag; step < series.cols; ++step) {
            sum += values[step] * values[step - lag];
        }
        total += sum;
    }
    return total / series.rows / (series.cols - lag);
}

std::vector<float> centered(std::vector<float> values) {
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    std::ranges::transform(values, values.begin(), [mean](float value) { return static_cast<float>(value - mean); });
    return values;
}

/// The autocovariances summed over all lags, for as long as those of two neighbouring lags have a positive sum
/// (Geyer 1992). Where that takes many, the means of pairs of steps have half that sum within half the lags.
double long_run_variance(Matrix series) {
    constexpr int most_lags = 32;
    for (double scale = 1;; scale *= 2) {
        double sum = -autocovariance(series, 0);
        for (int lag = 0; lag + 1 < std::min(most_lags, series.cols / 2 + 1); lag += 2) {
            const double pair = autocovariance(series, lag) + autocovariance(series, lag + 1);
            if (pair <= 0) {
                return scale * sum;
            }
            sum += 2 * pair;
        }
        if (series.cols <= 2 * most_lags) {
            return scale * sum;
        }
        series.cols /= 2;
        for (int row = 0; row < series.rows; ++row) {
            for (int step = 0; step < series.cols; ++step) {
                series(row, step) = (series(row, 2 * step) + series(row, 2 * step + 1)) / 2;
            }
        }
    }
}

} // namespace

Trace::Trace(int chains, int steps)
    : chains_(chains), steps_(steps), values_(static_cast<std::size_t>(chains) * steps) {}

void Trace::add(std::span<const double> values, std::span<const float> weights) {
    origin_ = means_.empty() ? values.front() : origin_;
    is_weighted_ = is_weighted_ || !weights.empty();
    double sum = 0;
    for (std::size_t sample = 0; sample < values.size(); ++sample) {
        sum += (weights.empty() ? 1 : weights[sample]) * (values[sample] - origin_);
    }
    for (int chain = 0; chain < chains_; ++chain) {
        view_of(values_, chains_, steps_)(chain, static_cast<int>(means_.size())) =
            static_cast<float>(values[chain % values.size()] - origin_);
    }
    means_.push_back(static_cast<float>(sum / static_cast<double>(values.size())));
}

// The steps' means tell the same with far more noise, but also for chains that are weighed, or that copy each other
// and change places.
double Trace::autocorrelation_time() const {
    constexpr double beyond_noise = 3;
    std::vector<float> values = centered(values_);
    std::vector<float> means = centered(means_);
    const double variance = autocovariance(view_of(values, chains_, steps_), 0);
    if (variance == 0) {
        return steps_;
    }
    const double of_chains = long_run_variance(view_of(values, chains_, steps_)) / variance;
    const double of_means = chains_ * long_run_variance(view_of(means)) / variance;
    return std::max(is_weighted_ || of_means > beyond_noise * of_chains ? of_means : of_chains, 1.0 / steps_);
}

} // namespace harmonium::mixing
