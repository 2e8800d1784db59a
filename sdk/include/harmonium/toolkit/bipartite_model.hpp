#pragma once

#include <harmonium/model.hpp>
#include <harmonium/toolkit/detail/learner.hpp>
#include <harmonium/toolkit/detail/start.hpp>

namespace harmonium {

/// Each parameter of a layer's groups, as an entry such as "visible" `infix` "bias". `shared` units have one value.
void unit_state(State& state, const Layer& layer, Array<float>& parameters, std::string_view infix, int shared = 1);

/// A model that is one bipartite machine, trained by a Learner with all of a config's `train`. A derived class
/// chooses the layers, and may change how a minibatch becomes the positive phase.
class BipartiteModel : public Model, public Bipartite {
  public:
    /// A derived class may declare it among its own.
    static constexpr Option gap_sweeps_option =
        Option::integer("gap_sweeps", 8, "the sweeps that draw a minibatch's missing values, given its other cells")
            .at_least(1);

    explicit BipartiteModel(const Context& context);

    Rbm& machine() override { return *rbm_; }
    const Rbm& machine() const override { return *rbm_; }
    Abilities plugin_abilities() const override { return {.weights = true, .masks = true}; }

    bool is_discrete() const override;
    std::vector<LearnedParameter> learned_parameters() override;
    /// Each block of the weights and each group's parameters under their names, and the base.
    void state(State& state) override;
    void require_rows(const Split& split) const override { require_in_range(*rbm_, split); }

    Result initialize(const TrainingData& data, Random random) override;
    std::string train_keys() const override {
        return "estimator sampler statistics optimizer weight_decay penalties clip freeze";
    }
    void start_training(TrainingConfig config, BatchLoader& training, Random random) override;
    void begin_epoch(BatchLoader& training) override;
    void update(const Minibatch& minibatch) override;
    void training_state(State& state) override;
    Result training_diagnostics() const override;
    void prepare_measures(Occasion occasion, BatchLoader& rows) override;

    Rows draw(const SampleRequest& request, Random& random) const override;
    std::vector<Gallery> galleries() const override;

  protected:
    /// For `build`.
    void build_machine(std::vector<Group> visible, std::vector<Group> hidden, const StartSettings& start,
                       std::shared_ptr<const Wiring> wiring = nullptr);
    /// The groups that hold the data: the shape's, or else one of the unit that the option `visible` has chosen.
    std::vector<Group> data_groups(const DataShape& shape, const Options& given) const;
    /// Such as "784 bernoulli", or "3 categorical, 5 gaussian".
    std::string data_text() const;
    /// Completes the loaded rows of an update, whose `inputs` must be up to date afterwards.
    virtual void positive_phase(Batch& /*data*/) {}

    Host& host() const { return host_; }

  private:
    Host& host_;
    std::unique_ptr<Rbm> rbm_;
    StartSettings start_;
    /// Whether the base has been matched to data.
    bool has_base_ = false;
    bool has_gaps_ = false;
    std::unique_ptr<Learner> learner_;
    Batch batch_;
    Random base_random_{1, "base"};
    int gap_sweeps_;
    Random gap_random_{1, "gaps"};
};

} // namespace harmonium
