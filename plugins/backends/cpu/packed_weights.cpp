#include "packed_weights.hpp"

#include <cmath>

namespace harmonium::cpu {
namespace {

/// It has three significant bits, so that it seldom changes as the weights grow.
float step_for(float largest, int most) {
    int exponent = 0;
    const float fraction = std::frexp(std::max(largest, 0x1p-20F) / static_cast<float>(most), &exponent);
    return std::ldexp(std::ceil(8 * fraction), exponent - 3);
}

/// The sum of x² over a layer, if a quarter of its bits are on.
double usual_squares(const UnitTable& units) {
    double sum = 0;
    for (const DiscreteGroup& group : units.groups) {
        sum += group.size / (group.kind == DiscreteKind::bits ? 4.0 : group.block);
    }
    return sum;
}

/// Weights on their way into both orientations.
struct Source {
    ConstMatrix weights;
    /// To 256ths of a step.
    float scale;
    const float* visible_lows;
    const float* hidden_lows;
    const std::uint32_t* visible_dithers;
    const std::uint32_t* hidden_dithers;
    const Panels& up;
    const Panels& down;
};

template <class Set, bool HasSpins> class Packer {
    using S = Simd<Set>;
    using Bits = typename S::Bits;
    static constexpr int width = S::width;

  public:
    HM_FN void pack(const Source& source, const Tile& tile) {
        for (int row = tile.first_row; row < tile.end_row; row += 2 * width) {
            for (int col = tile.first_col; col < tile.end_col; col += 2 * width) {
                if (row + 2 * width <= tile.end_row && col + 2 * width <= tile.end_col) {
                    pack_block<true>(source, row, col);
                } else {
                    pack_block<false>(source, row, col);
                }
            }
        }
    }

    HM_FN float largest() const { return Set::nonzero(probe_) == 0 ? S::highest(largest_) : math::infinity; }

  private:
    template <bool IsWhole> HM_FN Bits entries(const Source& source, int row, int col) {
        const bool is_inside = row < source.weights.rows;
        const typename S::Floats values =
            IsWhole ? S::load(&source.weights(row, col))
                    : S::load(&source.weights(is_inside ? row : 0, col), is_inside ? source.weights.cols - col : 0);
        largest_ = S::max(largest_, S::abs(values));
        probe_ = S::from_bits(S::bits_of(probe_) |
                              S::bits_of(values - values)); // NOLINT(misc-redundant-expression): NaN unless finite
        const Bits dither = S::load(source.hidden_dithers + col) ^ source.visible_dithers[row];
        return S::shift_down(S::nearest(values * source.scale) + dither, 8);
    }

    /// A spin's low value has its sign bit set.
    HM_FN static Bits times_spans(const Bits& entries, const typename S::Floats& lows) {
        return HasSpins ? entries + (entries & S::shift_down(S::bits_of(lows), 31)) : entries;
    }

    /// Two vectors by two vectors. Rows are paired first, so that half as many words are transposed.
    template <bool IsWhole> HM_FN void pack_block(const Source source, int row, int col) {
        constexpr std::ptrdiff_t row_words = weight_cols<Set> / 2;
        std::uint32_t* const up = source.up.at<Set>(row, col);
        std::uint32_t* const down = source.down.at<Set>(col, row);
        std::array<std::array<Lanes<Set>, width>, 2> turned;
#pragma GCC unroll 16
        for (int line = 0; line < width; ++line) {
            std::array<std::array<Bits, 2>, 2> block;
#pragma GCC unroll 2
            for (int half = 0; half < 2; ++half) {
                const int at = row + half * width + line;
                block[half] = {entries<IsWhole>(source, at, col), entries<IsWhole>(source, at, col + width)};
                const typename S::Floats low = S::all(source.visible_lows[at]);
                S::store(up + (half * width + line) * row_words,
                         paired(times_spans(block[half][0], low), times_spans(block[half][1], low)));
            }
#pragma GCC unroll 2
            for (int half = 0; half < 2; ++half) {
                const typename S::Floats lows = S::load(source.hidden_lows + col + half * width);
                turned[half][line].values =
                    S::from_bits(paired(times_spans(block[0][half], lows), times_spans(block[1][half], lows)));
            }
        }
#pragma GCC unroll 2
        for (int half = 0; half < 2; ++half) {
            transpose<Set>(turned[half]);
#pragma GCC unroll 16
            for (int line = 0; line < width; ++line) {
                S::store(down + (half * width + line) * row_words, turned[half][line].values);
            }
        }
    }

    typename S::Floats largest_{};
    typename S::Floats probe_{};
};

} // namespace

void Panels::resize(int from, int to, int cols) {
    if (padded(from) != zero_row_ || padded(to) != std::ssize(rest)) {
        zero_row_ = -1;
        words_ = memory_.shaped(padded(to) / cols, (padded(from) + 1) * cols / 2);
        std::fill_n(words_.data, words_.rows * words_.stride, raised_zero);
        zero_row_ = padded(from);
    }
    rest.assign(padded(to), 0);
}

bool PackedWeights::holds(ConstMatrix weights) const { return is_same(weights, source_); }

void PackedWeights::pack(ConstMatrix weights, const UnitTable& visible, const UnitTable& hidden) {
    forget();
    const int cols = variant_ == CpuVariant::avx512 ? weight_cols<Avx512> : weight_cols<Avx2>;
    up_.resize(visible.size, hidden.size, cols);
    down_.resize(hidden.size, visible.size, cols);
    while (std::ssize(dithers_) < padded(visible.size) + padded(hidden.size)) {
        dithers_.push_back(philox::scramble({static_cast<std::uint32_t>(dithers_.size()), 0, 0, 0}, 0).a >> 24U);
    }
    source_ = weights;
    // The last step mostly still holds, which spares a pass to find the largest weight.
    const float largest = pack_at_step(visible, hidden);
    if (!std::isfinite(largest)) {
        error_ = math::infinity;
        return;
    }
    const bool has_spins = visible.has_spins() || hidden.has_spins();
    if (const float step = step_for(largest, has_spins ? largest_entry / 2 : largest_entry); step != step_) {
        step_ = step;
        pack_at_step(visible, hidden);
    }
    error_ = step_ * static_cast<float>(std::sqrt(usual_squares(visible) * usual_squares(hidden) / 6));
    find_rest(up_, visible);
    find_rest(down_, hidden);
}

float PackedWeights::pack_at_step(const UnitTable& visible, const UnitTable& hidden) {
    constexpr int band = 8 * word_bits;
    const int bands = divide_up(hidden.size, band);
    largest_.resize(static_cast<std::size_t>(visible.words()) * bands);
    const bool has_spins = visible.has_spins() || hidden.has_spins();
    pool_.run(static_cast<int>(largest_.size()), source_.size() > 40'000, [&](int task, int /*thread*/) {
        const int row = task / bands * word_bits;
        const int col = task % bands * band;
        const auto pack_band = [&](auto packer) {
            packer.pack({source_, 256 / step_, visible.lows.data(), hidden.lows.data(), dithers_.data(),
                         &dithers_[padded(visible.size)], up_, down_},
                        {row, std::min(row + word_bits, visible.size), col, std::min(col + band, hidden.size)});
            largest_[task] = packer.largest();
        };
        with_set(variant_,
                 [&]<class Set>(Set) { has_spins ? pack_band(Packer<Set, true>()) : pack_band(Packer<Set, false>()); });
    });
    return std::ranges::max(largest_);
}

// A spin that is off adds minus half of its row.
void PackedWeights::find_rest(Panels& panels, const UnitTable& from) {
    if (!from.has_spins()) {
        return;
    }
    list_.resize(padded(from.size) + RowList::slack);
    with_set(variant_, [&]<class Set>(Set) {
        using S = Simd<Set>;
        std::uint16_t* memory = list_.data();
        const RowList spins(memory, from.words(), panels.zero_row(), [&](int word) { return from.spins[word]; });
        constexpr int cols = weight_cols<Set>;
        for (int first = 0; first < std::ssize(panels.rest); first += cols) {
            PanelSums<Set, cols> sums;
            sums.template add<-1>(panels[first / cols], spins);
            for (int vector = 0; vector < cols / S::width; ++vector) {
                S::store(&panels.rest[first + vector * S::width], S::shift_down(sums[vector], 1));
            }
        }
    });
}

} // namespace harmonium::cpu
