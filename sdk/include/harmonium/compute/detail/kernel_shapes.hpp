#pragma once

#include <harmonium/compute/backend.hpp>
#include <harmonium/compute/noise.hpp>
#include <harmonium/compute/philox.hpp>
#include <type_traits>

// Each shape runs a body in two ways: `tile` on the CPU, and `thread` on a device.
// NOLINTBEGIN(modernize-avoid-c-arrays): std::array has no device functions.

#ifdef __CUDACC__
#define HARMONIUM_SIMD(...)
#define HARMONIUM_NO_UNROLLING
#else
#define HARMONIUM_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define HARMONIUM_SIMD(...) HARMONIUM_PRAGMA(omp simd __VA_ARGS__)
// Unrolled copies of a body could round differently, and a result would then depend on its tile.
#define HARMONIUM_NO_UNROLLING HARMONIUM_PRAGMA(GCC unroll 1)
#endif

namespace harmonium::detail {

/// One draw of `count` columns of a row, from a multiple of philox::block on. Whole blocks are written.
struct NoiseRun {
    RandomKey key;
    int row;
    int first_col;
    int count;
    int draw;
};
void fill_uniforms(CpuVariant variant, const NoiseRun& run, float* out);
void fill_normals(CpuVariant variant, const NoiseRun& run, float* out);

HM_FN int smaller(int a, int b) { return a < b ? a : b; }

struct Element {
    bool inside;
    int row;
    int col;
};

HM_FN Element element_of(std::int64_t index, int rows, int cols) {
    if (index >= std::int64_t{rows} * cols) {
        return {false, 0, 0};
    }
    return {true, static_cast<int>(index / cols), static_cast<int>(index % cols)};
}

/// Which of a device's threads this is: a lane of one of the sums.
struct Share {
    std::int64_t sum;
    int lane;
};

HM_FN Share share_of(std::int64_t index, [[maybe_unused]] int lanes) {
#ifdef __CUDA_ARCH__
    return {index >> (31 - __clz(lanes)), static_cast<int>(index) & (lanes - 1)};
#else
    return {index, 0};
#endif
}

/// Every thread of a warp must come here. The order is fixed, so a seed gives the same bytes on every run.
template <class T> HM_FN T sum_over_lanes(T value, [[maybe_unused]] int lanes) {
#ifdef __CUDA_ARCH__
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(~0U, value, distance);
    }
#endif
    return value;
}

/// Asks for a tile's columns of a row, which the processor cannot foresee.
template <class T> HM_FN void prefetch([[maybe_unused]] const T* row, [[maybe_unused]] const Tile& tile) {
#ifndef __CUDACC__
    constexpr int line = 64 / sizeof(T);
    for (int col = tile.first_col; col < tile.end_col; col += line) {
        __builtin_prefetch(row + col);
    }
    __builtin_prefetch(row + tile.end_col - 1);
#endif
}

template <class B> struct Map {
    using Body = B;
    static constexpr bool sums_rows = false;
    static constexpr bool sums_steps = false;
    static constexpr int rows_ahead = 4;

    static void tile(const Body body, const Grid /*grid*/, const Tile tile, CpuVariant /*variant*/) {
        for (int row = tile.first_row; row < tile.end_row; ++row) {
            if constexpr (requires { body.row_to_prefetch(row); }) {
                prefetch(body.row_to_prefetch(smaller(row + rows_ahead, tile.end_row - 1)), tile);
            }
            HARMONIUM_SIMD()
            for (int col = tile.first_col; col < tile.end_col; ++col) {
                body(row, col);
            }
        }
    }

    HM_FN static void thread(const Body& body, const Grid& grid, std::int64_t index) {
        if (const Element at = element_of(index, grid.rows, grid.cols); at.inside) {
            body(at.row, at.col);
        }
    }
};

template <class B> struct RandomMap {
    using Body = B;
    static constexpr bool sums_rows = false;
    static constexpr bool sums_steps = false;
    static constexpr int uniforms = Body::draws.uniforms;
    static constexpr int draws = uniforms + Body::draws.normals;
    static constexpr bool retries = std::is_same_v<std::invoke_result_t<Body, int, int, Noise>, bool>;
    /// Ends the retries on an input, such as NaN, for which no attempt can succeed.
    static constexpr int most_attempts = 256;
    static constexpr int run = 8 * philox::block;
    static_assert(draws >= 1 && draws <= 64, "a random kernel takes 1 to 64 draws for each element");

    // A function of its own, since OpenMP gives each lane a copy in memory of a struct made inside its loop.
    HM_FN static auto call(const Body& body, int row, int col, const float* noise, int stride) {
        return body(row, col, Noise{noise, noise + static_cast<long>(uniforms) * stride, stride});
    }

    HM_FN static void attempt_from(int attempt, const Body& body, RandomKey key, int row, int col) {
        for (; attempt < most_attempts; ++attempt) {
            float noise[draws];
            for (int draw = 0; draw < draws; ++draw) {
                noise[draw] = draw < uniforms ? philox::uniform(key, row, col, attempt * draws + draw)
                                              : philox::normal(key, row, col, attempt * draws + draw);
            }
            if constexpr (retries) {
                if (call(body, row, col, noise, 1)) {
                    return;
                }
            } else {
                call(body, row, col, noise, 1);
                return;
            }
        }
    }

    static void tile(const Body body, const Grid grid, const Tile tile, CpuVariant variant) {
        alignas(64) float noise[draws * run];
        [[maybe_unused]] alignas(64) int accepted[run];
        for (int row = tile.first_row; row < tile.end_row; ++row) {
            for (int first = tile.first_col; first < tile.end_col; first += run) {
                const int count = smaller(run, tile.end_col - first);
                for (int draw = 0; draw < draws; ++draw) {
                    (draw < uniforms ? fill_uniforms : fill_normals)(variant, {grid.key, row, first, count, draw},
                                                                     &noise[static_cast<long>(draw) * run]);
                }
                HARMONIUM_SIMD()
                for (int i = 0; i < count; ++i) {
                    if constexpr (retries) {
                        accepted[i] = call(body, row, first + i, noise + i, run) ? 1 : 0;
                    } else {
                        call(body, row, first + i, noise + i, run);
                    }
                }
                if constexpr (retries) {
                    for (int i = 0; i < count; ++i) {
                        if (accepted[i] == 0) {
                            attempt_from(1, body, grid.key, row, first + i);
                        }
                    }
                }
            }
        }
    }

    HM_FN static void thread(const Body& body, const Grid& grid, std::int64_t index) {
        if (const Element at = element_of(index, grid.rows, grid.cols); at.inside) {
            attempt_from(0, body, grid.key, at.row, at.col);
        }
    }
};

