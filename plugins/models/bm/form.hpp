#pragma once

#include "pairs.hpp"

#include <harmonium/inference/particles.hpp>
#include <harmonium/model.hpp>

namespace harmonium::bm {

/// What a form is made for. All of it outlives the form.
struct Setting {
    Host& host;
    const Options& options;
    /// The visible units alone.
    const Rbm& visible;
    Energy energy;
};

/// All of a machine that depends on whether its variables have two values or many: its sums and its chains. The
/// functions that Model, Density or Variational have too do what those say.
class Form {
  public:
    virtual ~Form() = default;

    /// Why it is too large to enumerate; or nothing.
    virtual std::string excess() const = 0;
    virtual double exact_log_z() const = 0;
    virtual void log_density(ConstMatrix rows, std::span<double> out) const = 0;
    virtual void log_bound(ConstMatrix rows, std::span<double> out) const = 0;
    virtual Rows transform(const Rows& rows) const = 0;

    /// Whether `exact_log_z` is affordable.
    virtual bool has_exact_log_z() const { return excess().empty(); }
    /// Annealed importance sampling from independent variables with these means. The states are those of all units, and
    /// the exponential of each log-weight is an unbiased estimate of Z.
    virtual Particles anneal(const std::vector<float>& means, int chains, int steps, Random& random) const = 0;
    /// Such states after so many sweeps.
    virtual Rows swept(const Rows& states, int sweeps, Random& random) const = 0;

    virtual void start_chains(Random& random) = 0;
    virtual void chains_state(State& state) = 0;
    /// That of the log-likelihood, or of its bound.
    virtual void gradient(const Batch& data, Matrix bias, Matrix couplings, Random& random) = 0;
};

/// For bits or spins, which may be hidden too.
std::unique_ptr<Form> binary_form(const Setting& setting);
/// For categories, and bits beside them.
std::unique_ptr<Form> potts_form(const Setting& setting);

} // namespace harmonium::bm
