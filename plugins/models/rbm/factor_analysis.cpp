#include "factor_analysis.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/machine/factors.hpp>
#include <harmonium/machine/gaussian.hpp>
#include <harmonium/toolkit/dense.hpp>

namespace harmonium {
namespace {

using algebra::Dense;

/// A column with a Gaussian unit, and the range of its noise.
struct Variable {
    int column;
    int unit;
    double mean;
    double deviation;
    /// As shares of its variance.
    double least_noise;
    double most_noise;
};

std::vector<Variable> variables_of(const Rbm& rbm, const Split& training) {
    const Moments moments(training.rows, training.weights);
    const std::vector<float> parameters = rbm.parameters.visible.to_host();
    std::vector<Variable> variables;
    int first = 0;
    for (const Group& group : rbm.visible().groups()) {
        const bool counts = group.holds_data() && group.parameters.size() == 2 && is_gaussian(rbm.backend(), group);
        for (int own = 0; counts && own < group.size; ++own) {
            const int column = first + own;
            if (moments.constant(column)) {
                continue;
            }
            const UnitParameter& sigma = group.parameters[1];
            const double variance = moments.variance[column];
            const double now = math::square(parameters[rbm.visible().size() + group.first + own]) / variance;
            const double least = sigma.rate > 0 ? std::max(math::square(sigma.floor) / variance, 0.004) : now;
            variables.push_back({column, group.first + own, moments.mean[column], std::sqrt(variance), least,
                                 sigma.rate > 0 ? std::max(least, 1.0) : now});
        }
        first += group.columns();
    }
    return variables;
}

/// The lower triangle, each entry from the rows that have both cells.
Dense correlations_of(const std::vector<Variable>& variables, const Split& training) {
    const int count = static_cast<int>(variables.size());
    Dense sums(count, count);
    Dense totals(count, count);
    training.rows.for_each_block([&](int first, ConstMatrix block) {
        Dense scores(block.rows, count);
        Dense present(block.rows, count);
        for (int row = 0; row < block.rows; ++row) {
            const double root = training.weights.empty() ? 1 : std::sqrt(training.weights[first + row]);
            for (int i = 0; i < count; ++i) {
                if (const float value = block(row, variables[i].column); !std::isnan(value)) {
                    scores(row, i) = root * (value - variables[i].mean) / variables[i].deviation;
                    present(row, i) = root;
                }
            }
        }
        algebra::add_scatter(sums, scores);
        algebra::add_scatter(totals, present);
    });
    std::ranges::transform(sums.values(), totals.values(), sums.values().begin(),
                           [](double sum, double total) { return total > 0 ? sum / total : 0; });
    return sums;
}

/// That of Ψ^-½ C Ψ^-½, for the noise variances Ψ.
algebra::Spectrum whitened_spectrum(Dense correlations, const std::vector<double>& noise) {
    for (int i = 0; i < correlations.rows(); ++i) {
        for (int l = 0; l <= i; ++l) {
            correlations(i, l) /= std::sqrt(noise[i] * noise[l]);
        }
    }
    return algebra::spectrum_of(correlations);
}

} // namespace

// With the leading axes U and values θ of that spectrum, the best loadings are Ψ^½ U (θ - 1)^½, and Ψ is what they
// leave of each variance. The machine with σ² = Ψ and W = Ψ^½ U (1 - 1/θ)^½ has the same covariance.
void start_as_factor_analysis(Rbm& rbm, const Split& training) {
    constexpr int most_variables = 1000;
    const Group& factors = *factors_of(rbm);
    const std::vector<Variable> variables = variables_of(rbm, training);
    const int count = static_cast<int>(variables.size());
    if (count < 2 || count > most_variables) {
        return;
    }
    const int used = std::min(factors.size, count - 1);
    const Dense correlations = correlations_of(variables, training);
    std::vector<double> noise(count, 1);
    const auto set_noise = [&](int i, double value) {
        noise[i] = std::clamp(value, variables[i].least_noise, variables[i].most_noise);
    };

    // No noise can exceed what the other columns leave unexplained, 1 / (C^-1)_ii.
    algebra::Spectrum spectrum = whitened_spectrum(correlations, noise);
    for (int i = 0; i < count; ++i) {
        double precision = 0;
        for (int axis = 0; axis < count; ++axis) {
            precision += math::square(spectrum.axes(axis, i)) / std::max(spectrum.values[axis], 1e-6);
        }
        set_noise(i, (1 - 0.5 * used / count) / precision);
    }
    spectrum = whitened_spectrum(correlations, noise);
    for (int turn = static_cast<int>(std::min(1e9 / std::pow(count, 3), 100.0)); turn > 0; --turn) {
        for (int i = 0; i < count; ++i) {
            double explained = 0;
            for (int axis = 0; axis < used; ++axis) {
                explained += noise[i] * math::square(spectrum.axes(axis, i)) * std::max(spectrum.values[axis] - 1, 0.0);
            }
            set_noise(i, 1 - explained);
        }
        spectrum = whitened_spectrum(correlations, noise);
    }

    std::vector<float> weights = rbm.parameters.weights.to_host();
    std::vector<float> visible = rbm.parameters.visible.to_host();
    const Matrix all_weights = view_of(weights, rbm.visible().size(), rbm.hidden().size());
    const Matrix units = view_of(visible, rbm.visible().parameter_rows(), rbm.visible().size());
    std::vector<double> biases(factors.size);
    for (int i = 0; i < count; ++i) {
        const Variable& variable = variables[i];
        const double sigma = variable.deviation * std::sqrt(noise[i]);
        units(1, variable.unit) = static_cast<float>(sigma);
        for (int axis = 0; axis < factors.size; ++axis) {
            const double value = axis < used ? std::clamp(spectrum.values[axis], 1.0, 900.0) : 1;
            const double weight = value > 1 ? sigma * spectrum.axes(axis, i) * std::sqrt(1 - 1 / value) : 0;
            all_weights(variable.unit, factors.first + axis) = static_cast<float>(weight);
            biases[axis] -= weight * variable.mean / math::square(sigma);
        }
    }
    rbm.parameters.weights.assign(all_weights);
    rbm.parameters.visible.assign(units);
    const std::vector<float> own(biases.begin(), biases.end());
    upload(rbm.backend(), factors.part(rbm.parameters.hidden.view()).row(0), view_of(own));
}

} // namespace harmonium
