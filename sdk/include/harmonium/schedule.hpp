#pragma once

#include <harmonium/core/plugin.hpp>
#include <harmonium/core/result.hpp>

namespace harmonium {

struct TrainingConfig;

/// How the learning rate changes over a run.
class Schedule : public Plugin {
  public:
    static constexpr Kind kind = Kind::schedule;
    static constexpr std::array common_options{
        Option::real("start", 0, "the share of the run after which the rate begins to fall").at_least(0).at_most(1),
    };

    /// The share of the rate that an update takes, with `left` falling from 1 at the start to 0 at the run's end. It
    /// depends on nothing else, since no checkpoint holds a schedule.
    virtual double share(double left) const = 0;
    /// For one that watches the updates: it may wrap the config's plugins, whose state a checkpoint does hold. Throws
    /// an InputError if they do not suit.
    virtual void install(TrainingConfig& /*config*/) {}
    /// For metrics.csv and the summary.
    virtual Result diagnostics() const { return {}; }
};

} // namespace harmonium
