#pragma once

#include <vector>

namespace harmonium {

/// The ability of a model whose log p has a term for each pair of its data's units, and no higher ones, to show those.
class Pairwise {
  public:
    virtual ~Pairwise() = default;
    /// False if its options have given it hidden units too. Otherwise its `log_density` is affordable at any size.
    virtual bool is_pairwise() const { return true; }
    /// The symmetric matrix J of the terms J_ij x_i x_j, row by row.
    virtual std::vector<float> pair_couplings() const = 0;
};

} // namespace harmonium
