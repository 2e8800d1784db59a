#include "prepared.hpp"

#include "vectors.hpp"

namespace harmonium::cpu {

bool PreparedFactors::is_full() const {
    constexpr int most = 4;
    return std::ranges::count_if(factors_, &Factor::is_current) >= most;
}

PreparedFactors::Factor& PreparedFactors::factor_for(ConstMatrix right) {
    const Access source = Footprint().any(right).accesses().front();
    auto factor = std::ranges::find(factors_, source, &Factor::source);
    if (factor == factors_.end()) {
        // An update has few factors, and each keeps its buffers.
        constexpr std::size_t kept = 4;
        factor = factors_.size() < kept ? factors_.end() : std::ranges::find(factors_, false, &Factor::is_current);
    }
    Factor& own = factor != factors_.end() ? *factor : factors_.emplace_back(Rounding(pool_, variant_, has_amx_));
    if (!own.is_current) {
        own.source = source;
        own.is_current = true;
        own.transposed_uses = 0;
        own.transposed = {};
        own.rounded = Rounded::not_yet;
        own.memories[0].last = own.memories[1].last = {};
    }
    return own;
}

void PreparedFactors::prepare(Term& term, const Tiling& tiling, bool rounds) {
    Product& product = term.product;
    rounds = rounds && product.may_round;
    if (!rounds && !product.transpose_right) {
        return;
    }
    Factor& factor = factor_for(product.right);
    if (rounds) {
        round(factor, term, tiling);
    }
    // Many rows pay for transposing each panel as they come to it, which keeps a copy out of the caches.
    constexpr int many_rows = 64;
    if (product.transpose_right && term.rounded.values.empty() && tiling.rows < many_rows &&
        ++factor.transposed_uses > 1) {
        if (factor.transposed.empty()) {
            transpose(factor, product.right);
        }
        product.right = factor.transposed;
        product.transpose_right = false;
    }
}

// A transposed left factor sums over a batch, and its right factor is then no weights.
void PreparedFactors::round(Factor& factor, Term& term, const Tiling& tiling) {
    const Product& product = term.product;
    const Rounded wanted = product.transpose_left ? Rounded::by_columns : Rounded::as_weights;
    if (product.transpose_left && (product.transpose_right || product.depth() > Rounding::longest_column)) {
        return;
    }
    if (factor.rounded == Rounded::not_yet) {
        const bool is_fine = product.transpose_left ? factor.rounding.round_columns(product.right)
                                                    : factor.rounding.round_weights(product.right);
        factor.rounded = is_fine ? wanted : Rounded::never;
        met_coarse_weights_ = met_coarse_weights_ || (!is_fine && !product.transpose_left);
    }
    if (factor.rounded != wanted) {
        return;
    }
    term.rounded = factor.rounding.factor(product.transpose_right);
    if (wanted == Rounded::as_weights && !term.rounded.is_for_amx) {
        auto& [sums, words, last] = factor.memories[product.transpose_right ? 1 : 0];
        const int word_rows = tiling.strips * divide_up(product.depth(), Pattern::word_bits);
        if (last.sums.rows != tiling.rows || last.words.rows != word_rows) {
            last = {sums.shaped(tiling.rows, tiling.cols), words.shaped(word_rows, tiling.rows)};
            std::fill_n(last.words.data, last.words.rows * last.words.stride, 0);
        }
        term.last = last;
    }
}

void PreparedFactors::transpose(Factor& factor, ConstMatrix right) {
    constexpr int height = 64;
    const Matrix out = factor.memory.shaped(right.cols, right.rows);
    pool_.run(divide_up(right.rows, height), right.size() > 20'000, [&](int index, int /*thread*/) {
        const int count = std::min(height, right.rows - index * height);
        with_set(variant_, [&]<class Set>(Set) {
            write_transposed<Set>(out.col_range(index * height, count), right.row_range(index * height, count), 1);
        });
    });
    factor.transposed = out;
}

bool PreparedFactors::snap(Matrix weights) {
    forget_all();
    const bool is_fine = Rounding(pool_, variant_, has_amx_).snap(weights);
    met_coarse_weights_ = met_coarse_weights_ || !is_fine;
    return is_fine;
}

void PreparedFactors::forget(std::span<const Access> written) {
    for (Factor& factor : factors_) {
        factor.is_current = factor.is_current && std::ranges::none_of(written, [&](const Access& access) {
                                return access.writes && overlap(access, factor.source);
                            });
    }
}

void PreparedFactors::forget_all() {
    for (Factor& factor : factors_) {
        factor.is_current = false;
    }
}

} // namespace harmonium::cpu
