#pragma once

#include <harmonium/compute/array.hpp>

namespace harmonium {

/// Tied or structured weights: the matrix W between the layers as a linear function of a smaller, stored one. All
/// matrices are in the back end's memory, and `visible` and `hidden` have a row for each state.
class Wiring {
  public:
    /// The stored weights are `rows` x `cols`. Each run of `shared` hidden units has the same weights in other places,
    /// as the positions of one filter have. Such units share their own parameters too.
    Wiring(int rows, int cols, int shared = 1) : rows_(rows), cols_(cols), shared_(shared) {}
    virtual ~Wiring() = default;

    int rows() const { return rows_; }
    int cols() const { return cols_; }
    int shared() const { return shared_; }

    /// out = visible W
    virtual void to_hidden(ConstMatrix stored, ConstMatrix visible, Matrix out) const = 0;
    /// out = hidden W'
    virtual void to_visible(ConstMatrix stored, ConstMatrix hidden, Matrix out) const = 0;
    /// out += scale * the derivative by the stored weights of the sum of visible W hidden' over the rows
    virtual void add_gradient(ConstMatrix visible, ConstMatrix hidden, float scale, Matrix out) const = 0;

  private:
    int rows_;
    int cols_;
    int shared_;
};

/// Gives each run of `count` columns its mean, in every row.
void average_runs(Matrix values, int count, Array<float>& scratch);

/// Row r of `out` is 1 in column units[r], and otherwise 0.
void write_indicators(Backend& backend, Matrix out, View<const int> units);

} // namespace harmonium
