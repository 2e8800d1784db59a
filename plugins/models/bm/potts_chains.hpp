#pragma once

#include "pairs.hpp"

namespace harmonium::bm {

/// A category's states, or a bit.
struct Variable {
    int first;
    int size;
    /// Whether all its units may be off.
    bool is_bit;
};

std::vector<Variable> variables_of(const Layer& layer);

/// Gibbs chains that update one variable at a time, and hold each as the number of its unit that is on.
class PottsChains {
  public:
    /// They start as draws from the base: independent variables with these means.
    PottsChains(Backend& backend, const Layer& layer, const Pairs& pairs, std::vector<float> means, int count,
                Random& random);

    void sweep(Random& random, float beta = 1);
    /// Annealed importance sampling from the base. The exponential of each log-weight is an unbiased estimate of Z.
    std::vector<double> anneal(Host& host, int steps, Random& random);
    /// Takes as many states of all units.
    void assign(const Rows& states);
    /// The states of all units, with a row for each chain. It holds until the next call.
    ConstMatrix states();

    void state(State& state);

  private:
    Backend& backend_;
    const Pairs& pairs_;
    std::vector<Variable> variables_;
    /// Variables x chains. A bit that is off has the number that follows the last unit's.
    Array<int> on_;
    /// The base's biases.
    Array<float> base_;
    double base_log_z_ = 0;
    /// Each chain's -E less that of the base. It is true only while the parameters stay.
    Array<double> excess_;
    Array<float> fields_;
    Array<float> states_;
};

} // namespace harmonium::bm
