#pragma once

#include "covariates.hpp"
#include "row_chains.hpp"

#include <harmonium/abilities/conditional.hpp>
#include <harmonium/toolkit/detail/learner.hpp>
#include <harmonium/toolkit/detail/start.hpp>

namespace harmonium::conditional {

/// An RBM whose biases are b + A u and c + B'u for a row's features u.
///
/// It trains as one bipartite machine, with u among the visible units and a relay among the hidden ones, so every
/// sampler and the Learner serve unchanged. It answers with the plain machine of each row.
class Joint {
  public:
    Joint(Host& host, const Covariates& covariates, const Group& hidden);

    const Rbm& plain() const { return plain_; }
    Parameters& parameters() { return whole_.parameters; }
    void state(State& state);

    /// From the modelled columns alone.
    void initialize(const Split& modelled, const StartSettings& start, Random random);
    void start_training(TrainingConfig config, const Rows& rows, Random random);
    void begin_epoch();
    void update(std::span<const int> rows, int epoch, float schedule, int gap_sweeps);
    void training_state(State& state);
    Result diagnostics() const { return chains_ != nullptr ? chains_->diagnostics() : Result{}; }

    /// Whether each row's Z is a sum over few states.
    bool is_exact() const;
    /// It adds the rows that have not settled to `unsettled`, as the next does.
    std::vector<double> log_probabilities(const Rows& rows, GapEffort effort, int& unsettled) const;
    void for_each_posterior(const Rows& rows, GapEffort effort, int& unsettled, const Conditional::Visit& visit) const;
    Rows hidden_means(const Rows& rows) const;

  private:
    class Asker;

    /// W, B and A, as the first, second and third.
    template <class T> std::array<View<T>, 3> blocks(View<T> weights) const;
    void pin();

    Backend& backend_;
    const Covariates& covariates_;
    mutable Rbm plain_;
    Rbm whole_;
    Array<float> identity_;
    /// The modelled columns, and then u.
    Split training_;
    std::unique_ptr<BatchLoader> loader_;
    std::unique_ptr<Learner> learner_;
    /// Null under an objective without a sampler.
    RowChains* chains_ = nullptr;
    Batch batch_;
    Random gap_random_{1, "gaps"};
};

} // namespace harmonium::conditional
