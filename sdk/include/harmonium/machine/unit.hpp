#pragma once

#include <harmonium/compute/backend.hpp>
#include <harmonium/compute/math.hpp>
#include <harmonium/compute/native.hpp>
#include <harmonium/compute/random.hpp>
#include <harmonium/core/plugin.hpp>
#include <harmonium/machine/rows.hpp>
#include <optional>
#include <string>
#include <vector>

namespace harmonium {

/// The values that a unit takes.
struct Support {
    float low = 0;
    float high = 1;
    /// That many evenly spaced values from `low` to `high`; 0 for the whole interval.
    int values = 0;
    /// The units form blocks, and exactly one unit of each block is on.
    bool one_hot = false;
    /// Only the whole numbers of the interval, of which there is no end.
    bool whole = false;

    static constexpr Support discrete(float low, float high, int values) { return {low, high, values, false}; }
    static constexpr Support interval(float low, float high) { return {low, high, 0, false}; }
    static constexpr Support reals() { return interval(-math::infinity, math::infinity); }
    static constexpr Support counts() { return {0, math::infinity, 0, false, true}; }

    constexpr bool is_discrete() const { return values > 0 || whole; }
    constexpr bool bounded() const { return low > -math::infinity && high < math::infinity; }
    constexpr bool all_reals() const { return low == -math::infinity && high == math::infinity; }
    /// Such as "0 or 1" or "values in [0, 1]", for messages.
    std::string description() const;
};

/// A parameter that each unit has. The first one is the bias.
struct UnitParameter {
    const char* name = "bias";
    /// Its value before it is matched to data; hidden units start there.
    float initial = 0;
    /// Its learning rate as a multiple of the weights'; 0 holds it fixed.
    float rate = 1;
    /// If above 0, the parameter is a scale: it steps in its logarithm and stays at or above this.
    float floor = 0;
};

struct Base;

/// Inverse temperatures β in [0, 1]: one for all rows, or a vector in the back end's memory with one for each.
struct InverseTemperature {
    float all = 1;
    View<const float> each{};
    /// The model at β = 0, if it is not the Rbm's own base.
    const Base* base = nullptr;

    InverseTemperature() = default;
    InverseTemperature(float beta) : all(beta) {}
    InverseTemperature(View<const float> betas) : each(betas) {}
    bool cold() const { return each.data == nullptr && all == 1; }
};

/// A group of units at a temperature. `parameters` and `base` have a row for each UnitParameter and a
/// column for each unit. At β the energy is β E + (1 - β) E_base.
struct UnitSetting {
    ConstMatrix parameters;
    ConstMatrix base{};
    InverseTemperature beta{};
};

/// An exponential family, p(x | I) = exp(f(x) + t(x) I - A(I)), over whole batches. t is linear in x.
/// Matrices have a row for each state and a column for each unit. Inputs I are always those of the
/// model at β = 1. Most unit types need not implement this: see scalar_unit.hpp.
class Unit : public Plugin {
  public:
    static constexpr Kind kind = Kind::unit;
    static constexpr std::array common_options{
        Option::integer("units", automatic,
                        "the number of hidden units; by default the data's width, kept between 16 and 500")
            .at_least(0),
    };

    virtual Support support() const = 0;
    virtual std::vector<UnitParameter> parameters() const = 0;
    /// Whether t(x) = x and the only parameter is a bias b that enters f as b x.
    virtual bool bias_only() const = 0;
    /// How many of `width` neighbouring units make one variable. Throws if the width does not suit.
    virtual int block(int /*width*/) const { return 1; }
    /// A unit that names its kind is drawn by the back end itself where that can, and `sample` is then passed over.
    virtual DiscreteKind discrete() const { return DiscreteKind::none; }

    /// Parameters under which independent units have about these moments. `out` is in host memory.
    virtual void match(const Moments& moments, Matrix out) const = 0;
    /// Parameters to start training from, as visible units of data with these moments.
    virtual void start(const Moments& moments, Matrix out) const { match(moments, out); }

    /// Draws x given I.
    virtual void sample(const UnitSetting& units, ConstMatrix inputs, Matrix out, Random& random) const = 0;
    /// Sums A(I) along each row.
    virtual void log_partition(const UnitSetting& units, ConstMatrix inputs, const RowSums& sums) const = 0;
    /// Sums f(x) along each row.
    virtual void log_weight(const UnitSetting& units, ConstMatrix states, const RowSums& sums) const = 0;

    // The rest is at β = 1.

    /// A'(I), A''(I) or A'''(I), for `order` 1 to 3: the mean of t, its variance, its third cumulant.
    virtual void cumulant(int order, ConstMatrix parameters, ConstMatrix inputs, Matrix out) const = 0;
    /// t(x). `out` may be `states`.
    virtual void statistic(ConstMatrix parameters, ConstMatrix states, Matrix out) const = 0;
    /// A vector with each unit's scale s, such that t(x) = x / s²: σ for Gaussian units, otherwise 1.
    virtual void scale(ConstMatrix parameters, Matrix out) const = 0;

    /// For units that are not `bias_only`, the derivatives by parameter number `index`: of A(I), and of
    /// f(x) + t(x) I.
    virtual void log_partition_derivative(int index, ConstMatrix parameters, ConstMatrix inputs, Matrix out) const;
    virtual void log_weight_derivative(int index, ConstMatrix parameters, ConstMatrix states, ConstMatrix inputs,
                                       Matrix out) const;

    /// For units that are `bias_only` and bounded: f(x) without a bias, at the lowest and the highest value. Only the
    /// first call waits for the device.
    std::array<double, 2> log_weights_at_ends(Backend& backend) const;

  private:
    mutable std::optional<std::array<double, 2>> at_ends_;
};

} // namespace harmonium
