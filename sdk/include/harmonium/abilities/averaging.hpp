#pragma once

#include <harmonium/compute/view.hpp>

namespace harmonium {

/// The ability of a preprocessor that draws random numbers to give the mean of its output instead. `predict` and
/// `transform` take that, so that equal rows get equal answers.
class Averaging {
  public:
    virtual ~Averaging() = default;
    /// As Preprocessor::apply.
    virtual void apply_mean(ConstMatrix in, Matrix out, int first_row) const = 0;
};

} // namespace harmonium
