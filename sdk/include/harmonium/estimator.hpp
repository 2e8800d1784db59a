#pragma once

#include <harmonium/compute/ops.hpp>
#include <harmonium/core/plugin.hpp>
#include <harmonium/core/result.hpp>
#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/machine/gaps.hpp>
#include <harmonium/machine/rbm.hpp>
#include <harmonium/statistics.hpp>
#include <span>

namespace harmonium {

/// A quantity of a model on data. A plugin also derives from Measure, from Objective, or from both.
class Estimator : public Plugin {
  public:
    static constexpr Kind kind = Kind::estimator;

    /// Called before any training, for each split that it will see. Throws an InputError that names an
    /// alternative if the estimator does not apply to this model or these rows; the host adds the place.
    virtual void require_applicable(const Rbm& /*rbm*/, const Split& /*split*/) const {}
};

enum class Better : std::uint8_t { higher, lower, neither };

/// The side to which an estimate tends to err. A log-likelihood of each kind makes a bracket.
enum class Tendency : std::uint8_t { none, overstates, understates };

/// The ability to give a value, under `evaluate` and `train.monitor`.
class Measure {
  public:
    virtual ~Measure() = default;

    virtual Better better() const = 0;
    /// Whether "value" is a mean log-density of the rows, which preprocessing shifts by a log-determinant.
    virtual bool is_log_likelihood() const { return false; }
    virtual Tendency tendency() const { return Tendency::none; }
    /// Whether its value on a stack's top layer speaks for the whole stack, as an accuracy does.
    virtual bool describes_stack() const { return false; }

    /// Work that depends on the model alone, such as log Z. It is called before the splits are measured,
    /// and again whenever the model has changed.
    virtual void prepare(const Rbm& /*rbm*/, Random& /*random*/) {}
    virtual Result measure(const Rbm& rbm, BatchLoader& rows, Random& random) = 0;
};

/// The ability to be trained on, as `train.estimator`.
class Objective {
  public:
    virtual ~Objective() = default;

    virtual bool uses_sampler() const { return false; }
    /// Whether `gradient` ends with one call of Statistics::gather, and has no other term.
    virtual bool only_gathers() const { return false; }
    /// False for one that fits only the label given the row, so that the model's p(x) means nothing.
    virtual bool learns_rows() const { return true; }
    /// How many times the likelihood's rate suits its gradient. It scales only a rate that the user has not set.
    virtual double default_rate_factor() const { return 1; }
    /// Called once, before the first update and before any `state` is restored.
    virtual void start(const Rbm& /*rbm*/) {}
    /// Writes the direction in which the batch's mean value improves: the gradient of a quantity that is
    /// maximised, and the negated gradient of one that is minimised.
    virtual void gradient(Update& update, Parameters& out) = 0;
};

// Parts that estimators share.

/// Throws unless every value lies between the ends of the visible units' support. The host checks this first.
void require_in_range(const Rbm& rbm, const Split& split);

/// Throws unless every value is one that the visible units can take, which a likelihood needs.
void require_on_support(const Rbm& rbm, const Split& split);

/// Throws unless the model and the rows both have labels.
void require_labels(const Rbm& rbm, const Split& split);

/// Throws unless Z is sure to be finite.
void require_finite_partition(const Rbm& rbm);

/// F(x, y) for every class y, as classes x rows. The batch's label units are all off.
void free_energy_by_class(const Rbm& rbm, const Batch& unlabelled, View<double> out);

/// F(x) of each row of a loader, summed over the row's gaps, and over the classes if the model has labels.
std::vector<double> free_energies(const Rbm& rbm, BatchLoader& rows);

/// log p(y | x) of a model with labels, as rows x classes.
std::vector<double> class_log_probabilities(const Rbm& rbm, BatchLoader& rows);

/// "value", the mean of log p(x), and "log_z"; where model and rows have labels also "joint", of log p(x, y).
Result log_likelihood(const Rbm& rbm, BatchLoader& rows, double log_z);

} // namespace harmonium
