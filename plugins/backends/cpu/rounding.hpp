#pragma once

#include "buffer.hpp"
#include "thread_pool.hpp"

#include <vector>

namespace harmonium::cpu {

/// A right factor in 16 bits: its column c is steps[c] times the integers. No sum of any of a column's integers
/// overflows. Rows and steps are padded to whole vectors.
struct RoundedFactor {
    View<const std::int16_t> values;
    const float* steps = nullptr;
    /// The values are laid out by amx::shaped.
    bool is_for_amx = false;
};

/// Makes and keeps the 16-bit copies of one matrix.
class Rounding {
  public:
    /// The longest sum of a factor that is rounded by its columns. Longer ones would leave each entry too few bits.
    static constexpr int longest_column = 256;

    Rounding(ThreadPool& pool, CpuVariant variant, bool has_amx) : pool_(&pool), variant_(variant), has_amx_(has_amx) {}

    /// Rounds weights to one step, a power of two, for products in both orientations. False if that would be too
    /// coarse.
    bool round_weights(ConstMatrix weights);
    /// Rounds the weights themselves, so that `round_weights` then changes none. False if that would be too coarse.
    bool snap(Matrix weights);
    /// Gives each column its own step. False if an entry is not finite.
    bool round_columns(ConstMatrix matrix);

    RoundedFactor factor(bool transposed) const {
        return {transposed ? transposed_ : straight_, steps_.data(), is_for_amx_};
    }

  private:
    /// The largest power of two by which no row and no column overflows, with `slack` for each entry; 0 if too small.
    float finest_scale(ConstMatrix weights, float slack);

    ThreadPool* pool_;
    CpuVariant variant_;
    bool has_amx_;
    bool is_for_amx_ = false;
    Buffer<std::int16_t> straight_memory_;
    Buffer<std::int16_t> transposed_memory_;
    View<std::int16_t> straight_;
    View<std::int16_t> transposed_;
    std::vector<float> steps_;
    Buffer<float> column_sums_;
    Buffer<float> row_sums_;
};

} // namespace harmonium::cpu
