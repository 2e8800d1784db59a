#include "packed_weights.hpp"

#include <cmath>
#include <utility>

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

/// Weights on their way into panels.
struct Source {
    ConstMatrix weights;
    /// To 256ths of a step.
    float scale;
    const float* visible_lows;
    const std::uint32_t* visible_dithers;
    const std::uint32_t* hidden_dithers;
    const Panels& up;
};

/// All ones in the lanes of spins, whose low value has its sign bit set.
template <class Set> HM_FN typename Set::Bits spins_among(const typename Set::Floats& lows) {
    return Simd<Set>::shift_down(Simd<Set>::bits_of(lows), 31);
}

/// Packs some rows, and gives their largest magnitude; or NaN. As whole numbers, magnitudes keep their order, and NaN
/// is the largest.
template <class Set, bool HasSpins> HM_FN float pack_rows(const Source source, int first, int end) {
    using S = Simd<Set>;
    using Bits = typename S::Bits;
    using Ints = typename S::Ints;
    constexpr int width = S::width;
    const int cols = source.weights.cols;
    std::array<Ints, 2> largest{};
    for (int row = first; row < end; ++row) {
        const float* values = &source.weights(row, 0);
        const std::uint32_t dither = source.visible_dithers[row];
        const Bits spin = spins_among<Set>(S::all(source.visible_lows[row]));
        const auto entries = [&](const typename S::Floats& own, int col, Ints& most) {
            const auto size = reinterpret_cast<Ints>(S::abs(own));
            most = size > most ? size : most;
            const Bits rounded =
                S::shift_down(S::nearest(own * source.scale) + (S::load(source.hidden_dithers + col) ^ dither), 8);
            return HasSpins ? rounded + (rounded & spin) : rounded;
        };
        int col = 0;
        for (; col + weight_cols<Set> <= cols; col += weight_cols<Set>) {
            std::uint32_t* const out = source.up.at<Set>(row, col);
#pragma GCC unroll 4
            for (int at = 0; at < weight_cols<Set>; at += 2 * width) {
                S::store(out + at / 2,
                         paired(entries(S::load(values + col + at), col + at, largest[0]),
                                entries(S::load(values + col + at + width), col + at + width, largest[1])));
            }
        }
        for (; col < cols; col += 2 * width) {
            S::store(source.up.at<Set>(row, col),
                     paired(entries(S::load(values + col, cols - col), col, largest[0]),
                            entries(S::load(values + col + width, cols - col - width), col + width, largest[1])));
        }
    }
    std::array<std::int32_t, 2 * width> lanes;
    S::store(lanes.data(), largest);
    return math::from_bits(std::ranges::max(lanes));
}

/// Two vectors by two vectors of `up` go into `down`. Rows are paired first, so that half as many words are transposed.
template <class Set, bool HasSpins>
HM_FN void turn_block(const std::uint32_t* up, std::uint32_t* down, const float* visible_lows,
                      const float* hidden_lows) {
    using S = Simd<Set>;
    using Bits = typename S::Bits;
    constexpr int width = S::width;
    constexpr std::ptrdiff_t row_words = weight_cols<Set> / 2;
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
        const auto entries = [&](int row) {
            const Bits words = S::load(up + row * row_words);
            Bits own = half == 0 ? (words & 0xffffU) - raised_zero : S::shift_down(words, 16);
            if constexpr (HasSpins) {
                own = S::shift_down(own, visible_lows[row] < 0 ? 1 : 0);
                own += own & spins_among<Set>(S::load(hidden_lows + half * width));
            }
            return own;
        };
        std::array<Lanes<Set>, width> turned;
#pragma GCC unroll 16
        for (int line = 0; line < width; ++line) {
            turned[line].values = S::from_bits(paired(entries(line), entries(line + width)));
        }
        transpose<Set>(turned);
#pragma GCC unroll 16
        for (int line = 0; line < width; ++line) {
            S::store(down + (half * width + line) * row_words, turned[line].values);
        }
    }
}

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
    up_.resize(visible.size, hidden.size, panel_cols());
    has_down_ = false;
    while (std::ssize(dithers_) < padded(visible.size) + padded(hidden.size)) {
        dithers_.push_back(philox::scramble({static_cast<std::uint32_t>(dithers_.size()), 0, 0, 0}, 0).a >> 24U);
    }
    source_ = weights;
    // The last step mostly still holds, which spares a pass to find the largest weight.
    const float largest = pack_at_step(visible);
    if (!std::isfinite(largest)) {
        error_ = math::infinity;
        return;
    }
    const bool has_spins = visible.has_spins() || hidden.has_spins();
    if (const float step = step_for(largest, has_spins ? largest_entry / 2 : largest_entry); step != step_) {
        step_ = step;
        pack_at_step(visible);
    }
    error_ = step_ * static_cast<float>(std::sqrt(usual_squares(visible) * usual_squares(hidden) / 6));
    find_rest(up_, visible);
}

float PackedWeights::pack_at_step(const UnitTable& visible) {
    largest_.resize(visible.words());
    pool_.run(visible.words(), source_.size() > 40'000, [&](int word, int /*thread*/) {
        const Source source{source_, 256 / step_, visible.lows.data(), dithers_.data(), &dithers_[padded(visible.size)],
                            up_};
        const int end = std::min((word + 1) * word_bits, visible.size);
        with_set(variant_, [&]<class Set>(Set) {
            const float largest = visible.has_spins() ? pack_rows<Set, true>(source, word * word_bits, end)
                                                      : pack_rows<Set, false>(source, word * word_bits, end);
            largest_[word] = std::isnan(largest) ? math::infinity : largest;
        });
    });
    return std::ranges::max(largest_);
}

void PackedWeights::pack_down(const UnitTable& visible, const UnitTable& hidden) {
    if (std::exchange(has_down_, true)) {
        return;
    }
    down_.resize(hidden.size, visible.size, panel_cols());
    const bool has_spins = visible.has_spins() || hidden.has_spins();
    pool_.run(visible.words(), source_.size() > 40'000, [&](int word, int /*thread*/) {
        with_set(variant_, [&]<class Set>(Set) {
            constexpr int side = 2 * Set::width;
            const int end = std::min((word + 1) * word_bits, visible.size);
            for (int col = 0; col < hidden.size; col += side) {
                for (int row = word * word_bits; row < end; row += side) {
                    const std::uint32_t* from = up_.at<Set>(row, col);
                    std::uint32_t* to = down_.at<Set>(col, row);
                    has_spins ? turn_block<Set, true>(from, to, &visible.lows[row], &hidden.lows[col])
                              : turn_block<Set, false>(from, to, nullptr, nullptr);
                }
            }
        });
    });
    find_rest(down_, hidden);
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
