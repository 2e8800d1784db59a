#pragma once

#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/training.hpp>
#include <span>
#include <string>
#include <vector>

namespace harmonium {

/// The rows that a model is built for.
struct DataShape {
    int width = 0;
    /// 0 unless the model declares the flag `labels`, and that is set.
    int classes = 0;
    /// The units that hold the columns, in their order, where each has its own type; or none. Only a model that
    /// declares Abilities::groups is given any.
    std::vector<Group> groups{};
    /// If a row is a picture, line by line.
    ImageShape image{};
    /// The rising columns that are covariates, for a model that is Conditional (abilities/conditional.hpp).
    std::vector<int> given{};
};

/// An array of numbers that training changes.
struct LearnedParameter {
    std::string name;
    Array<float>* values;
};

/// What a new model starts from.
struct TrainingData {
    const Split& split;
    /// A generator's true mixing matrix in the space of these rows, where it is known.
    std::span<const double> mixing{};
};

/// The rows of one update: positions `first` to `first + rows` of a loader, which the host has shuffled.
struct Minibatch {
    BatchLoader& loader;
    int first;
    int rows;
    /// Counted from 0.
    int epoch = 0;
    /// The share of the learning rate that the schedule leaves.
    float schedule = 1;
};

struct SampleRequest {
    int count;
    /// How long each chain runs, for a model that has chains.
    int steps = 1000;
    /// The user's choice, not yet started, for a model that is Bipartite.
    Sampler* sampler = nullptr;
    /// The class to hold, or -1.
    int label = -1;
};

/// Why a model is about to be measured.
enum class Occasion : std::uint8_t { monitoring, trained, loaded };

/// Vectors in the model's space that are worth looking at, such as filters or means.
struct Gallery {
    std::string title;
    Rows vectors;
    /// Directions have no origin and a sign; the others are points, like data rows.
    bool directions = true;
};

/// What is learned, how one update goes, and how the result is saved, sampled and transformed. The host owns the
/// loop around it: epochs, shuffling, the schedule, monitors, early stopping and checkpoints.
///
/// To train, the host calls `build`, then `initialize` or a restoring `state`, then `start_training`, and `update`
/// for each minibatch. To load, it calls `build` and a restoring `state`.
///
/// Most models derive from toolkit/gradient_model.hpp, toolkit/bipartite_model.hpp or baseline.hpp, which
/// do most of this. A model is measured through the abilities below.
class Model : public Plugin {
  public:
    static constexpr Kind kind = Kind::model;
    static constexpr std::array common_options{Option::path("from", "start from this model file or run folder")};

    /// Makes the parameters, with any values. Throws an InputError if the shape does not suit.
    virtual void build(const DataShape& shape) = 0;
    /// The values that `build` has chosen for options that were left unset. They are saved with the others.
    virtual Settings settled_options() const { return {}; }
    /// Such as "784 bernoulli x 500 bernoulli"; if empty, the host gives the name and the width.
    virtual std::string shape_text() const { return {}; }
    /// Whether its likelihood is a probability, which no change of units moves, and not a density.
    virtual bool is_discrete() const { return false; }
    /// The host watches these for divergence, and keeps the best of them for early stopping.
    virtual std::vector<LearnedParameter> learned_parameters() { return {}; }
    /// All that the model file holds; by default the learned parameters, each under its name.
    void state(State& state) override;
    /// Throws an InputError that names a cure unless it can take these rows.
    virtual void require_rows(const Split& /*split*/) const {}

    /// Gives the parameters their first values. A model that fits itself in one go does so here, and describes the fit.
    virtual Result initialize(const TrainingData& data, Random random) = 0;
    /// The keys of a config's `train` that its updates honour, from "estimator sampler statistics optimizer
    /// weight_decay clip freeze", and "penalties" or the names of some. With none, it has no updates.
    virtual std::string train_keys() const { return {}; }
    /// Throws an InputError if it cannot be trained as it is built. The host asks before it writes anything.
    virtual void require_trainable() const {}
    /// `config` holds what `train_keys` names. A resumed run then restores `training_state`.
    virtual void start_training(TrainingConfig /*config*/, BatchLoader& /*training*/, Random /*random*/) {}
    /// Called before each epoch's shuffle.
    virtual void begin_epoch(BatchLoader& /*training*/) {}
    virtual void update(const Minibatch& /*minibatch*/) {}
    /// All that lasts from one update to the next and is no part of `state`, such as chains and momentum.
    virtual void training_state(State& /*state*/) {}
    /// How its chains have fared, for metrics.csv and the report. It must not change the training.
    virtual Result training_diagnostics() const { return {}; }
    /// Called before a likelihood is measured, with the training rows or, once loaded, with the rows at hand.
    /// It must not change the training.
    virtual void prepare_measures(Occasion /*occasion*/, BatchLoader& /*rows*/) {}

    /// Rows from the model, for `harmonium sample` and the report.
    virtual Rows draw(const SampleRequest& request, Random& random) const = 0;
    /// What `harmonium transform` writes, such as hidden means.
    virtual Rows transform(const Rows& rows) const = 0;
    /// What the report shows beside samples.
    virtual std::vector<Gallery> galleries() const { return {}; }
};

/// The ability to show itself as a bipartite machine, which gives a model every sampler and estimator.
class Bipartite {
  public:
    virtual ~Bipartite() = default;
    virtual Rbm& machine() = 0;
    virtual const Rbm& machine() const = 0;
};

/// The ability to be measured by `exact`, for a model that is not Bipartite.
class Density {
  public:
    virtual ~Density() = default;
    /// Throws an InputError that names an alternative if the model is too large for these two.
    virtual void require_exact() const {}
    /// log p(x) + log Z of each row. The rows are in host memory.
    virtual void log_density(ConstMatrix rows, std::span<double> out) const = 0;
    virtual double exact_log_z() const { return 0; }
};

/// The ability to be measured by `bound`, for a model that is not Bipartite.
class Variational {
  public:
    virtual ~Variational() = default;
    /// A lower bound on log p(x) + log Z of each row. The rows are in host memory.
    virtual void log_bound(ConstMatrix rows, std::span<double> out) const = 0;
    /// "log_z", with its "stderr" unless it is exact. An estimate may take this many chains and steps.
    virtual Result estimate_log_z(int chains, int steps, Random& random) const = 0;
};

/// The ability of an estimator that is a Measure to take models that are not Bipartite too.
class ModelMeasure {
  public:
    virtual ~ModelMeasure() = default;
    /// Throws an InputError that names an alternative unless it applies.
    virtual void require_model(const Model& model) const = 0;
    /// As Measure::prepare and Measure::measure.
    virtual void prepare_model(const Model& /*model*/, Random& /*random*/) {}
    virtual Result measure_model(const Model& model, BatchLoader& rows, Random& random) = 0;
};

/// The model's bipartite machine, or null.
Rbm* machine_of(Model& model);
const Rbm* machine_of(const Model& model);

/// For Model::require_rows: throws unless every value is 0 or 1. `model` is the name in the message.
void require_bits(const Split& split, std::string_view model);

/// A value for each position of a loader, from a function of blocks of rows in host memory.
std::vector<double> row_values(const BatchLoader& rows,
                               const std::function<void(ConstMatrix block, std::span<double> out)>& function);

} // namespace harmonium
