#include <harmonium/unit.hpp>

using namespace harmonium;

struct Spin {
    static constexpr auto name = "spin";
    static constexpr auto summary = "Binary units, -1 or 1";
    static constexpr Draws draws{.uniforms = 1};
    static constexpr DiscreteKind discrete = DiscreteKind::spins;

    static Support support() { return Support::discrete(-1, 1, 2); }
    /// log(2 cosh a)
    template <class T> HM_FN T log_partition(T a) const { return math::softplus(2 * a) - a; }
    HM_FN static float sample(float a, Noise noise) {
        return math::is_under_sigmoid(noise.uniform(), 2 * a) ? 1.0F : -1.0F;
    }
};

HARMONIUM_UNIT(Spin)
