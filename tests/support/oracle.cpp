#include "support/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace harmonium::test {
namespace {

Doubles widen(Backend& backend, ConstMatrix values) {
    const std::vector<float> host = download(backend, values);
    return {host.begin(), host.end()};
}

double log_add(double a, double b) { return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b))); }

template <class Term> double log_sum(int bits, const Term& term) {
    double total = term(0U);
    for (unsigned state = 1; state < 1U << bits; ++state) {
        total = log_add(total, term(state));
    }
    return total;
}

} // namespace

Oracle::Oracle(const Rbm& rbm)
    : visible(rbm.visible().size()), hidden(rbm.hidden().size()), weights(widen(rbm.backend(), rbm.parameters.weights)),
      visible_bias(widen(rbm.backend(), rbm.parameters.visible.view().row(0))),
      hidden_bias(widen(rbm.backend(), rbm.parameters.hidden.view().row(0))),
      sigma(rbm.visible().bias_only() ? Doubles() : widen(rbm.backend(), rbm.parameters.visible.view().row(1))) {}

double Oracle::free_energy(std::span<const double> x) const {
    return -log_sum(hidden, [&](unsigned state) {
        const Doubles h = bits_of(state, hidden);
        double negative_energy = 0;
        for (int j = 0; j < hidden; ++j) {
            negative_energy += hidden_bias[j] * h[j];
        }
        for (int i = 0; i < visible; ++i) {
            const double variance = sigma.empty() ? 1 : sigma[i] * sigma[i];
            negative_energy +=
                sigma.empty() ? visible_bias[i] * x[i] : -std::pow(x[i] - visible_bias[i], 2) / (2 * variance);
            for (int j = 0; j < hidden; ++j) {
                negative_energy += x[i] / variance * weights[i * hidden + j] * h[j];
            }
        }
        return negative_energy;
    });
}

double Oracle::mean_free_energy(std::span<const float> rows) const {
    double sum = 0;
    for (std::size_t first = 0; first < rows.size(); first += visible) {
        sum += free_energy(Doubles(&rows[first], &rows[first] + visible));
    }
    return sum * visible / static_cast<double>(rows.size());
}

double Oracle::log_hidden_weight(unsigned state) const {
    const Doubles h = bits_of(state, hidden);
    double total = 0;
    for (int j = 0; j < hidden; ++j) {
        total += hidden_bias[j] * h[j];
    }
    for (int i = 0; i < visible; ++i) {
        double field = visible_bias[i];
        for (int j = 0; j < hidden; ++j) {
            field += weights[i * hidden + j] * h[j];
        }
        if (sigma.empty()) {
            total += log_add(0, field);
        } else {
            const double variance = sigma[i] * sigma[i];
            total += (field * field - visible_bias[i] * visible_bias[i]) / (2 * variance) +
                     std::log(2 * std::numbers::pi * variance) / 2;
        }
    }
    return total;
}

double Oracle::log_z() const {
    if (sigma.empty() && visible + hidden <= 16) {
        return log_sum(visible, [this](unsigned state) { return -free_energy(bits_of(state, visible)); });
    }
    return log_sum(hidden, [this](unsigned state) { return log_hidden_weight(state); });
}

Doubles bits_of(unsigned number, int count) {
    Doubles bits(count);
    for (int bit = 0; bit < count; ++bit) {
        bits[bit] = number >> bit & 1U;
    }
    return bits;
}

double largest_gap(std::span<const float> actual, std::span<const double> expected) {
    double gap = actual.size() == expected.size() ? 0 : HUGE_VAL;
    for (std::size_t index = 0; index < std::min(actual.size(), expected.size()); ++index) {
        const double difference = std::abs(actual[index] - expected[index]);
        gap = std::isnan(difference) ? HUGE_VAL : std::max(gap, difference);
    }
    return gap;
}

} // namespace harmonium::test
