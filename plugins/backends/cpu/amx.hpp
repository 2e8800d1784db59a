#pragma once

#include "lists.hpp"

// Sixteen-bit sums on Intel's matrix unit, AMX. It multiplies bytes, so a weight's low and high byte are summed apart.
// The integers are those of the vector code, and so are all results.
namespace harmonium::cpu::amx {

/// Whether the processor has the unit, and Linux lets this process use it.
bool claim();

/// The most steps k of a product: the bytes of 32 rows must fit where a thread keeps its lists.
inline constexpr int most_depth = most_tile_rows * most_steps * 2 / 32;

/// A rounded factor as the unit reads it. A row holds 16 columns: for each 64 steps, a kilobyte of low bytes and one of
/// high bytes.
View<std::int16_t> shaped(Buffer<std::int16_t>& memory, int depth, int cols);

/// Rounds a tile of a matrix, which begins at multiples of 16, to whole `steps` of its columns. `transposed` may be
/// empty.
void round(ConstMatrix matrix, const Tile& tile, const float* steps, View<std::int16_t> straight,
           View<std::int16_t> transposed);

/// out (+)= scale * bits * right * steps, in some of its rows.
struct Task {
    Matrix out;
    const RowSet* rows;
    View<const std::uint64_t> words;
    /// From the first column of `out` on, as are the steps.
    View<const std::int16_t> right;
    const float* steps;
    float scale;
    bool add;
};

/// `scratch` has room for a thread's lists.
void multiply(const Task& task, std::uint16_t* scratch);

} // namespace harmonium::cpu::amx
