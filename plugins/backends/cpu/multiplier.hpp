#pragma once

#include "product.hpp"

namespace harmonium::cpu {

/// Shares out products among the threads. No result depends on how.
class Multiplier {
  public:
    Multiplier(ThreadPool& pool, CpuVariant variant) : pool_(pool), variant_(variant), spaces_(pool.threads()) {}

    /// No product has the depth 0. `fixed` are weights that stay as they are until `forget_fixed`.
    void multiply(Matrix out, std::span<const Product> products, bool add, ConstMatrix fixed);
    void forget_fixed() { transposed_uses_ = 0; }

  private:
    void scan(const Product& product, Pattern& pattern);
    /// The transpose of fixed weights, from their second use on; or empty.
    ConstMatrix transposed(ConstMatrix weights);

    ThreadPool& pool_;
    CpuVariant variant_;
    std::vector<Workspace> spaces_;
    std::vector<Pattern> patterns_;
    std::vector<Term> terms_;
    Buffer<float> transposed_;
    int transposed_uses_ = 0;
};

} // namespace harmonium::cpu
