#pragma once

#include <vector>

namespace harmonium {

/// The ability of a model whose log p has a term for each pair of its data's units, and no higher ones, to show those.
class Pairwise {
  public:
    virtual ~Pairwise() = default;
    /// The symmetric matrix J of the terms J_ij x_i x_j, row by row; or nothing, if the model has hidden units too.
    virtual std::vector<float> pair_couplings() const = 0;
};

} // namespace harmonium
