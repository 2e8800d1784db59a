// A unit type with an atom, written against the SDK alone: exactly 0, or else a normal value.
//
//     p(x | I) ∝ exp((b + I) x) (δ(x) + exp(ρ) N(x; 0, 1))
#include <algorithm>
#include <cmath>
#include <harmonium/unit.hpp>

using namespace harmonium;

struct SpikeSlab {
    static constexpr auto name = "frozen_unit";
    static constexpr auto summary = "Sparse real values: 0, or normal with σ = 1";
    static constexpr float atom = 0;
    static constexpr Draws draws{.uniforms = 1, .normals = 1};
    static constexpr int parameter_count = 2;
    static constexpr int bias = 0;
    static constexpr int slab = 1;
    template <class T> using Own = Values<T, parameter_count>;

    static Support support() { return Support::reals(); }
    static std::array<UnitParameter, parameter_count> parameters() { return {{{}, {.name = "slab"}}}; }

    /// At the atom this is the logarithm of a mass, and elsewhere of a density.
    template <class T> HM_FN T log_weight(float x, Own<T> p) const {
        return math::select(x == atom, T(0.0F), p[slab] + p[bias] * x - (x * x + math::log_two_pi) / 2);
    }
    template <class T> HM_FN T statistic(float x, Own<T> /*p*/) const { return T(x); }

    template <class T> HM_FN static T slab_log_odds(T input, Own<T> p) {
        return p[slab] + math::square(p[bias] + input) / 2;
    }
    template <class T> HM_FN T log_partition(T input, Own<T> p) const {
        return math::softplus(slab_log_odds(input, p));
    }
    HM_FN static float sample(float input, Own<float> p, Noise noise) {
        const bool is_on = noise.uniform() < math::sigmoid(slab_log_odds(input, p));
        return math::select(is_on, p[bias] + input + noise.normal(), atom);
    }

    HM_FN static Tempered<parameter_count> temper(Own<float> p, Own<float> base, float beta) {
        return {{{beta * p[bias] + (1 - beta) * base[bias], beta * p[slab] + (1 - beta) * base[slab]}}, beta};
    }

    /// With the slab's share s, the mean is s b and the mean square s (1 + b²). Of the two solutions for s it takes
    /// the larger, unless only the smaller is a share worth the name.
    static Own<float> match(double mean, double variance) {
        const double square = variance + mean * mean;
        const double root = std::sqrt(std::max(square * square - 4 * mean * mean, 0.0));
        const double smaller = (square - root) / 2;
        const double share = std::clamp(smaller + root < 1 || smaller < 0.1 ? smaller + root : smaller, 0.01, 0.99);
        const double b = mean / share;
        return {{static_cast<float>(b), static_cast<float>(std::log(share / (1 - share)) - b * b / 2)}};
    }
};

HARMONIUM_UNIT(SpikeSlab)
