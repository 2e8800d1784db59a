#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <harmonium/compute/backend.hpp>
#include <harmonium/compute/detail/cpu_targets.hpp>
#include <harmonium/compute/math.hpp>
#include <harmonium/compute/portable.hpp>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#endif

// One struct for each CpuVariant. Vectors pass by reference, since their calling convention differs by variant.
// NOLINTBEGIN(portability-simd-intrinsics)
namespace harmonium::cpu {

struct Baseline {
    static constexpr int width = 4;
    static constexpr int registers = 16;
    using Value = float;
    using Vector [[gnu::vector_size(16), gnu::aligned(4)]] = float;
    using Words [[gnu::vector_size(16), gnu::aligned(4)]] = std::int32_t;
    using Shorts [[gnu::vector_size(16), gnu::aligned(2)]] = std::int16_t;
    /// As many as a Vector has floats.
    using FewShorts [[gnu::vector_size(8), gnu::aligned(2)]] = std::int16_t;

    /// Runs a loop as a function of its own, so that it has all the registers.
    template <class Loop> [[gnu::noinline]] HARMONIUM_BASELINE static void apart(const Loop& loop) { loop(); }

    /// Has a sum computed here. GCC would put off each sum's additions to its store, one long chain after another.
    template <class Wrapped> static void settle([[maybe_unused]] Wrapped& sum) {
#ifdef __x86_64__
        asm volatile("" : "+x"(sum.values));
#endif
    }

    /// One bit for each lane that is not 0.
    static std::uint64_t nonzero(const Vector& values) {
#ifdef __x86_64__
        return _mm_movemask_ps(_mm_cmpneq_ps(values, _mm_setzero_ps()));
#else
        std::uint64_t bits = 0;
        for (int lane = 0; lane < width; ++lane) {
            bits |= std::uint64_t{values[lane] != 0} << lane;
        }
        return bits;
#endif
    }

    /// Spelled out for each set: a compiler that is free to fuse does so in some loops and not in others, and a
    /// result would then depend on its tile.
    static void multiply_add(float factor, const Vector& term, Vector& sum) { sum += factor * term; }

    static void widen(const std::int16_t* from, Vector& vector) {
        vector =
            __builtin_convertvector(__builtin_convertvector(*reinterpret_cast<const FewShorts*>(from), Words), Vector);
    }

    /// Only the first `count` lanes touch memory; a load sets the others to zero.
    static void load_first(const float* from, int count, Vector& vector) {
        vector = count == width ? *reinterpret_cast<const Vector*>(from)
                                : Vector{count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
    }
    static void store_first(float* to, int count, const Vector& vector) {
        for (int lane = 0; lane < width; ++lane) {
            if (lane < count) {
                to[lane] = vector[lane];
            }
        }
    }
};

#ifdef __x86_64__

struct Avx2 {
    static constexpr int width = 8;
    static constexpr int registers = 16;
    using Value = float;
    using Vector [[gnu::vector_size(32), gnu::aligned(4)]] = float;
    using Words [[gnu::vector_size(32), gnu::aligned(4)]] = std::int32_t;
    using Shorts [[gnu::vector_size(32), gnu::aligned(2)]] = std::int16_t;
    using FewShorts [[gnu::vector_size(16), gnu::aligned(2)]] = std::int16_t;

    template <class Loop> [[gnu::noinline]] HARMONIUM_AVX2 static void apart(const Loop& loop) { loop(); }
    template <class Wrapped> HARMONIUM_AVX2 static void settle(Wrapped& sum) { asm volatile("" : "+v"(sum.values)); }
    HARMONIUM_AVX2 static std::uint64_t nonzero(const Vector& values) {
        return _mm256_movemask_ps(_mm256_cmp_ps(values, _mm256_setzero_ps(), _CMP_NEQ_UQ));
    }
    HARMONIUM_AVX2 static void multiply_add(float factor, const Vector& term, Vector& sum) {
        sum = _mm256_fmadd_ps(_mm256_set1_ps(factor), term, sum);
    }
    HARMONIUM_AVX2 static void widen(const std::int16_t* from, Vector& vector) {
        vector = _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
    }
    HARMONIUM_AVX2 static void load_first(const float* from, int count, Vector& vector) {
        vector = __builtin_constant_p(count) && count == width
                     ? _mm256_loadu_ps(from)
                     : _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(count),
                                                                   _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
    }
    HARMONIUM_AVX2 static void store_first(float* to, int count, const Vector& vector) {
        if (count == width) { // AMD processors take many cycles over a masked store
            _mm256_storeu_ps(to, vector);
        } else {
            _mm256_maskstore_ps(
                to, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)), vector);
        }
    }
};

struct Avx512 {
    static constexpr int width = 16;
    static constexpr int registers = 32;
    using Value = float;
    using Vector [[gnu::vector_size(64), gnu::aligned(4)]] = float;
    using Words [[gnu::vector_size(64), gnu::aligned(4)]] = std::int32_t;
    using Shorts [[gnu::vector_size(64), gnu::aligned(2)]] = std::int16_t;
    using FewShorts [[gnu::vector_size(32), gnu::aligned(2)]] = std::int16_t;

