#include <harmonium/unit.hpp>

using namespace harmonium;

struct Bernoulli {
    static constexpr auto name = "bernoulli";
    static constexpr auto summary = "Binary units, 0 or 1; they also train on values between, read as probabilities";
    static constexpr Draws draws{.uniforms = 1};
    static constexpr DiscreteKind discrete = DiscreteKind::bits;

    static Support support() { return Support::discrete(0, 1, 2); }
    template <class T> HM_FN T log_partition(T a) const { return math::softplus(a); }
    template <class T> HM_FN T mean(T a) const { return math::sigmoid(a); }
    HM_FN static float sample(float a, Noise noise) { return math::is_under_sigmoid(noise.uniform(), a) ? 1.0F : 0.0F; }
};

HARMONIUM_UNIT(Bernoulli)
