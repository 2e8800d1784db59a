#pragma once

#include <harmonium/compute/array.hpp>
#include <harmonium/compute/backend.hpp>
#include <harmonium/compute/detail/kernel_entry.hpp>
#include <harmonium/compute/math.hpp>
#include <harmonium/compute/noise.hpp>
#include <harmonium/compute/random.hpp>

/// A kernel is a plain struct of views and numbers whose functions are marked HM_FN. It runs as a
/// vectorised loop over columns on the CPU, and as one thread for each element on a device. Elements run
/// in any order and at once, so none may read what another writes.
namespace harmonium {

struct Extent {
    int rows;
    int cols;
    /// The length of the loop inside an element. `fold` runs that loop; elsewhere it tells the cost.
    int depth = 1;
};

template <class T> Extent extent_of(View<T> view) { return {view.rows, view.cols}; }

// These are static because each source file refers to its own device code.

/// Calls `body(row, col)` for every element. A body that reads scattered rows can have a function
/// `row_to_prefetch(row)` that gives the address of one, and the CPU then fetches it early.
template <class Body> static void for_each(Backend& backend, Extent extent, const Body& body) {
    detail::launch<detail::Map<Body>>(backend, body, {.rows = extent.rows, .cols = extent.cols, .depth = extent.depth});
}

/// Calls `body(row, col, noise)` for every element, with the random numbers that `Body::draws` declares.
/// A body that returns bool is called again, with fresh numbers, until it returns true.
template <class Body> static void for_each(Backend& backend, Extent extent, Random& random, const Body& body) {
    static_assert(requires { Body::draws; }, "a random kernel needs `static constexpr Draws draws`");
    detail::launch<detail::RandomMap<Body>>(
        backend, body, {.rows = extent.rows, .cols = extent.cols, .depth = extent.depth, .key = random.next()});
}

/// Sums `body(row, col)` along each row, in float64.
template <class Body> static void sum_rows(Backend& backend, Extent extent, const RowSums& sums, const Body& body) {
    detail::launch<detail::RowSum<Body>>(
        backend, body, {.rows = extent.rows, .cols = extent.cols, .depth = extent.depth, .sums = sums});
}

/// For every element: total = body.start(row, col); then total = body.step(total, row, col, k) for each
/// k < depth in order; then body.finish(total, row, col). The loop over k is outside the vector loop.
/// A body with a function `active()` does nothing where that is false, so a number in the back end's
/// memory can choose between two kernels without a wait for the device.
/// A body whose `step` only adds a number to the total may say `static constexpr bool is_sum = true`. Several threads
/// of a device then share the steps, which pays where there are few elements, as in a sum down each column.
template <class Body> static void fold(Backend& backend, Extent extent, const Body& body) {
    detail::launch<detail::Fold<Body>>(backend, body,
                                       {.rows = extent.rows, .cols = extent.cols, .depth = extent.depth});
}

} // namespace harmonium
