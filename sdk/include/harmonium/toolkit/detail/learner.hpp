#pragma once

#include <harmonium/abilities/review.hpp>
#include <harmonium/machine/factors.hpp>
#include <harmonium/toolkit/detail/controls.hpp>
#include <harmonium/toolkit/detail/dense_twin.hpp>
#include <harmonium/toolkit/gauge.hpp>
#include <harmonium/toolkit/ordered.hpp>
#include <harmonium/training.hpp>

namespace harmonium {

/// Such as "weights", "visible.bias" and "hidden.bias".
std::vector<std::string> parameter_names(const Rbm& rbm);

/// Makes updates of one bipartite machine: the objective's gradient, into the statistics' coordinates, the
/// optimizer's step, and back. After the first, an update neither allocates nor waits for the device, unless
/// the sampler reviews it (review.hpp).
class Learner {
  public:
    /// `training` covers all visible units. `random` is the stream of the sampler and the objective.
    Learner(Rbm& rbm, TrainingConfig config, const Moments& training, Random random);

    /// One update on a batch whose inputs are up to date, at `schedule` times the rate.
    void update(Batch& data, int epoch, float schedule);
    /// What a back end may do with an update, and with the loading of its batch.
    Pass pass() const { return pass_; }
    /// Whether any parameter has run away or is not a number. It waits for the device.
    bool diverged();
    /// Throws unless each of its plugins has declared what it needs of these.
    void require_abilities(Abilities needed) const;

    const Sampler* sampler() const { return config_.sampler.get(); }
    /// The direction of the last update, in the stored parameters. One in a pass with a tolerance may have none.
    const Parameters& direction() const;

    void state(State& state);

  private:
    /// A scale parameter steps in its logarithm: the optimizer moves `change` from 0 along `derivative`.
    struct ScaleParameter {
        Matrix values;
        ConstMatrix gradient;
        float floor;
        Array<float> derivative;
        Array<float> change;
    };

    void make_twin();
    void add_weight_slots();
    void add_unit_slots(const Layer& layer, Array<float> Parameters::* side, ConstMatrix scales);
    bool is_frozen(const std::string& name) const;
    void hold(const std::vector<Matrix>& directions) const;
    void find_gradient(Update& update);
    void penalize(const Batch& data);
    void step(float rate);
    void shape_and_step(const Update& update, float rate);
    bool can_fuse() const;
    void fused_step(const Update& update, float rate);
    void gathered_state(State state);

    Rbm& rbm_;
    TrainingConfig config_;
    Objective& objective_;
    /// For statistics that are no Coordinates themselves.
    std::unique_ptr<Coordinates> adapter_;
    Coordinates& coordinates_;
    Random random_;
    /// The sampler, if it has that ability; and then the optimizer and the statistics as they were at first.
    UpdateReview* review_ = nullptr;
    Tensors fresh_;
    std::optional<Clipping> clipping_;
    Gauges gauges_;
    OrderedWeights ordered_;
    /// Whether a step may take ordered weights out of their form.
    bool projects_ = false;
    std::optional<Factors> factors_;
    /// For the plugins that lack the ability `wiring`; and whether the objective and the sampler work on it.
    std::optional<DenseTwin> twin_;
    bool samples_twin_ = false;
    /// `direction` maps it back only when it is asked for.
    mutable Parameters gradient_;
    mutable bool is_mapped_back_ = true;
    /// Those of the weights come first.
    std::vector<Slot> slots_;
    /// The same with those of the weights empty, and the weights' velocities; none unless a step can be fused.
    std::vector<Slot> unit_slots_;
    std::vector<Matrix> velocities_;
    std::vector<ScaleParameter> scales_;
    std::vector<Matrix> held_weights_;
    std::vector<Matrix> held_units_;
    Array<float> one_;
    Pass pass_;
    int from_zero_ = 0;
    /// False until the first update after a checkpoint of release 0.1, whose momentum is in the stored parameters.
    bool momentum_in_coordinates_ = true;
};

} // namespace harmonium
