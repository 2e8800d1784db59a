#pragma once

#include "thread_pool.hpp"

#include <cstdint>
#include <harmonium/backend.hpp>
#include <vector>

namespace harmonium::cpu {

/// The quickest way through a product, by the entries of its left factor.
enum class Method : std::uint8_t {
    dense,     ///< few are 0
    sparse,    ///< many are 0
    binary,    ///< most are 0, and the others 1
    tabulated, ///< many are 1, and the others 0
};

/// Where a product's left factor is not zero, as a bit for each row of the output and each step k of the sum.
class Pattern {
  public:
    static constexpr int word_bits = 64;

    void scan(ThreadPool& pool, CpuVariant variant, const Product& product);

    Method method() const { return method_; }
    /// The bits of the steps from 64 `word` on, as one word for each row of the output. Not for a dense factor.
    const std::uint64_t* words(int word) const { return &bits_[static_cast<std::size_t>(word) * rows_]; }
    std::int64_t nonzeros() const { return nonzeros_; }

  private:
    std::vector<std::uint64_t> bits_;
    int rows_ = 0;
    Method method_ = Method::dense;
    std::int64_t nonzeros_ = 0;
};

} // namespace harmonium::cpu
