#include <harmonium/scalar_unit.hpp>

using namespace harmonium;

struct ZeroOrTwo {
    static constexpr auto name = "frozen_unit";
    static constexpr auto summary = "Units that take 0 or 2";
    static constexpr Draws draws{.uniforms = 1};

    static Support support() { return Support::discrete(0, 2, 2); }
    template <class T> HM_FN T log_partition(T a) const { return math::softplus(a + a); }
    HM_FN float sample(float a, Noise noise) const {
        return math::select(noise.uniform() < math::sigmoid(2 * a), 2, 0);
    }
};

HARMONIUM_UNIT(ZeroOrTwo)
