#pragma once

#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/inference/target.hpp>

namespace harmonium::detail {

using Numbers = std::vector<double>;

/// Moves a machine's biases along the directions from the rows' mean statistics to those of each cluster: first the
/// visible layer's directions, and then the hidden layer's.
class Tilt {
  public:
    /// `clusters` are those of the `members`, which begin with the rows.
    Tilt(Rbm& rbm, const Rows& rows, const Rows& members, const std::vector<int>& clusters, int count,
         bool holds_hidden);

    struct Fitted {
        /// Of log Z.
        double rise;
        /// Of the rows' log-likelihood.
        double gain;
    };

    /// Raises the rows' likelihood as far as particles of the present machine can tell, and reweighs them for the new
    /// one. No bias moves by more than `reach` times its unit's scale.
    Fitted fit(Particles& particles, double reach);

    void undo() { rbm_.parameters.assign(origin_); }
    const Numbers& amounts() const { return amounts_; }
    double mean_of_rows() const { return mean_of(log_weights(rows_)); }

    void move_to(const Numbers& amounts);

    /// The largest move of a bias since then, in its unit's scale.
    double distance_from(const Numbers& start) const { return longest_of(queue_moves(start)); }

    /// -F of each state.
    Numbers log_weights(const Batch& states) const { return queue_log_weights(states).get(); }

  private:
    struct Spread;

    Download<double> queue_log_weights(const Batch& states) const;
    /// Of each bias, since then.
    Download<float> queue_moves(Numbers start) const;
    double longest_of(const Download<float>& moves) const;

    /// A bias that is held stays. Each of the others moves in the square of its unit's scale, as a step does.
    void find_directions(Array<float>& out, const Layer& layer, ConstMatrix parameters, ConstMatrix statistic,
                         const std::vector<int>& clusters);

    /// Those of each state's -F by the amounts.
    Download<float> queue_derivatives(Batch& states) const;
    Spread spread_of(const Download<float>& derivatives, const Numbers& log_weights) const;

    /// A Newton step. The particles' covariance lacks a mode that has next to no weight, so as little of the rows' is
    /// added as it takes for the step to gain. `reached` is the likelihood before it, and then after it.
    bool improve(const Spread& rows, const Spread& model, const std::function<double()>& likelihood, double& reached);

    /// Adds what these amounts move each layer's biases by.
    void add_shifts(const Numbers& amounts, Matrix visible, Matrix hidden) const;

    Rbm& rbm_;
    Parameters origin_;
    Batch rows_;
    int count_;
    /// A row for each cluster.
    Array<float> visible_;
    Array<float> hidden_;
    /// Of all units, the visible ones first.
    std::vector<float> scales_;
    Numbers amounts_;
};

} // namespace harmonium::detail
