#pragma once

#include "energy.hpp"

#include <harmonium/machine/batch.hpp>
#include <harmonium/machine/layer.hpp>

namespace harmonium::bm {

/// An energy as -E(s) = h's + s'J s / 2, up to a constant. Products with s skip its zeros, which d has none of.
class Pairs {
  public:
    /// `couplings` and `fields` go on for this many columns of zeros, and `couplings` for a row of them.
    static constexpr int margin = 8;

    Pairs(Backend& backend, const Energy& energy);

    /// Takes in the parameters anew.
    void follow();
    int units() const { return energy_.bias.cols; }
    /// J in full, and h = a - J μ.
    ConstMatrix couplings() const { return symmetric_.view().row_range(0, units()).col_range(0, units()); }
    ConstMatrix fields() const { return fields_.view().col_range(0, units()); }

    /// The mean of each unit given the other variables of its row. It holds until the next call.
    Matrix conditional_means(const Layer& layer, ConstMatrix states);
    /// Of the mean over the rows of Σ_i log p(x_i | the others), by a and by J above its diagonal. The rest of
    /// `couplings` holds zeros before and after.
    void pseudo_likelihood_gradient(const Layer& layer, const Batch& data, Matrix bias, Matrix couplings);
    /// The same of their log-likelihood, with samples that stand for the model.
    void likelihood_gradient(const Batch& data, ConstMatrix samples, Matrix bias, Matrix couplings);

  private:
    void weigh(const Batch& data, Matrix values);
    void center(ConstMatrix bias, Matrix couplings);

    Backend& backend_;
    Energy energy_;
    Array<float> symmetric_;
    Array<float> fields_;
    Array<float> inputs_;
    Array<float> means_;
    Array<float> products_;
};

} // namespace harmonium::bm
