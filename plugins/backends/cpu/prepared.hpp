#pragma once

#include "hazards.hpp"
#include "product.hpp"

#include <deque>

namespace harmonium::cpu {

/// Copies of right factors in the forms that products read. Each is kept until something may have changed its source.
class PreparedFactors {
  public:
    PreparedFactors(ThreadPool& pool, CpuVariant variant, bool has_amx)
        : pool_(pool), variant_(variant), has_amx_(has_amx) {}

    /// Whether one more factor would be too many to keep, so that the caller should finish its work and forget them.
    bool is_full() const;
    /// Gives the term the copies that pay, for an output of this tiling. Its right factor is up to date.
    void prepare(Term& term, const Tiling& tiling, bool rounds);
    /// Whether any weights have been too large to round.
    bool met_coarse_weights() const { return met_coarse_weights_; }
    /// For Backend::round_weights.
    bool snap(Matrix weights);

    void forget(std::span<const Access> written);
    void forget_all();

  private:
    enum class Rounded : std::uint8_t { not_yet, as_weights, by_columns, never };

    struct Memory {
        Buffer<std::int16_t> sums;
        Buffer<std::uint64_t> words;
        LastSums last;
    };

    struct Factor {
        explicit Factor(Rounding own) : rounding(std::move(own)) {}

        Access source{};
        bool is_current = false;
        int transposed_uses = 0;
        Buffer<float> memory;
        Matrix transposed;
        Rounded rounded = Rounded::not_yet;
        Rounding rounding;
        /// For the products with it, and with its transpose.
        std::array<Memory, 2> memories;
    };

    Factor& factor_for(ConstMatrix right);
    void round(Factor& factor, Term& term, const Tiling& tiling);
    void transpose(Factor& factor, ConstMatrix right);

    ThreadPool& pool_;
    CpuVariant variant_;
    bool has_amx_;
    std::deque<Factor> factors_;
    bool met_coarse_weights_ = false;
};

} // namespace harmonium::cpu
