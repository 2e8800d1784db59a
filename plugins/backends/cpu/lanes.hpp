#pragma once

#include "vectors.hpp"

#include <cstring>
#include <harmonium/compute/philox.hpp>

// Arithmetic on a set's vectors, by value. All of it is inlined, so no calling convention ever applies.
namespace harmonium::cpu {

template <class Set> struct Simd {
    static constexpr int width = Set::width;
    using Floats = typename Set::Floats;
    using Ints = typename Set::Ints;
    using Bits = typename Set::Bits;

    template <class Vector> HM_FN static Vector load_as(const void* from) {
        Vector vector;
        std::memcpy(&vector, from, sizeof(vector));
        return vector;
    }
    HM_FN static Floats load(const float* from) { return load_as<Floats>(from); }
    HM_FN static Bits load(const std::uint32_t* from) { return load_as<Bits>(from); }
    template <class Vector> HM_FN static void store(void* to, const Vector& vector) {
        std::memcpy(to, &vector, sizeof(vector));
    }

    /// Only `count` lanes touch memory, or all if it is larger; the others load as 0.
    HM_FN static Floats load(const float* from, int count) {
        if (count >= width) {
            return load(from);
        }
        typename Set::Vector vector;
        Set::load_first(from, std::max(count, 0), vector);
        return vector;
    }
    HM_FN static void store(float* to, int count, const Floats& vector) {
        count >= width ? store(to, vector) : Set::store_first(to, std::max(count, 0), vector);
    }

    HM_FN static Floats all(float value) { return value - Floats{}; }
    HM_FN static Bits lane_numbers() {
        static constexpr std::array<std::uint32_t, 16> numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        return load(numbers.data());
    }
    HM_FN static Bits bits_of(const Floats& x) { return reinterpret_cast<Bits>(x); }
    HM_FN static Floats from_bits(const Bits& x) { return reinterpret_cast<Floats>(x); }
    /// These two read the lanes as signed.
    HM_FN static Floats to_floats(const Bits& x) { return __builtin_convertvector(reinterpret_cast<Ints>(x), Floats); }
    HM_FN static Bits shift_down(const Bits& x, int places) {
        return reinterpret_cast<Bits>(reinterpret_cast<Ints>(x) >> places);
    }

    HM_FN static Floats abs(const Floats& x) { return from_bits(bits_of(x) & 0x7fffffffU); }
    HM_FN static Floats min(Floats x, const Floats& y) { return Set::keep_lower(x, y), x; }
    HM_FN static Floats max(Floats x, const Floats& y) { return Set::keep_higher(x, y), x; }

    HM_FN static float sum(const Floats& x) {
        std::array<float, width> lanes;
        store(lanes.data(), x);
#pragma GCC unroll 4
        for (int half = width / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
            for (int lane = 0; lane < half; ++lane) {
                lanes[lane] += lanes[lane + half];
            }
        }
        return lanes[0];
    }
    HM_FN static float highest(const Floats& x) {
        std::array<float, width> lanes;
        store(lanes.data(), x);
        return std::ranges::max(lanes);
    }

    /// The nearest integers, for lanes under 2^22.
    HM_FN static Bits nearest(const Floats& x) {
        return bits_of(x + math::detail::round_by_adding) - bits_of(all(math::detail::round_by_adding));
    }

    /// 2^x, held between 2^-60 and 2^60, with a relative error under 3e-6.
    HM_FN static Floats two_to(Floats x) {
        x = max(min(x, all(60)), all(-60));
        const Floats shifted = x + math::detail::round_by_adding;
        const Floats rest = x - (shifted - math::detail::round_by_adding);
        const Floats power = math::polynomial(rest, 0.99999926F, 0.69312148F, 0.24024722F, 0.05591963F, 0.00957131F);
        return from_bits(bits_of(power) + (bits_of(shifted) << 23U));
    }
};

/// The generator xoshiro128+ (Blackman, Vigna 2021) in each lane, started from one Philox block of a chain's.
template <class Set> class LaneNoise {
    using S = Simd<Set>;

  public:
    HM_FN LaneNoise(RandomKey key, int row)
        : LaneNoise(philox::scramble(philox::counter(key, row, 0, 0), key.stream)) {}

    /// Strictly between 0 and 1.
    HM_FN typename S::Floats uniforms() {
        const typename S::Bits result = a_ + d_;
        const typename S::Bits carried = b_ << 9U;
        c_ ^= a_;
        d_ ^= b_;
        b_ ^= c_;
        a_ ^= d_;
        c_ ^= carried;
        d_ = d_ << 11U | d_ >> 21U;
        return S::to_floats(result) * (0x1p-32F - 0x1p-54F) + 0.5F;
    }

  private:
    HM_FN explicit LaneNoise(philox::Words words)
        : a_(spread(words.a)), b_(spread(words.b)), c_(spread(words.c)), d_(spread(words.d)) {}

    /// A Weyl sequence over the lanes, through the finaliser of MurmurHash3.
    HM_FN static typename S::Bits spread(std::uint32_t word) {
        typename S::Bits x = S::lane_numbers() * philox::key_step_0 + word;
        x = (x ^ x >> 16U) * 0x85ebca6bU;
        x = (x ^ x >> 13U) * 0xc2b2ae35U;
        return x ^ x >> 16U;
    }

    typename S::Bits a_, b_, c_, d_;
};

} // namespace harmonium::cpu
