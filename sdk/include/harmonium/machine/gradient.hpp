#pragma once

#include <harmonium/machine/rbm.hpp>
#include <initializer_list>
#include <vector>

namespace harmonium {

/// States with the model that their `inputs` come from: the positive phase of data, or the negative one of chains.
struct Phase {
    const Rbm& rbm;
    Batch& batch;
};

/// Weighted sums of -dF/dθ over batches: what every likelihood gradient is made of.
class FreeEnergyGradient {
  public:
    struct Term {
        /// Its `inputs` and `means` are up to date.
        Phase phase;
        /// Of every row; for a mean it is 1 / rows.
        float weight;
        /// A further factor for each row, beside the batch's own weights, as a vector; or empty.
        ConstMatrix row_weights{};
        /// Stands in for the batch's `means`; or empty.
        ConstMatrix hidden{};
    };

    explicit FreeEnergyGradient(Backend& backend) : scratch_(backend), row_weights_(backend) {}

    /// out = the sum of the terms, or += with `add`. A parameter whose rate is 0 is given no gradient.
    void sum(Parameters& out, std::initializer_list<Term> terms, bool add = false);

  private:
    void add_units(Parameters& out, const Term& term);
    ConstMatrix row_weights_of(const Term& term);

    Array<float> scratch_;
    Array<float> row_weights_;
    std::vector<Array<float>> weighted_;
    std::vector<Product> products_;
};

/// As FreeEnergyGradient::sum, but the weights' gradient stays in the back end, for NativeSteps::step. False if it
/// cannot.
bool gather_natively(Parameters& out, const FreeEnergyGradient::Term& data, const FreeEnergyGradient::Term& model);

/// Whether any of a layer's parameters that can change t(x), such as σ, has a rate.
bool learns_scales(const Layer& layer);

/// Adds to those parameters' gradient `scale` times the derivative of the sum of t(x) I over the rows.
void add_scale_derivatives(const Layer& layer, ConstMatrix parameters, ConstMatrix states, ConstMatrix inputs,
                           float scale, Matrix gradient, Array<float>& scratch);

} // namespace harmonium
