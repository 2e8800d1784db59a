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

// GCC aligns a wide vector only where its instructions are on, and Clang takes any reference to one for aligned.
#ifdef __clang__
#define HARMONIUM_VECTOR Floats
#else
#define HARMONIUM_VECTOR Unaligned
#endif

struct Baseline {
    static constexpr int width = 4;
    static constexpr int registers = 16;
    using Unaligned [[gnu::vector_size(16), gnu::aligned(4)]] = float;
    using Floats [[gnu::vector_size(16)]] = float;
    using Vector = HARMONIUM_VECTOR;
    using Ints [[gnu::vector_size(16)]] = std::int32_t;
    using Bits [[gnu::vector_size(16)]] = std::uint32_t;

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

    /// One bit for each lane in which x < y.
    static std::uint64_t below(const Floats& x, const Floats& y) { return nonzero(reinterpret_cast<Vector>(x < y)); }
    /// These take y where either is not a number.
    static void keep_lower(Floats& x, const Floats& y) { x = x < y ? x : y; }
    static void keep_higher(Floats& x, const Floats& y) { x = x > y ? x : y; }

    /// Only the first `count` lanes touch memory; a load sets the others to zero.
    static void load_first(const float* from, int count, Vector& vector) {
        vector = count == width ? *reinterpret_cast<const Unaligned*>(from)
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
    using Unaligned [[gnu::vector_size(32), gnu::aligned(4)]] = float;
    using Floats [[gnu::vector_size(32)]] = float;
    using Vector = HARMONIUM_VECTOR;
    using Ints [[gnu::vector_size(32)]] = std::int32_t;
    using Bits [[gnu::vector_size(32)]] = std::uint32_t;

    template <class Loop> [[gnu::noinline]] HARMONIUM_AVX2 static void apart(const Loop& loop) { loop(); }
    template <class Wrapped> HARMONIUM_AVX2 static void settle(Wrapped& sum) { asm volatile("" : "+v"(sum.values)); }
    HARMONIUM_AVX2 static std::uint64_t nonzero(const Vector& values) {
        return _mm256_movemask_ps(_mm256_cmp_ps(values, _mm256_setzero_ps(), _CMP_NEQ_UQ));
    }
    HARMONIUM_AVX2 static void multiply_add(float factor, const Vector& term, Vector& sum) {
        sum = _mm256_fmadd_ps(_mm256_set1_ps(factor), term, sum);
    }
    HARMONIUM_AVX2 static std::uint64_t below(const Floats& x, const Floats& y) {
        return static_cast<unsigned>(_mm256_movemask_ps(_mm256_cmp_ps(x, y, _CMP_LT_OQ)));
    }
    HARMONIUM_AVX2 static void keep_lower(Floats& x, const Floats& y) { x = _mm256_min_ps(x, y); }
    HARMONIUM_AVX2 static void keep_higher(Floats& x, const Floats& y) { x = _mm256_max_ps(x, y); }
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
    using Unaligned [[gnu::vector_size(64), gnu::aligned(4)]] = float;
    using Floats [[gnu::vector_size(64)]] = float;
    using Vector = HARMONIUM_VECTOR;
    using Ints [[gnu::vector_size(64)]] = std::int32_t;
    using Bits [[gnu::vector_size(64)]] = std::uint32_t;

    template <class Loop> [[gnu::noinline]] HARMONIUM_AVX512 static void apart(const Loop& loop) { loop(); }
    template <class Wrapped> HARMONIUM_AVX512 static void settle(Wrapped& sum) { asm volatile("" : "+v"(sum.values)); }
    HARMONIUM_AVX512 static std::uint64_t nonzero(const Vector& values) {
        return _mm512_cmp_ps_mask(values, _mm512_setzero_ps(), _CMP_NEQ_UQ);
    }
    HARMONIUM_AVX512 static void multiply_add(float factor, const Vector& term, Vector& sum) {
        sum = _mm512_fmadd_ps(_mm512_set1_ps(factor), term, sum);
    }
    HARMONIUM_AVX512 static std::uint64_t below(const Floats& x, const Floats& y) {
        return _mm512_cmp_ps_mask(x, y, _CMP_LT_OQ);
    }
    // GCC 12 warns of an uninitialised value inside the forms without a mask.
    HARMONIUM_AVX512 static void keep_lower(Floats& x, const Floats& y) { x = _mm512_maskz_min_ps(0xffff, x, y); }
    HARMONIUM_AVX512 static void keep_higher(Floats& x, const Floats& y) { x = _mm512_maskz_max_ps(0xffff, x, y); }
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

    HM_FN void load(const float* from) { values = *reinterpret_cast<const typename Set::Unaligned*>(from); }
    HM_FN void store(float* to) const { *reinterpret_cast<typename Set::Unaligned*>(to) = values; }
};

/// Interleaves two vectors in pieces of `Piece` lanes, within each run of `Run` lanes.
template <int Piece, int Run, class Set, int... Lane>
HM_FN void interleave(const Lanes<Set>& a, const Lanes<Set>& b, Lanes<Set>& low, Lanes<Set>& high,
                      std::integer_sequence<int, Lane...> /*lanes*/) {
    constexpr auto source = [](int lane) {
        const int piece = lane % Run / Piece;
        return lane / Run * Run + piece / 2 * Piece + lane % Piece + piece % 2 * Set::width;
    };
    low.values = __builtin_shufflevector(a.values, b.values, source(Lane)...);
    high.values = __builtin_shufflevector(a.values, b.values, (source(Lane) + Run / 2)...);
}

/// Perfect shuffles transpose each square of Run / Piece pieces, whose rows lie `Piece` apart.
template <int Piece, int Run, class Set> HM_FN void transpose_pieces(std::array<Lanes<Set>, Set::width>& rows) {
#pragma GCC unroll 2
    for (int round = Piece; round < Run; round *= 2) {
        std::array<Lanes<Set>, Set::width> next;
#pragma GCC unroll 8
        for (int pair = 0; pair < Set::width / 2; ++pair) {
            const int first = pair / (Run / 2) * Run;
            const int at = pair % (Run / 2);
            const int to = first + at / Piece * 2 * Piece + at % Piece;
            interleave<Piece, Run>(rows[first + at], rows[first + at + Run / 2], next[to], next[to + Piece],
                                   std::make_integer_sequence<int, Set::width>());
        }
#pragma GCC unroll 16
        for (int row = 0; row < Set::width; ++row) {
            rows[row].values = next[row].values;
        }
    }
}

/// Transposes a square in registers. Shuffles within four lanes are the cheap ones, so those squares come first.
template <class Set> HM_FN void transpose(std::array<Lanes<Set>, Set::width>& rows) {
    transpose_pieces<1, 4, Set>(rows);
    if constexpr (Set::width > 4) {
        transpose_pieces<4, Set::width, Set>(rows);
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
