#pragma once

#include "energy.hpp"

#include <harmonium/compute/random.hpp>
#include <harmonium/core/plugin.hpp>

namespace harmonium::bm {

/// Updates units one at a time, since coupled units that change together would sample another distribution.
/// States are d, as units x chains, so that the vector loops run along the chains.
class Network {
  public:
    /// At β = 0 the units are independent, with the means `base`.
    Network(Host& host, const Energy& energy, ConstMatrix base);

    /// Takes in the couplings. Call it first, and whenever they have changed.
    void follow();
    void sweep(Matrix states, Random& random, float beta = 1);
    /// Writes data rows into the visible units, and mean field's answer into the others.
    void infer(ConstMatrix rows, Matrix states, int steps);
    /// The mean over `data` less that over `chains`, of d and of d d' above its diagonal.
    void gradient(ConstMatrix data, ConstMatrix chains, Matrix bias, Matrix couplings);
    /// Annealed importance sampling into `states`. The exponential of each log-weight is an unbiased estimate of Z.
    std::vector<double> anneal(Matrix states, int steps, Random& random);

  private:
    Host& host_;
    Backend& backend_;
    Energy energy_;
    ConstMatrix base_;
    Array<float> symmetric_;
    Array<float> fields_;
};

} // namespace harmonium::bm
