#pragma once

#include <harmonium/compute/dual.hpp>
#include <harmonium/compute/noise.hpp>
#include <harmonium/machine/unit.hpp>

/// A unit type is a struct with `name`, `summary`, `draws` and `support()`, and perhaps `options` and a
/// constructor from `const Options&`. Its scalar functions are marked HM_FN; T is float or a dual number. One with
/// `static constexpr float atom` gives that value a probability of its own; see variable.hpp.
///
/// If its only parameter is a bias b, it is written in a = b + I:
///
///     template <class T> T log_partition(T a) const;
///     float sample(float a, Noise noise) const;          // or Attempt, for rejection sampling
///     float log_carrier(float x) const;                  // optional: f(x) - b x
///     template <class T> T mean(T a) const;              // optional: otherwise derived
///     static constexpr DiscreteKind discrete;                // optional: see Unit::discrete
///
/// With more parameters it declares `static constexpr int parameter_count`, and for p = Values<T, count>:
///
///     std::array<UnitParameter, count> parameters() const;
///     template <class T> T log_weight(float x, p) const;
///     template <class T> T statistic(float x, p) const;
///     template <class T> T log_partition(T input, p) const;
///     float sample(float input, p, Noise noise) const;
///     Tempered<count> temper(p, base, float beta) const;
///     Values<float, count> match(double mean, double variance) const;     // on the host
///     Values<float, count> start(double mean, double variance) const;     // optional: otherwise `match`
namespace harmonium {

/// One unit's parameters.
template <class T, int Count> struct Values {
    T items[Count]; // NOLINT(modernize-avoid-c-arrays): std::array has no device functions

    HM_FN T& operator[](int index) { return items[index]; }
    HM_FN const T& operator[](int index) const { return items[index]; }
};

/// A unit at β is the same family with other parameters, and with its input multiplied by `gain`.
template <int Count> struct Tempered {
    Values<float, Count> parameters;
    float gain;
};

/// One try of a rejection sampler. The SDK repeats it with fresh noise until it is accepted.
struct Attempt {
    float value;
    bool accepted;
};

/// Each row's β inside a kernel.
class RowBeta {
  public:
    // With one β for all rows it reads a parameter and ignores it, since a conditional load does not vectorise.
    explicit RowBeta(const UnitSetting& units)
        : each_(units.beta.each.data != nullptr ? units.beta.each.data : units.parameters.data),
          step_(units.beta.each.data != nullptr ? 1 : 0), all_(step_ == 1 ? 0 : units.beta.all) {}

    HM_FN float operator()(int row) const { return each_[row * step_] * static_cast<float>(step_) + all_; }

  private:
    const float* each_;
    std::int64_t step_;
    float all_;
};

namespace detail {

template <class Written> constexpr auto options_of() {
    if constexpr (requires { Written::options; }) {
        return Written::options;
    } else {
        return Plugin::options;
    }
}

template <class Written> Written make_written([[maybe_unused]] const Options& given) {
    if constexpr (std::is_constructible_v<Written, const Options&>) {
        return Written(given);
    } else {
        return Written{};
    }
}

template <class Written> inline constexpr bool has_parameters = requires { Written::parameter_count; };

/// The general form of a unit that is written in a = b + I.
template <class Written> struct BiasOnly {
    static_assert(requires(const Written unit) { unit.support(); }, "a unit needs `Support support() const`");
    static_assert(requires { Written::draws; }, "a unit needs `static constexpr Draws draws`");
    static_assert(
        requires(const Written unit) { unit.log_partition(math::Dual<float>()); },
        "a unit needs `template <class T> HM_FN T log_partition(T a) const`");
    static_assert(
        requires(const Written unit) { unit.sample(0.0F, Noise{}); },
        "a unit needs `HM_FN float sample(float a, Noise noise) const`");

    static constexpr int parameter_count = 1;
    static constexpr Draws draws = Written::draws;
    template <class T> using Bias = Values<T, 1>;

    Written unit;

    Support support() const { return unit.support(); }
    std::array<UnitParameter, 1> parameters() const { return {}; }

    HM_FN float log_weight(float x, Bias<float> bias) const {
        if constexpr (requires { unit.log_carrier(x); }) {
            return bias[0] * x + unit.log_carrier(x);
        } else {
            return bias[0] * x;
        }
    }
    template <class T> HM_FN T log_partition(T input, Bias<T> bias) const {
        return unit.log_partition(input + bias[0]);
    }
    template <class T> HM_FN T mean(T input, Bias<T> bias) const {
        if constexpr (requires { unit.mean(input); }) {
            return unit.mean(input + bias[0]);
        } else {
            return math::derivative(unit.log_partition(math::variable(input + bias[0])));
        }
    }
    HM_FN auto sample(float input, Bias<float> bias, Noise noise) const { return unit.sample(input + bias[0], noise); }
    HM_FN Tempered<1> temper(Bias<float> bias, Bias<float> base, float beta) const {
        return {{{beta * bias[0] + (1 - beta) * base[0]}}, beta};
    }

    /// The mean rises with the bias, so bisection finds the one that gives `target`.
    Bias<float> match(double target, double /*variance*/) const {
        float low = -1e6F;
        float high = 1e6F;
        for (int step = 0; step < 48; ++step) {
            const float middle = (low + high) / 2;
            (mean(0.0F, {{middle}}) < target ? low : high) = middle;
        }
        return {{high}};
    }
};

template <class Written> using FamilyOf = std::conditional_t<has_parameters<Written>, Written, BiasOnly<Written>>;

} // namespace detail
} // namespace harmonium
