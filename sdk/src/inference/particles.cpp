#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/particles.hpp>

namespace harmonium {

std::string Estimate::warning() const {
    return text(doubt, ", so log Z may be up to ", std::ceil(10 * (highest() - value)) / 10,
                " nats higher and every log p as much lower; raise inference.max_work");
}

double effective_count(std::span<const double> log_weights) {
    const double log_total = log_sum_exp(log_weights);
    double squares = 0;
    for (const double log_weight : log_weights) {
        squares += std::exp(2 * (log_weight - log_total));
    }
    return 1 / squares;
}

std::vector<double> shares_of(std::span<const int> labels, int count, std::span<const double> log_weights) {
    std::vector<double> shares(count);
    const double log_total = log_weights.empty() ? std::log(labels.size()) : log_sum_exp(log_weights);
    for (std::size_t state = 0; state < labels.size(); ++state) {
        shares[labels[state]] += std::exp((log_weights.empty() ? 0 : log_weights[state]) - log_total);
    }
    return shares;
}

std::vector<int> resample(std::span<const double> log_weights, int count, Random& random, Resampling how) {
    const bool is_systematic = how == Resampling::systematic;
    // Two uniforms make a point, since one has too few digits for millions of weights.
    std::vector<float> uniforms(is_systematic ? 1 : 2 * static_cast<std::size_t>(count));
    random.fill_uniform(view_of(uniforms));
    std::vector<double> points(count);
    for (std::size_t point = 0; point < points.size(); ++point) {
        points[point] = is_systematic ? (static_cast<double>(point) + uniforms[0]) / count
                                      : uniforms[2 * point] + (uniforms[2 * point + 1] - 0.5) * 0x1p-23;
    }
    std::ranges::sort(points);

    const double log_total = log_sum_exp(log_weights);
    const std::vector<int> order = random.permutation(count);
    std::vector<int> picks(count);
    int index = 0;
    double reached = std::exp(log_weights.front() - log_total);
    for (int point = 0; point < count; ++point) {
        while (index + 1 < std::ssize(log_weights) && reached < points[point]) {
            reached += std::exp(log_weights[++index] - log_total);
        }
        picks[order[point]] = index;
    }
    return picks;
}

double pareto_k(std::span<const double> log_weights) {
    const auto all = static_cast<double>(log_weights.size());
    const auto count = static_cast<int>(std::min(all / 5, 3 * std::sqrt(all)));
    if (count < 5) {
        return NAN;
    }
    std::vector<double> sorted(log_weights.begin(), log_weights.end());
    std::ranges::sort(sorted);
    std::vector<double> excess(sorted.end() - count, sorted.end());
    for (double& value : excess) {
        value = std::exp(value - sorted.back()) - std::exp(*(sorted.end() - count - 1) - sorted.back());
    }
    const double quartile = excess[(count + 2) / 4 - 1];
    if (!(quartile > 0)) {
        return NAN;
    }
    // With θ = -k / σ, the likeliest k is the mean of log(1 - θ x). θ is its posterior mean over a grid.
    const auto shape_at = [&](double theta) {
        double sum = 0;
        for (const double value : excess) {
            sum += std::log1p(-theta * value);
        }
        return sum / count;
    };
    const int points = 30 + static_cast<int>(std::sqrt(count));
    std::vector<double> thetas;
    std::vector<double> fits;
    for (int point = 1; point <= points; ++point) {
        const double theta = 1 / excess.back() + (1 - std::sqrt(points / (point - 0.5))) / (3 * quartile);
        const double shape = shape_at(theta);
        thetas.push_back(theta);
        fits.push_back(count * (std::log(-theta / shape) - shape - 1));
    }
    const double log_total = log_sum_exp(fits);
    double theta = 0;
    for (int point = 0; point < points; ++point) {
        theta += thetas[point] * std::exp(fits[point] - log_total);
    }
    return shape_at(theta);
}

} // namespace harmonium
