// A unit type, written in a = bias + input. This one takes the values -1, 0 and 1.
// The SDK derives means, variances, gradients and tempering, for every CPU variant and for the GPU.
#include <harmonium/unit.hpp>

using namespace harmonium;

struct Frozen {
    static constexpr auto name = "frozen_unit";
    static constexpr auto summary = "Units that take -1, 0 or 1";
    static constexpr Draws draws{.uniforms = 1};

    static Support support() { return Support::discrete(-1, 1, 3); }

    /// log(e^-a + 1 + e^a). T is a float or a dual number, so use harmonium::math and not std.
    template <class T> HM_FN T log_partition(T a) const {
        const T odds = math::exp(-math::abs(a));
        return math::abs(a) + math::log1p(odds + odds * odds);
    }

    HM_FN float sample(float a, Noise noise) const {
        const float low = math::exp(-a - log_partition(a));
        const float high = math::exp(a - log_partition(a));
        return math::select(noise.uniform() < low, -1, math::select(noise.uniform() > 1 - high, 1, 0));
    }
};

HARMONIUM_UNIT(Frozen)
