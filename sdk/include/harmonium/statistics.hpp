#pragma once

#include <harmonium/core/plugin.hpp>
#include <harmonium/machine/gradient.hpp>
#include <harmonium/machine/rbm.hpp>
#include <harmonium/machine/rows.hpp>
#include <optional>

namespace harmonium {

class Sampler;
class Statistics;

/// One update in the making.
struct Update {
    const Rbm& rbm;
    /// The batch of training rows, with its `inputs` and `means` up to date.
    Batch& data;
    /// Null unless the objective says that it uses one.
    Sampler* sampler;
    Statistics& statistics;
    Random& random;
    /// Counted from 0.
    int epoch = 0;
    /// The model phase, with its means, once Statistics::gather has run.
    const Batch* samples = nullptr;
    /// Whether training began with all weights at 0, where the hidden means say nothing about a row.
    bool from_zero = false;
    /// Whether the weights' gradient may stay in the back end, which then forms it as it steps; and whether
    /// Statistics::gather has left it there.
    bool may_fuse = false;
    bool is_fused = false;
};

/// Gathers the sufficient statistics of the two phases, and turns a gradient into a direction.
class Statistics : public Plugin {
  public:
    static constexpr Kind kind = Kind::statistics;
    static constexpr std::array common_options{
        Option::integer("hidden_states", automatic,
                        "use sampled hidden states instead of means for this many epochs; "
                        "by default 1 if all weights start at 0, and otherwise none")
            .at_least(0),
    };

    explicit Statistics(const Context& context);

    /// Called once, first. `training` covers all visible units, labels too.
    virtual void start(const Rbm& /*rbm*/, const Moments& /*training*/) {}

    /// Called after `start` for each group whose bias must stay as it is. Its raw gradient arrives as 0.
    virtual void freeze_bias(const Group& /*group*/) {}

    /// gradient = weight * (mean of -dF/dθ over the data - its mean over the model phase), or += with `add`.
    virtual void gather(Update& update, Phase model, Parameters& gradient, float weight, bool add);

    /// These change the raw gradient of any objective into the direction to step in: first that of the
    /// weights, and then, once that has been clipped or frozen, that of the units' own parameters. Statistics
    /// that are also Coordinates do the second in `enter`.
    virtual void shape_weights(const Update& /*update*/, Parameters& /*gradient*/) {}
    virtual void shape_units(const Update& /*update*/, Parameters& /*gradient*/) {}

    /// Called after the step, which it may complete.
    virtual void after_update(Rbm& /*rbm*/) {}

  private:
    std::optional<int> sampled_epochs_;
    Array<float> data_states_;
    Array<float> model_states_;
    FreeEnergyGradient sums_;
};

/// The ability of statistics whose direction, on discrete units, is the raw gradient around offsets, to leave the
/// weights to a back end's one pass. These two then stand in for `shape_weights`, `enter` and `leave`.
class FusedStatistics {
  public:
    virtual ~FusedStatistics() = default;

    /// Sets the step's centers, if there are any.
    virtual void before_fused_step(const Update& /*update*/, const Parameters& /*gradient*/, NativeStep& /*step*/) {}
    virtual void after_fused_step(Rbm& /*rbm*/) {}
};

/// The ability of statistics to have the optimizer work in coordinates of their choice, such as centered biases.
/// Its momentum and the weight decay then act there too, and the step is mapped back once. As they stand, these
/// functions choose the stored parameters.
class Coordinates {
  public:
    virtual ~Coordinates() = default;

    /// Called before the optimizer's step, with the weights' final direction in `gradient`. It turns the units'
    /// raw gradients into their directions in these coordinates.
    virtual void enter(const Update& /*update*/, Parameters& /*gradient*/) {}
    /// Called after the step, which the optimizer has added to the stored parameters as it is. It makes them
    /// what that step means in these coordinates.
    virtual void leave(const Update& /*update*/, Rbm& /*rbm*/) {}
    /// Maps a direction in the coordinates of the last update back to the stored parameters.
    virtual void map_back(Parameters& /*direction*/) {}

    /// Whether they do not depend on where the data's origin lies. Clipping then measures rows from their mean.
    virtual bool is_centered() const { return false; }
    /// For Slot::row_scales and column_scales: vectors that stay in their place from `start` on; or empty.
    virtual ConstMatrix visible_scales() const { return {}; }
    virtual ConstMatrix hidden_scales() const { return {}; }
};

} // namespace harmonium
