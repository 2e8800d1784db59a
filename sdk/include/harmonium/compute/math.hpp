#pragma once

#include <cstdint>
#include <harmonium/compute/portable.hpp>

/// Scalar functions without branches or library calls, so that a loop over them vectorises. A call to
/// std::exp in a kernel silently costs up to twenty times as much. Each error bound here is tested.
namespace harmonium::math {

inline constexpr float infinity = __builtin_huge_valf();
inline constexpr float pi = 3.14159265358979324F;
inline constexpr float log_two = 0.693147180559945309F;
inline constexpr float log_two_pi = 1.83787706640934548F;

HM_FN std::int32_t to_bits(float x) {
#ifdef __CUDA_ARCH__
    return __float_as_int(x);
#else
    return __builtin_bit_cast(std::int32_t, x);
#endif
}

HM_FN float from_bits(std::int32_t bits) {
#ifdef __CUDA_ARCH__
    return __int_as_float(bits);
#else
    return __builtin_bit_cast(float, bits);
#endif
}

/// The plain value of a number, for conditions in code that also runs on dual numbers.
HM_FN float value(float x) { return x; }
HM_FN float select(bool condition, float yes, float no) { return condition ? yes : no; }
HM_FN float abs(float x) { return __builtin_fabsf(x); }
HM_FN float sign(float x) { return select(x > 0, 1, 0) - select(x < 0, 1, 0); }
HM_FN float sqrt(float x) { return __builtin_sqrtf(x); }
/// `min` and `max` pass on a NaN in their first argument.
HM_FN float min(float x, float bound) { return x > bound ? bound : x; }
HM_FN float max(float x, float bound) { return x < bound ? bound : x; }
template <class T> HM_FN T square(T x) { return x * x; }

namespace detail {

inline constexpr float log_two_high = 0.693359375F; // few bits, so that its product with an exponent is exact
inline constexpr float log_two_low = -2.12194440054690583e-4F;
inline constexpr float round_by_adding = 12582912.0F; // 1.5 * 2^23 leaves the nearest integer in the low bits

/// c0 + c1 x + c2 x² + ...
template <class T> HM_FN float polynomial(T /*x*/, float last) { return last; }
template <class T, class... Rest> HM_FN T polynomial(T x, float first, float second, Rest... rest) {
    return first + x * polynomial(x, second, rest...);
}

/// e^x for x in [-87, 88], as 2^n e^r with |r| <= log(2) / 2.
HM_FN float exp_in_range(float x) {
    const float shifted = x * (1 / log_two) + round_by_adding;
    const float n = shifted - round_by_adding;
    const float r = (x - n * log_two_high) - n * log_two_low;
    const auto scale = (static_cast<std::uint32_t>(to_bits(shifted)) + 127U) << 23U;
    return from_bits(static_cast<std::int32_t>(scale)) *
           polynomial(r, 1.0F, 1.0F, 0.5F, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
}

/// log(1 + x) for x in [-0.5, 1], as 2 atanh(x / (2 + x)).
HM_FN float log1p_in_range(float x) {
    const float s = x / (2 + x);
    return s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13);
}

} // namespace detail

using detail::polynomial;

/// Relative error under 2e-7. Gives 0 below -87 and infinity above 88.
HM_FN float exp(float x) {
    const float result = detail::exp_in_range(x);
    return select(x < -87, 0, select(x > 88, infinity, result));
}

/// Relative error under 3e-7. Gives -infinity from 0 to the smallest normal number, and NaN below 0.
HM_FN float log(float x) {
    constexpr std::uint32_t root_half = 0x3f3504f3;
    const auto offset = static_cast<std::uint32_t>(to_bits(x)) - root_half;
    const auto exponent = static_cast<float>(static_cast<std::int32_t>(offset) >> 23);
    const float mantissa = from_bits(static_cast<std::int32_t>((offset & 0x7fffffU) + root_half));
    const float s = (mantissa - 1) / (mantissa + 1);
    const float series = s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
    const float result = exponent * detail::log_two_high + (exponent * detail::log_two_low + series);
    const float too_small = select(x < 0, from_bits(0x7fc00000), -infinity);
    return select(x < 1.17549435e-38F, too_small, select(x < infinity, result, x));
}

/// log(1 + x), with relative error under 4e-7.
HM_FN float log1p(float x) { return select(abs(x) < 0.5F, detail::log1p_in_range(x), log(1 + x)); }

/// e^x - 1, with relative error under 4e-7.
HM_FN float expm1(float x) {
    const float series =
        x * polynomial(x, 1.0F, 0.5F, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040, 1.0F / 40320);
    return select(abs(x) < 0.5F, series, exp(x) - 1);
}

/// 1 / (1 + e^-x), with relative error under 3e-7 above -87.
HM_FN float sigmoid(float x) { return 1 / (1 + detail::exp_in_range(min(max(-x, -87), 87))); }

/// Whether p < sigmoid(x), without the division.
HM_FN bool is_under_sigmoid(float p, float x) { return p * (1 + detail::exp_in_range(min(max(-x, -87), 87))) < 1; }

/// log(1 + e^x), with relative error under 4e-7 above -87.
HM_FN float softplus(float x) { return max(x, 0) + detail::log1p_in_range(detail::exp_in_range(max(-abs(x), -87))); }

struct SinCos {
    float sin;
    float cos;
};

/// The sine and cosine of 2π `turns`, with absolute error under 2e-7 for |turns| < 2^20.
HM_FN SinCos sincos(float turns) {
    const float shifted = 4 * turns + detail::round_by_adding;
    const std::int32_t quadrant = to_bits(shifted);
    const float x = (4 * turns - (shifted - detail::round_by_adding)) * (pi / 2);
    const float sine = x * polynomial(x * x, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880);
    const float cosine = polynomial(x * x, 1.0F, -0.5F, 1.0F / 24, -1.0F / 720, 1.0F / 40320);
    const bool odd = (quadrant & 1) != 0;
    const float first = select(odd, cosine, sine);
    const float second = select(odd, sine, cosine);
    return {.sin = select((quadrant & 2) != 0, -first, first),
            .cos = select(((quadrant + 1) & 2) != 0, -second, second)};
}

} // namespace harmonium::math
