#pragma once

#include <harmonium/machine/rbm.hpp>

namespace harmonium {

/// The ability of a sampler to take updates back and to slow the training. The Learner looks for it. Only such a
/// sampler keeps Rbm::rungs; under any other, a model loses them when it trains.
class UpdateReview {
  public:
    virtual ~UpdateReview() = default;

    /// Called once, after Sampler::start and before any `state` is restored.
    virtual void start_reviews(const Rbm& rbm) = 0;
    /// Called last in each update, with its batch, whose `inputs` are stale. It returns false if it has put earlier
    /// parameters back; the optimizer and the statistics then forget what they have gathered, such as momentum.
    /// `schedule` is the share of the rate that the schedule had left.
    virtual bool review(Rbm& rbm, const Batch& data, float schedule, Random& random) = 0;
    /// Multiplies the learning rate of the next update.
    virtual float rate_factor() const = 0;
};

} // namespace harmonium
