#pragma once

#include <harmonium/estimator.hpp>
#include <harmonium/optimizer.hpp>
#include <harmonium/penalty.hpp>
#include <harmonium/sampler.hpp>
#include <harmonium/statistics.hpp>

namespace harmonium {

/// The plugins and controls that make an update: a config's `train` section.
struct TrainingConfig {
    /// It has the Objective ability.
    std::unique_ptr<Estimator> estimator{};
    /// Dropped unless the objective uses one.
    std::unique_ptr<Sampler> sampler{};
    std::unique_ptr<Statistics> statistics{};
    std::unique_ptr<Optimizer> optimizer{};
    int chains = 100;
    /// The learning rate, before the schedule.
    float rate = 0.05F;
    float weight_decay = 0;
    /// The largest norm that a column of the weights' direction may have; 0 is no limit.
    float clip_norm = 0;
    /// The names of the parameters that stay as they are.
    std::vector<std::string> frozen{};
    /// `train.clip`: the clipping norm as a multiple of the longest training row. A model turns it into `clip_norm`.
    float clip = 0;
    /// The unit in which clipping measures each visible unit's weights; if empty, 1.
    std::vector<float> clip_scales{};
    std::vector<std::unique_ptr<Penalty>> penalties{};
};

} // namespace harmonium
