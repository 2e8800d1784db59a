#pragma once

#include <harmonium/compute/backend.hpp>
#include <harmonium/compute/detail/cpu_targets.hpp>
#include <harmonium/compute/detail/kernel_shapes.hpp>
#include <type_traits>
#include <typeinfo>

#ifdef __CUDACC__

template <class Shape> __global__ void harmonium_entry(typename Shape::Body body, harmonium::Grid grid) {
    using Body = typename Shape::Body;
    static_assert(alignof(Body) <= harmonium::StoredLaunch::alignment);
    const std::byte* stored = grid.stored;
    const Body own =
        stored != nullptr ? *reinterpret_cast<const Body*>(stored + harmonium::StoredLaunch::body_offset) : body;
    const harmonium::Grid space = stored != nullptr ? *reinterpret_cast<const harmonium::Grid*>(stored) : grid;
    Shape::thread(own, space, std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x);
}

namespace harmonium::detail {

/// nvcc compiles the file for its device code alone, and this makes it emit the entry point.
template <class Shape> static void launch(Backend&, const typename Shape::Body& body, const Grid& grid) {
    harmonium_entry<Shape><<<1, 1>>>(body, grid);
}

} // namespace harmonium::detail

#else

// harmonium_add_kernels() defines this as the name of a function that gives this source file's fatbin.
#ifdef HARMONIUM_DEVICE_CODE
std::span<const unsigned char> HARMONIUM_DEVICE_CODE();
#endif

namespace harmonium::detail {

template <class Shape> struct Compiled {
    using Body = typename Shape::Body;

    HARMONIUM_BASELINE static void baseline(const void* body, const Grid& grid, const Tile& tile) {
        Shape::tile(*static_cast<const Body*>(body), grid, tile, CpuVariant::baseline);
    }
    HARMONIUM_AVX2 static void avx2(const void* body, const Grid& grid, const Tile& tile) {
        Shape::tile(*static_cast<const Body*>(body), grid, tile, CpuVariant::avx2);
    }
    HARMONIUM_AVX512 static void avx512(const void* body, const Grid& grid, const Tile& tile) {
        Shape::tile(*static_cast<const Body*>(body), grid, tile, CpuVariant::avx512);
    }
};

template <class Shape> static void launch(Backend& backend, const typename Shape::Body& body, const Grid& grid) {
    static_assert(std::is_trivially_copyable_v<typename Shape::Body>,
                  "a kernel may hold only views, numbers and plain structs of them");
    using Code = Compiled<Shape>;
    static const Kernel kernel{.type_name = typeid(Shape).name(),
                               .sums_rows = Shape::sums_rows,
                               .sums_steps = Shape::sums_steps,
                               .body_size = sizeof(body),
                               .run_tile = {Code::baseline, Code::avx2, Code::avx512},
#ifdef HARMONIUM_DEVICE_CODE
                               .device_code = HARMONIUM_DEVICE_CODE()};
#else
                               .device_code = {}};
#endif
    if (grid.rows > 0 && (grid.cols > 0 || Shape::sums_rows)) {
        backend.launch(kernel, &body, grid);
    }
}

} // namespace harmonium::detail

#endif
