#pragma once

#include <cmath>
#include <harmonium/core/plugin.hpp>
#include <optional>

namespace harmonium {

/// What a tuner may know of the training rows.
struct Problem {
    int rows = 0;
    /// The sum of their weights, or else their number.
    double weight = 0;
    /// The visible units, of which a category or a bin is one.
    int units = 0;
    int columns = 0;
    /// How many of the columns have real-valued units, and how many bins.
    int reals = 0;
    int ordinals = 0;
    /// The share of the cells that are missing.
    double missing = 0;
    /// Of a conditional model: its further columns, which the counts above leave out.
    int covariates = 0;
};

/// A model that has been trained and judged.
struct Trial {
    /// The recipe: config keys such as "train.optimizer.rate", with their values.
    Settings settings{};
    int epochs = 0;
    /// Its log-likelihood less that of independent columns, in nats for each validation row; -infinity if it failed.
    double gain = -HUGE_VAL;
    /// The same on the training rows.
    double training_gain = NAN;
};

/// What the host does for a tuner. It keeps the best trial, and that is the run's model.
class Trials {
  public:
    virtual ~Trials() = default;

    virtual const Problem& task() const = 0;
    /// The value that the user has given a key, if any. No trial changes it.
    virtual std::optional<std::string> given(std::string_view key) const = 0;
    /// A recipe less the keys that the user has settled, and less the options of a plugin that the user has replaced.
    virtual Settings within_given(Settings recipe) const = 0;
    /// The share of `train.seconds` that has passed; 0 if there is no such limit.
    virtual double time_spent() const = 0;

    /// Trains for so many epochs, and goes on from a shorter trial of these settings if it still has that. The
    /// inference works to a standard error of `error`, within `most_work` multiply-adds. When the time is up or the
    /// user interrupts, it throws, and the tuner lets that pass.
    virtual Trial run(const Settings& recipe, int epochs, double error, double most_work) = 0;
};

/// Chooses the model's size and its training for a run without a config.
class Tuner : public Plugin {
  public:
    static constexpr Kind kind = Kind::tuner;

    virtual void search(Trials& trials) = 0;
};

} // namespace harmonium
