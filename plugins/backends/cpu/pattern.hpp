#pragma once

#include "thread_pool.hpp"

#include <cstdint>
#include <harmonium/backend.hpp>
#include <vector>

namespace harmonium::cpu {

/// Where a product's left factor is not zero, as a bit for each row of the output and each step k of the sum.
class Pattern {
  public:
    static constexpr int word_bits = 64;

    void scan(ThreadPool& pool, CpuVariant variant, const Product& product);

    /// Whether there are too few zeros for skipping them to pay. There may then be no bits.
    bool dense() const { return dense_; }
    /// The bits of the steps from 64 `word` on, as one word for each row of the output.
    const std::uint64_t* words(int word) const { return &bits_[static_cast<std::size_t>(word) * rows_]; }
    /// Whether every entry is 0 or 1.
    bool binary() const { return binary_; }
    std::int64_t nonzeros() const { return nonzeros_; }

  private:
    std::vector<std::uint64_t> bits_;
    int rows_ = 0;
    bool dense_ = false;
    bool binary_ = true;
    std::int64_t nonzeros_ = 0;
};

} // namespace harmonium::cpu
