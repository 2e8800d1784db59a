// A unit type with two statistics, written against the SDK alone: an angle θ, held as its cosine and its sine.
//
//     p(θ | I) = exp(a · (cos θ, sin θ)) / (2π I₀(|a|)),   a = b + I
#include <cmath>
#include <harmonium/toolkit/block_unit.hpp>

using namespace harmonium;

struct VonMises {
    static constexpr auto name = "von_mises";
    static constexpr auto summary = "Angles, each as a pair of units with its cosine and its sine";
    static constexpr int size = 2;
    static constexpr Draws draws{.uniforms = 2};
    template <class T> using Pair = Values<T, size>;

    static Support support() { return Support::interval(-1, 1); }
    static Support range() { return Support::interval(-math::pi, math::pi); }
    static Pair<float> statistics(float angle) { return {{std::cos(angle), std::sin(angle)}}; }
    static float value(Pair<float> x) { return std::atan2(x[1], x[0]); }

    /// log 2π I₀(κ), by the power series in κ² up to κ = 10, and by the asymptotic one from there.
    template <class T> HM_FN T log_partition(Pair<T> a) const {
        constexpr float border = 100;
        const T square = a[0] * a[0] + a[1] * a[1];
        const T quarter = math::min(square, border) / 4;
        T series(1.0F);
        for (int k = 18; k > 0; --k) {
            series = 1 + series * quarter / static_cast<float>(k * k);
        }
        const T kappa = math::sqrt(math::max(square, border));
        const T far = kappa - (math::log_two_pi + math::log(kappa)) / 2 +
                      math::polynomial(1 / kappa, 0.0F, 1.0F / 8, 1.0F / 16, 25.0F / 384, 13.0F / 128, 1073.0F / 5120);
        return math::log_two_pi + math::select(math::value(square) < border, math::log(series), far);
    }

    /// With δ the angle from the mode, tan(δ / 2) is proposed as γ times a Cauchy draw, where γ² = 1 / (1 + 4κ). The
    /// ratio of the densities is then e^-w (1 + 2w) with w = 2κ sin²(δ / 2), and two tries of three are accepted.
    HM_FN static BlockAttempt<size> sample(Pair<float> a, Noise noise) {
        const float kappa = math::sqrt(a[0] * a[0] + a[1] * a[1]);
        const math::SinCos cauchy = math::sincos(noise.uniform(0) / 2);
        const float rise = cauchy.sin / math::sqrt(1 + 4 * kappa);
        const float length = rise * rise + cauchy.cos * cauchy.cos;
        const float along = 1 - 2 * rise * rise / length;
        const float across = 2 * rise * cauchy.cos / length;
        const float w = 2 * kappa * rise * rise / length;

        const float cosine = math::select(kappa > 1e-12F, a[0] / kappa, 1);
        const float sine = math::select(kappa > 1e-12F, a[1] / kappa, 0);
        return {{{within_one(along * cosine - across * sine), within_one(along * sine + across * cosine)}},
                2 * noise.uniform(1) < math::exp(0.5F - w) * (1 + 2 * w)};
    }

    HM_FN static float within_one(float x) { return math::min(math::max(x, -1), 1); }
};

HARMONIUM_BLOCK_UNIT(VonMises)