    template <class Loop> [[gnu::noinline]] HARMONIUM_AVX512 static void apart(const Loop& loop) { loop(); }
    template <class Wrapped> HARMONIUM_AVX512 static void settle(Wrapped& sum) { asm volatile("" : "+v"(sum.values)); }
    HARMONIUM_AVX512 static std::uint64_t nonzero(const Vector& values) {
        return _mm512_cmp_ps_mask(values, _mm512_setzero_ps(), _CMP_NEQ_UQ);
    }
    HARMONIUM_AVX512 static void multiply_add(float factor, const Vector& term, Vector& sum) {
        sum = _mm512_fmadd_ps(_mm512_set1_ps(factor), term, sum);
    }
    HARMONIUM_AVX512 static void widen(const std::int16_t* from, Vector& vector) {
        const __m512i words =
            _mm512_maskz_cvtepi16_epi32(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
        vector = _mm512_maskz_cvtepi32_ps(0xffff, words);
    }
    HARMONIUM_AVX512 static void load_first(const float* from, int count, Vector& vector) {
        vector = _mm512_maskz_loadu_ps((1U << count) - 1, from);
    }
    HARMONIUM_AVX512 static void store_first(float* to, int count, const Vector& vector) {
        _mm512_mask_storeu_ps(to, (1U << count) - 1, vector);
    }
};

#else

using Avx2 = Baseline;
using Avx512 = Baseline;

#endif

/// A variant's vectors of 16-bit integers, whose rows are always padded to whole vectors.
template <class Floats> struct Fixed {
    static constexpr int width = 2 * Floats::width;
    static constexpr int registers = Floats::registers;
    using Value = std::int16_t;
    using Vector = typename Floats::Shorts;

    template <class Loop> HM_FN static void apart(const Loop& loop) { Floats::apart(loop); }
    template <class Wrapped> HM_FN static void settle(Wrapped& sum) { Floats::settle(sum); }
    HM_FN static void multiply_add(Value factor, const Vector& term, Vector& sum) { sum += factor * term; }
    HM_FN static void load_first(const Value* from, int /*count*/, Vector& vector) {
        vector = *reinterpret_cast<const Vector*>(from);
    }
    HM_FN static void store_first(Value* to, int /*count*/, const Vector& vector) {
        *reinterpret_cast<Vector*>(to) = vector;
    }
};

/// Calls `work(Set())` with the variant's set, and compiles all that it calls for that set.
template <class Work> void with_set(CpuVariant variant, const Work& work) {
    if (variant == CpuVariant::avx512) {
        Avx512::apart([&] { work(Avx512()); });
    } else if (variant == CpuVariant::avx2) {
        Avx2::apart([&] { work(Avx2()); });
    } else {
        Baseline::apart([&] { work(Baseline()); });
    }
}

/// Makes the compiler keep an address in one register. Left alone, it folds a base and an index into every
/// load, and Intel processors then take two slots for each.
template <class T> HM_FN const T* in_one_register(const T* address) {
    asm("" : "+r"(address));
    return address;
}

/// A vector in a struct, which a template argument can hold without losing its attributes.
template <class Set> struct Lanes {
    typename Set::Vector values;

    HM_FN void load(const typename Set::Value* from) { values = *reinterpret_cast<const typename Set::Vector*>(from); }
    HM_FN void store(typename Set::Value* to) const { *reinterpret_cast<typename Set::Vector*>(to) = values; }
};

/// Leaves the nearest integer to scale * x in the low 16 bits of each lane.
template <class Set> HM_FN void round_lanes(Lanes<Set>& lanes, const Lanes<Set>& scales) {
    lanes.values = lanes.values * scales.values + math::detail::round_by_adding;
}

template <class Set, int... Lane>
HM_FN void interleave(const Lanes<Set>& a, const Lanes<Set>& b, Lanes<Set>& low, Lanes<Set>& high,
                      std::integer_sequence<int, Lane...> /*lanes*/) {
    constexpr int width = Set::width;
    low.values = __builtin_shufflevector(a.values, b.values, (Lane / 2 + Lane % 2 * width)...);
    high.values = __builtin_shufflevector(a.values, b.values, (Lane / 2 + Lane % 2 * width + width / 2)...);
}

/// Transposes a square in registers: log2(width) perfect shuffles of its rows.
template <class Set> HM_FN void transpose(std::array<Lanes<Set>, Set::width>& rows) {
#pragma GCC unroll 4
    for (int round = 1; round < Set::width; round *= 2) {
        std::array<Lanes<Set>, Set::width> next;
#pragma GCC unroll 8
        for (int row = 0; row < Set::width / 2; ++row) {
            interleave(rows[row], rows[row + Set::width / 2], next[2 * row], next[2 * row + 1],
                       std::make_integer_sequence<int, Set::width>());
        }
#pragma GCC unroll 16
        for (int row = 0; row < Set::width; ++row) {
            rows[row].values = next[row].values;
        }
    }
}

/// Row `row` of a matrix from `col` on, with zeros where that lies outside it.
template <class Set> HM_FN void load_padded(ConstMatrix matrix, int row, int col, Lanes<Set>& lanes) {
    const bool inside = row < matrix.rows;
    Set::load_first(&matrix(inside ? row : 0, col), inside ? std::min(Set::width, matrix.cols - col) : 0, lanes.values);
}

/// out = `scale` times the transpose of `block`. The rows of `out` are padded to whole vectors.
template <class Set> HM_FN void write_transposed(Matrix out, ConstMatrix block, float scale) {
    constexpr int width = Set::width;
    for (int row = 0; row < block.rows; row += width) {
        for (int col = 0; col < block.cols; col += width) {
            std::array<Lanes<Set>, width> square;
            const bool whole = row + width <= block.rows && col + width <= block.cols;
#pragma GCC unroll 16
            for (int line = 0; line < width; ++line) {
                whole ? square[line].load(&block(row + line, col)) : load_padded(block, row + line, col, square[line]);
            }
            transpose<Set>(square);
#pragma GCC unroll 16
            for (int line = 0; line < width; ++line) {
                if (col + line < block.cols) {
                    square[line].values *= scale;
                    square[line].store(&out(col + line, row));
                }
            }
        }
    }
}

} // namespace harmonium::cpu
// NOLINTEND(portability-simd-intrinsics)
