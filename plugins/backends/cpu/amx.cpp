#include "amx.hpp"

#include "tiling.hpp"
#include "vectors.hpp"

#ifdef __x86_64__
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace harmonium::cpu::amx {
namespace {

/// A register of the unit has 16 lines of 64 bytes, or of 16 sums.
constexpr int lines = 16;
constexpr int line_bytes = 64;
constexpr int block_rows = 2 * lines;
constexpr int register_shorts = lines * line_bytes / 2;

} // namespace

View<std::int16_t> shaped(Buffer<std::int16_t>& memory, int depth, int cols) {
    return memory.shaped(divide_up(cols, lines), divide_up(depth, Pattern::word_bits) * 2 * register_shorts);
}

#ifdef __x86_64__

#define HARMONIUM_AMX                                                                                                  \
    __attribute__((flatten, target("amx-tile,amx-int8,avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,bmi,bmi2,popcnt")))

// NOLINTBEGIN(portability-simd-intrinsics)
namespace {

using Words [[gnu::vector_size(64)]] = std::uint32_t;

/// Four steps of 16 columns. A column's four bytes are neighbours.
struct Quad {
    Words low;
    Words high;
};

HARMONIUM_AMX void round_quad(ConstMatrix matrix, int first_row, int col, const Lanes<Avx512>& scales, Quad& quad) {
    const bool whole = first_row + 4 <= matrix.rows && col + lines <= matrix.cols;
    std::array<Lanes<Avx512>, 4> rows;
#pragma GCC unroll 4
    for (int row = 0; row < 4; ++row) {
        whole ? rows[row].load(&matrix(first_row + row, col)) : load_padded(matrix, first_row + row, col, rows[row]);
        round_lanes(rows[row], scales);
    }
    const Words even = (reinterpret_cast<Words>(rows[0].values) & 0xffffU) | reinterpret_cast<Words>(rows[2].values)
                                                                                 << 16U;
    const Words odd = (reinterpret_cast<Words>(rows[1].values) & 0xffffU) | reinterpret_cast<Words>(rows[3].values)
                                                                                << 16U;
    quad.low = (even & 0x00ff00ffU) | (odd << 8U & 0xff00ff00U);
    quad.high = (even >> 8U & 0x00ff00ffU) | (odd & 0xff00ff00U);
}

/// Four lines are a square of 16 steps and 16 columns: four by four lanes, each of four by four bytes.
HARMONIUM_AMX void store_transposed(const Words& a, const Words& b, const Words& c, const Words& d, Words* to) {
    const __m512i across = _mm512_set4_epi32(0x0f0b0703, 0x0e0a0602, 0x0d090501, 0x0c080400);
    const std::array halves{
        Quad{__builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23),
             __builtin_shufflevector(c, d, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23)},
        Quad{__builtin_shufflevector(a, b, 8, 9, 10, 11, 12, 13, 14, 15, 24, 25, 26, 27, 28, 29, 30, 31),
             __builtin_shufflevector(c, d, 8, 9, 10, 11, 12, 13, 14, 15, 24, 25, 26, 27, 28, 29, 30, 31)}};
    for (const auto& [top, bottom] : halves) {
        const Words even =
            __builtin_shufflevector(top, bottom, 0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27);
        const Words odd =
            __builtin_shufflevector(top, bottom, 4, 5, 6, 7, 12, 13, 14, 15, 20, 21, 22, 23, 28, 29, 30, 31);
        *to++ = reinterpret_cast<Words>(_mm512_shuffle_epi8(reinterpret_cast<__m512i>(even), across));
        *to++ = reinterpret_cast<Words>(_mm512_shuffle_epi8(reinterpret_cast<__m512i>(odd), across));
    }
}

/// The line of low bytes that begins with this step and column. That of the high bytes is a register further on.
Words* line_at(View<std::int16_t> factor, int step, int col) {
    return reinterpret_cast<Words*>(&factor(col / lines, step / Pattern::word_bits * 2 * register_shorts)) +
           step % Pattern::word_bits / 4;
}

struct alignas(64) Shapes {
    std::uint8_t palette = 1;
    std::array<std::uint8_t, 15> reserved{};
    std::array<std::uint16_t, 16> bytes{64, 64, 64, 64, 64, 64, 64, 64};
    std::array<std::uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr Shapes shapes;

/// For each word, two registers with a byte for each bit of `count` rows. The other lines keep what they held.
HARMONIUM_AMX void spread_bits(const Task& task, int first, int count, __m512i* bytes) {
    for (int word = 0; word < task.words.rows; ++word, bytes += std::ptrdiff_t{2} * lines) {
        for (int line = 0; line < count; ++line) {
            bytes[line] = _mm512_maskz_set1_epi8(task.words(word, task.rows->rows[first + line]), 1);
        }
    }
}

/// The sums of the low bytes in 32 rows, and then those of the high bytes.
using Sums = std::array<Lanes<Avx512>, std::size_t{4} * lines>;

/// The cache lines to ask for during each word's sums.
struct Ahead {
    const std::int16_t* next;
    int lines;
};

// GCC's macros for the unit do not say which memory they touch, and hence the barriers.
HARMONIUM_AMX void sum_columns(const __m512i* left, const std::int16_t* right, int words, bool both, Ahead& ahead,
                               Sums& sums) {
    asm volatile("" ::: "memory");
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (int word = 0; word < words; ++word, left += std::ptrdiff_t{2} * lines) {
        _tile_stream_loadd(4, left, line_bytes);
        _tile_loadd(6, right, line_bytes);
        right += register_shorts;
        _tile_dpbuud(0, 4, 6);
        _tile_loadd(7, right, line_bytes);
        right += register_shorts;
        _tile_dpbusd(2, 4, 7);
        if (both) {
            _tile_stream_loadd(5, left + lines, line_bytes);
            _tile_dpbuud(1, 5, 6);
            _tile_dpbusd(3, 5, 7);
        }
        for (int line = 0; line < ahead.lines; ++line, ahead.next += line_bytes / 2) {
            __builtin_prefetch(ahead.next, 0, 2);
        }
    }
    Lanes<Avx512>* const low = sums.data();
    Lanes<Avx512>* const high = low + sums.size() / 2;
    _tile_stored(0, low, line_bytes);
    _tile_stored(2, high, line_bytes);
    if (both) {
        _tile_stored(1, low + lines, line_bytes);
        _tile_stored(3, high + lines, line_bytes);
    }
    asm volatile("" ::: "memory");
}

HARMONIUM_AMX void write_sums(const Task task, int first, int count, int col, const Sums& sums) {
    const int cols = std::min(lines, task.out.cols - col);
    Lanes<Avx512> steps;
    steps.load(task.steps + col);
    for (int line = 0; line < count; ++line) {
        float* out = &task.out(task.rows->rows[first + line], col);
        const auto sum = reinterpret_cast<Avx512::Words>(sums[line].values) +
                         reinterpret_cast<Avx512::Words>(sums[2 * lines + line].values) * 256;
        Lanes<Avx512> total{};
        if (task.add) {
            Avx512::load_first(out, cols, total.values);
        }
        Avx512::multiply_add(task.scale, __builtin_convertvector(sum, Avx512::Vector) * steps.values, total.values);
        Avx512::store_first(out, cols, total.values);
    }
}

} // namespace

bool claim() {
    constexpr int request_permission = 0x1023;
    constexpr int tile_data = 18;
    return __builtin_cpu_supports("amx-int8") && syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}

HARMONIUM_AMX void round(ConstMatrix matrix, const Tile& tile, const float* steps, View<std::int16_t> straight,
                         View<std::int16_t> transposed) {
    for (int row = tile.first_row; row < tile.end_row; row += lines) {
        for (int col = tile.first_col; col < tile.end_col; col += lines) {
            Lanes<Avx512> scales;
            scales.load(steps + col);
            scales.values = 1 / scales.values;
            Words* const to = line_at(straight, row, col);
            std::array<Quad, 4> quads;
#pragma GCC unroll 4
            for (int index = 0; index < 4; ++index) {
                round_quad(matrix, row + 4 * index, col, scales, quads[index]);
                to[index] = quads[index].low;
                to[lines + index] = quads[index].high;
            }
            if (!transposed.empty()) {
                Words* const across = line_at(transposed, col, row);
                store_transposed(quads[0].low, quads[1].low, quads[2].low, quads[3].low, across);
                store_transposed(quads[0].high, quads[1].high, quads[2].high, quads[3].high, across + lines);
            }
        }
    }
}

HARMONIUM_AMX void multiply(const Task& task, std::uint16_t* scratch) {
    auto* const bytes = reinterpret_cast<__m512i*>(scratch);
    alignas(64) Sums sums;
    _tile_loadconfig(&shapes);
    // Deep columns serve several blocks of rows while the next ones are fetched. Otherwise the output is the larger.
    const int words = task.words.rows;
    const std::ptrdiff_t block_lines = std::ptrdiff_t{words} * block_rows;
    const int most_blocks = words <= 4 ? 1 : std::min(most_depth / Pattern::word_bits / words, 4);
    for (int first = 0; first < task.rows->count; first += most_blocks * block_rows) {
        const int blocks = std::min(most_blocks, divide_up(task.rows->count - first, block_rows));
        const auto rows_of = [&](int block) {
            return std::min(block_rows, task.rows->count - first - block * block_rows);
        };
        for (int block = 0; block < blocks; ++block) {
            spread_bits(task, first + block * block_rows, rows_of(block), bytes + block * block_lines);
        }
        for (int col = 0; col < task.out.cols; col += lines) {
            const bool fetches = blocks > 1 && col + lines < task.out.cols;
            Ahead ahead{&task.right(col / lines + (fetches ? 1 : 0), 0), fetches ? 2 * lines / blocks : 0};
            for (int block = 0; block < blocks; ++block) {
                sum_columns(bytes + block * block_lines, &task.right(col / lines, 0), words, rows_of(block) > lines,
                            ahead, sums);
                write_sums(task, first + block * block_rows, rows_of(block), col, sums);
            }
        }
    }
    _tile_release();
}
// NOLINTEND(portability-simd-intrinsics)

#else

bool claim() { return false; }
void round(ConstMatrix, const Tile&, const float*, View<std::int16_t>, View<std::int16_t>) {}
void multiply(const Task&, std::uint16_t*) {}

#endif

} // namespace harmonium::cpu::amx
