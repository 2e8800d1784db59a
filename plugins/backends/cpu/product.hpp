#pragma once

#include "lists.hpp"
#include "tiling.hpp"

#include <optional>

namespace harmonium::cpu {

/// Which steps a tile takes. If each thread read all rows of tall weights, it would pull them out of the other threads'
/// caches after every update. So the first half of the columns has the first half of the steps `near`, and the second
/// half the second. Threads take the `far` steps of each other's columns, and then the near ones of their own.
enum class Steps : std::uint8_t { all, far, near };

/// One of the products whose sum makes an output.
struct Term {
    /// With a prepared copy in place of a right factor that was stored as its transpose, if there is one.
    Product product;
    const Pattern* pattern;
    Steps steps = Steps::all;
    /// Only of a left factor that is scanned before any tile begins. Otherwise each row is judged by itself.
    std::optional<Census> census{};
};

/// A thread's own memory for its tiles.
struct Workspace {
    Workspace();

    Buffer<std::uint16_t> lists;
};

/// Whether every thread can keep the right factors in its second cache, and then needs no row of another's.
bool has_small_weights(std::span<const Product> products);

/// How threads share out a product. Its strips follow from the shapes and the threads alone.
Tiling product_tiling(Matrix out, std::span<const Product> products, int threads);

/// Whether to take the far and the near steps apart. That rounds differently, so it follows from the shapes alone.
bool is_better_crosswise(Matrix out, std::span<const Product> products);

/// A tile of out = the sum of the terms, or += with `add`.
void multiply_tile(CpuVariant variant, Matrix out, std::span<const Term> terms, bool add, const Tile& tile,
                   Workspace& space);

} // namespace harmonium::cpu