template <class B> struct RowSum {
    using Body = B;
    static constexpr bool sums_rows = true;
    static constexpr bool sums_steps = false;

    static void tile(const Body body, const Grid grid, const Tile tile, CpuVariant /*variant*/) {
        for (int row = tile.first_row; row < tile.end_row; ++row) {
            double sum = 0;
            HARMONIUM_SIMD(reduction(+ : sum))
            for (int col = 0; col < grid.cols; ++col) {
                sum += body(row, col);
            }
            grid.sums.out[row] = (grid.sums.add ? grid.sums.out[row] : 0) + grid.sums.scale * sum;
        }
    }

    HM_FN static void thread(const Body& body, const Grid& grid, std::int64_t index) {
        const Share share = share_of(index, grid.lanes);
        const bool inside = share.sum < grid.rows;
        const auto row = static_cast<int>(share.sum);
        double sum = 0;
        for (int col = inside ? share.lane : grid.cols; col < grid.cols; col += grid.lanes) {
            sum += body(row, col);
        }
        sum = sum_over_lanes(sum, grid.lanes);
        if (inside && share.lane == 0) {
            grid.sums.out[row] = (grid.sums.add ? grid.sums.out[row] : 0) + grid.sums.scale * sum;
        }
    }
};

template <class B> struct Fold {
    using Body = B;
    using Total = decltype(std::declval<Body>().start(0, 0));
    static constexpr bool sums_rows = false;
    static constexpr bool sums_steps = requires { requires Body::is_sum; };
    static constexpr int run = 512;
    /// Rows take each step together, since they often read the same data in it.
    static constexpr int band = 4;

    HM_FN static bool active([[maybe_unused]] const Body& body) {
        if constexpr (requires { body.active(); }) {
            return body.active();
        } else {
            return true;
        }
    }

    static void block(const Body body, int depth, int first_row, int rows, int first_col, int cols) {
        alignas(64) Total totals[band][run];
        HARMONIUM_NO_UNROLLING
        for (int line = 0; line < rows; ++line) {
            HARMONIUM_SIMD()
            for (int i = 0; i < cols; ++i) {
                totals[line][i] = body.start(first_row + line, first_col + i);
            }
        }
        for (int k = 0; k < depth; ++k) {
            HARMONIUM_NO_UNROLLING
            for (int line = 0; line < rows; ++line) {
                HARMONIUM_SIMD()
                for (int i = 0; i < cols; ++i) {
                    totals[line][i] = body.step(totals[line][i], first_row + line, first_col + i, k);
                }
            }
        }
        HARMONIUM_NO_UNROLLING
        for (int line = 0; line < rows; ++line) {
            HARMONIUM_SIMD()
            for (int i = 0; i < cols; ++i) {
                body.finish(totals[line][i], first_row + line, first_col + i);
            }
        }
    }

    static void tile(const Body body, const Grid grid, const Tile tile, CpuVariant /*variant*/) {
        if (!active(body)) {
            return;
        }
        for (int row = tile.first_row; row < tile.end_row; row += band) {
            for (int col = tile.first_col; col < tile.end_col; col += run) {
                block(body, grid.depth, row, smaller(band, tile.end_row - row), col, smaller(run, tile.end_col - col));
            }
        }
    }

    HM_FN static void shared_thread(const Body& body, const Grid& grid, std::int64_t index) {
        const Share share = share_of(index, grid.lanes);
        const Element at = element_of(share.sum, grid.rows, grid.cols);
        const bool works = at.inside && active(body);
        Total total = works && share.lane == 0 ? body.start(at.row, at.col) : 0;
        for (int k = works ? share.lane : grid.depth; k < grid.depth; k += grid.lanes) {
            total = body.step(total, at.row, at.col, k);
        }
        total = sum_over_lanes(total, grid.lanes);
        if (works && share.lane == 0) {
            body.finish(total, at.row, at.col);
        }
    }

    HM_FN static void thread(const Body& body, const Grid& grid, std::int64_t index) {
        if constexpr (sums_steps) {
            shared_thread(body, grid, index);
        } else if (const Element at = element_of(index, grid.rows, grid.cols); at.inside && active(body)) {
            Total total = body.start(at.row, at.col);
            for (int k = 0; k < grid.depth; ++k) {
                total = body.step(total, at.row, at.col, k);
            }
            body.finish(total, at.row, at.col);
        }
    }
};

} // namespace harmonium::detail

// NOLINTEND(modernize-avoid-c-arrays)
