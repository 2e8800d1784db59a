#include "factor_analysis.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/machine/factors.hpp>
#include <harmonium/machine/gaussian.hpp>
#include <harmonium/toolkit/dense.hpp>
#include <harmonium/toolkit/detail/correlations.hpp>
#include <harmonium/toolkit/detail/start.hpp>
#include <harmonium/toolkit/ordered.hpp>
#include <numeric>

namespace harmonium {
namespace {

using algebra::Dense;

/// A column with a Gaussian or an ordinal unit, and the range of its noise.
struct Variable {
    int column;
    int unit;
    double mean;
    double deviation;
    /// As shares of its variance.
    double least_noise;
    double most_noise;
    /// Of an ordinal column: each class's normal score, which stands for its value.
    std::vector<double> scores{};

    double standard(float value) const {
        return ((scores.empty() ? value : scores.at(std::lround(value))) - mean) / deviation;
    }
};

double normal_density(double score) { return std::exp(-(math::square(score) + math::log_two_pi) / 2); }

Variable ordinal_variable(int column, int unit, const OrderedClasses& classes, std::span<const double> shares) {
    Variable variable{column, unit, 0, 0, 0, 1, classes.statistics(shares).front()};
    variable.mean = std::inner_product(shares.begin(), shares.end(), variable.scores.begin(), 0.0);
    for (std::size_t k = 0; k < shares.size(); ++k) {
        variable.deviation += shares[k] * math::square(variable.scores[k] - variable.mean);
        // A sum over the classes is like an integral while the noise is half as wide as they are.
        variable.least_noise += shares[k] * math::square(shares[k] / normal_density(variable.scores[k]) / 2);
    }
    variable.deviation = std::sqrt(variable.deviation);
    variable.least_noise = std::min(variable.least_noise, 1.0);
    return variable;
}

std::vector<Variable> variables_of(const Rbm& rbm, const Split& training) {
    const Moments moments(training.rows, training.weights);
    const Moments of_units = visible_moments(rbm, training);
    const std::vector<float> parameters = rbm.parameters.visible.to_host();
    std::vector<Variable> variables;
    int first = 0;
    for (const Group& group : rbm.visible().groups()) {
        const auto* ordered = group.indexed ? dynamic_cast<const OrderedClasses*>(group.unit.get()) : nullptr;
        const bool is_real = group.parameters.size() == 2 && is_gaussian(rbm.backend(), group);
        for (int own = 0; group.holds_data() && (is_real || ordered != nullptr) && own < group.columns(); ++own) {
            const int column = first + own;
            const int classes = group.size / group.columns();
            const int unit = group.first + own * classes;
            if (moments.constant(column)) {
                continue;
            }
            if (ordered != nullptr) {
                variables.push_back(
                    ordinal_variable(column, unit, *ordered, std::span(of_units.mean).subspan(unit, classes)));
                continue;
            }
            const UnitParameter& sigma = group.parameters[1];
            const double variance = moments.variance[column];
            const double now = math::square(parameters[rbm.visible().size() + unit]) / variance;
            const double least = sigma.rate > 0 ? std::max(math::square(sigma.floor) / variance, 0.004) : now;
            variables.push_back({column, unit, moments.mean[column], std::sqrt(variance), least,
                                 sigma.rate > 0 ? std::max(least, 1.0) : now});
        }
        first += group.columns();
    }
    return variables;
}

Rows scores_of(const std::vector<Variable>& variables, const Rows& rows) {
    return rows.mapped(static_cast<int>(variables.size()), [&](ConstMatrix in, Matrix out) {
        for (int row = 0; row < in.rows; ++row) {
            std::ranges::transform(variables, out.row(row).data, [&](const Variable& variable) {
                const float value = in(row, variable.column);
                return std::isnan(value) ? value : static_cast<float>(variable.standard(value));
            });
        }
    });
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

/// The first `used` factors get the leading axes of the whitened spectrum.
void set_parameters(Rbm& rbm, const std::vector<Variable>& variables, const std::vector<double>& noise,
                    const algebra::Spectrum& spectrum, int used) {
    const Group& factors = *factors_of(rbm);
    std::vector<float> weights = rbm.parameters.weights.to_host();
    std::vector<float> visible = rbm.parameters.visible.to_host();
    const Matrix all_weights = view_of(weights, rbm.visible().size(), rbm.hidden().size());
    const Matrix units = view_of(visible, rbm.visible().parameter_rows(), rbm.visible().size());
    // A factor may vary hundreds of times as much as a bit, and chance weights would then outweigh all else.
    for (int unit = 0; unit < all_weights.rows; ++unit) {
        std::fill_n(&all_weights(unit, factors.first), used, 0.0F);
    }
    std::vector<double> biases(factors.size);
    for (int i = 0; i < std::ssize(variables); ++i) {
        const Variable& variable = variables[i];
        const double sigma = variable.deviation * std::sqrt(noise[i]);
        for (int axis = 0; axis < factors.size; ++axis) {
            const double value = axis < used ? std::clamp(spectrum.values[axis], 1.0, 900.0) : 1;
            const double loading = value > 1 ? spectrum.axes(axis, i) * std::sqrt(1 - 1 / value) : 0;
            for (int k = 0; k < std::ssize(variable.scores); ++k) {
                all_weights(variable.unit + k, factors.first + axis) =
                    static_cast<float>(loading * variable.scores[k] / std::sqrt(noise[i]));
            }
            if (variable.scores.empty()) {
                all_weights(variable.unit, factors.first + axis) = static_cast<float>(sigma * loading);
                biases[axis] -= loading * variable.mean / sigma;
            }
        }
        for (int k = 0; k < std::ssize(variable.scores); ++k) {
            units(0, variable.unit + k) +=
                static_cast<float>(math::square(variable.scores[k]) * (1 - 1 / noise[i]) / 2);
        }
        if (variable.scores.empty()) {
            units(1, variable.unit) = static_cast<float>(sigma);
        }
    }
    rbm.parameters.weights.assign(all_weights);
    rbm.parameters.visible.assign(units);
    const std::vector<float> own(biases.begin(), biases.end());
    upload(rbm.backend(), factors.part(rbm.parameters.hidden.view()).row(0), view_of(own));
}

} // namespace

// With the leading axes U and values θ of that spectrum, the best loadings are Ψ^½ U (θ - 1)^½, and Ψ is what they
// leave of each variance. The machine with σ² = Ψ and W = Ψ^½ U (1 - 1/θ)^½ has the same covariance. Over ordinal
// columns that is a Gaussian copula: a class with the score z has its share times exp(z² / 2) as its width.
void start_as_factor_analysis(Rbm& rbm, const Split& training) {
    constexpr int most_variables = 1000;
    const Group& factors = *factors_of(rbm);
    std::vector<Variable> variables = variables_of(rbm, training);
    const int count = static_cast<int>(variables.size());
    if (count < 2 || count > most_variables) {
        return;
    }
    const int used = std::min(factors.size, count - 1);
    const Dense correlations = correlations_of(scores_of(variables, training.rows), training.weights);
    std::vector<double> noise(count, 1);
    // Beside other hidden units this is only a start, and with less noise the gradient would be too steep to follow.
    const double soft = factors.size < rbm.hidden().size() ? 0.2 : 0;
    const auto set_noise = [&](int i, double value) {
        noise[i] = std::min(std::max({value, variables[i].least_noise, soft}), variables[i].most_noise);
    };

    // No noise can exceed what the other columns leave unexplained, 1 / (C^-1)_ii.
    algebra::Spectrum spectrum = whitened_spectrum(correlations, noise);
    for (int i = 0; i < count; ++i) {
        double precision = 0;
        for (int axis = 0; axis < count; ++axis) {
            precision += math::square(spectrum.axes(axis, i)) / std::max(spectrum.values[axis], 1e-6);
        }
        // Sweeps hardly move an ordinal cell whose noise is far less than that, and the sum over it is then dear.
        if (!variables[i].scores.empty()) {
            variables[i].least_noise = std::max(variables[i].least_noise, 0.5 / precision);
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

    set_parameters(rbm, variables, noise, spectrum, used);
}

} // namespace harmonium
