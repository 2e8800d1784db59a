#pragma once

#include <algorithm>
#include <harmonium/machine/rbm.hpp>

namespace harmonium {

/// The ability of a one-hot unit to say that its classes are in order. A visible variable is then coupled through a few
/// statistics t of its class k, P(k | I) ∝ exp(b_k + I · t_k), so its weights to a hidden unit are a sum of those. A
/// table's numbers reach such units as the indices of their bins.
class OrderedClasses {
  public:
    virtual ~OrderedClasses() = default;
    /// The statistics of a variable whose classes have these shares, each as its value for every class.
    virtual std::vector<std::vector<double>> statistics(std::span<const double> shares) const = 0;
};

/// Whether a table's numbers reach such units as bins.
inline bool takes_bins(const Unit& unit) { return dynamic_cast<const OrderedClasses*>(&unit) != nullptr; }

/// Keeps the weights of a machine's ordered variables among the sums of their statistics. With those orthonormal under
/// the shares D, as the columns of Q, the weights are W = Q C, and C steps as the weights of standardised
/// columns do. The k-th statistic takes 1 / k² of that step, so that the smoothest relations are learned first, and the
/// others only as far as training lasts. Nothing here waits for the device.
class OrderedWeights {
  public:
    /// `training` covers all visible units. C takes `share` of its step.
    OrderedWeights(const Rbm& rbm, const Moments& training, double share);

    /// A statistic has four times the variance of a bit, so it takes a quarter of a step at the high rates that bits
    /// bear.
    static double share_at(double rate) { return std::clamp(0.25 / rate, 0.25, 1.0); }

    /// Whether the machine has no such variables.
    bool empty() const { return spans_.empty(); }

    /// G becomes D Q Q' G. This drops what no step can follow, before statistics can mix it into the rest.
    void trim(Matrix gradient) { multiply(gradient, &Span::weighted, &Span::basis); }
    /// G becomes that share of Q Q' G, the direction of W when C follows its own.
    void shape(Matrix direction) { multiply(direction, &Span::steps, &Span::basis); }
    /// W becomes Q Q' D W, the nearest weights of this form.
    void project(Matrix weights) { multiply(weights, &Span::basis, &Span::weighted); }

  private:
    /// Of one group. Each matrix has a row for each unit and a column for each statistic, of which the first is 1.
    struct Span {
        int first;
        int classes;
        Array<float> basis;
        Array<float> weighted;
        Array<float> steps;
        Array<float> coefficients;
    };

    void multiply(Matrix values, Array<float> Span::* left, Array<float> Span::* right);

    std::vector<Span> spans_;
};

} // namespace harmonium
