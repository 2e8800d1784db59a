#pragma once

#include <harmonium/core/plugin.hpp>
#include <harmonium/machine/rbm.hpp>

namespace harmonium {

/// A term that the objective loses. Its name is a key of `train`, whose value is that of the plugin's first option.
class Penalty : public Plugin {
  public:
    static constexpr Kind kind = Kind::penalty;

    /// False if its options make it 0, so that it can be left out.
    virtual bool is_active() const { return true; }
    /// Whether it is a mean over the batch, and so counts by the weight of the batch's rows, as the objective does.
    virtual bool is_of_rows() const { return false; }
    /// Subtracts its gradient. The batch has its `inputs` and `means`.
    virtual void apply(const Rbm& rbm, const Batch& data, Parameters& gradient) = 0;
};

} // namespace harmonium
