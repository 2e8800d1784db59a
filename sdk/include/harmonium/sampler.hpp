#pragma once

#include <harmonium/core/plugin.hpp>
#include <harmonium/core/result.hpp>
#include <harmonium/machine/chains.hpp>
#include <harmonium/machine/gradient.hpp>
#include <harmonium/machine/rbm.hpp>

namespace harmonium {

struct TrainingConfig;
struct Update;

/// An update that has just been made.
struct Step {
    /// The model, with its new parameters.
    const Rbm& rbm;
    /// The direction that the optimizer was given, in the stored parameters; see Sampler::reads_direction.
    const Parameters& gradient;
    /// The optimizer's rate before any schedule.
    float initial_rate;
    /// A vector with the factor by which clipping has shortened each hidden unit's weights' direction; or empty.
    ConstMatrix clip_factors{};
};

/// Keeps and advances chains that stand for the model's distribution.
class Sampler : public Plugin {
  public:
    static constexpr Kind kind = Kind::sampler;
    static constexpr std::array common_options{
        Option::integer("steps", 1, "sweeps for each update").at_least(1),
        Option::integer("chains", automatic, "samples for each update; by default the batch size").at_least(1),
    };

    /// Makes `chains` chains. It is called once, first; a resumed run then restores `state` over them.
    virtual void start(const Rbm& rbm, int chains, Random& random) = 0;

    /// Takes `steps` steps and gives the samples, with their `inputs` up to date. `data` is the batch of
    /// this update, with its inputs; it is null when the model is only sampled.
    virtual Phase advance(const Rbm& rbm, const Batch* data, Random& random) = 0;

    virtual void after_update(const Step& /*step*/, Random& /*random*/) {}

    /// Whether `after_update` reads Step::gradient. Saying no spares centered statistics two passes over the weights.
    virtual bool reads_direction() const { return true; }

    /// Called after `start`: from now on chain r holds the clamped units of row r of `given`, and so samples the
    /// others given those. `given` has a row for each chain, or one for all. Chains::clamp does it for plain chains.
    virtual void clamp(const Rbm& /*rbm*/, const Batch& /*given*/, Random& /*random*/) {
        throw InputError(
            plugin_name(),
            " cannot honour clamped units; choose another sampler or, if it is your own, override Sampler::clamp");
    }
    /// Whether it gives its samples weights of their own, which the statistics must then honour.
    virtual bool weighs_samples() const { return false; }

    /// How the chains have fared. It may wait for the device, and must not change what is drawn.
    virtual Result diagnostics() const { return {}; }

    /// Whether the samples miss the model's distribution even when it stays fixed for ever.
    virtual bool biased() const { return false; }
    /// Whether it runs chains below β = 1 toward the model's base, which training must then keep current.
    virtual bool uses_base() const { return false; }
};

/// The ability of a sampler to follow how its samples enter a step.
class StepReader {
  public:
    virtual ~StepReader() = default;

    /// Called once, by `introduce_sampler` (own_term.hpp). It throws an InputError if the training does not suit. The
    /// config's plugins last as long as the sampler, and `filter_rate` (rate_control.hpp) shows it each step's rate.
    virtual void join(TrainingConfig& config) = 0;
    /// Called by Statistics::gather, with the weight of the likelihood's gradient in the objective's.
    virtual void gathered(const Update& update, float weight) = 0;
};

} // namespace harmonium
