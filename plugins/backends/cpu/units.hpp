#pragma once

#include "panel_sums.hpp"

#include <harmonium/compute/native.hpp>
#include <vector>

namespace harmonium::cpu {

/// A discrete layer, unit by unit. Its states are bits: a unit's value is low + span * bit. All arrays are padded to
/// whole words.
struct UnitTable {
    struct Variable {
        int first;
        int classes;
    };

    std::vector<DiscreteGroup> groups;
    int size = 0;
    std::vector<float> lows;
    std::vector<float> spans;
    /// A bit for each unit that is drawn by itself, and for each spin.
    std::vector<std::uint64_t> two_valued;
    std::vector<std::uint64_t> spins;
    /// The one-hot ones.
    std::vector<Variable> variables;

    /// Does nothing if it describes these already.
    void describe(std::span<const DiscreteGroup> layer);
    int words() const { return words_for(size); }
    bool has_spins() const { return std::ranges::count(groups, DiscreteKind::spins, &DiscreteGroup::kind) > 0; }
};

/// Turns floats into bits, and notes whether any was neither of its unit's values.
template <class Set> class StateScanner {
    using S = Simd<Set>;

  public:
    HM_FN std::uint64_t word(const float* row, const UnitTable& units, int index) {
        const int first = index * word_bits;
        const float* lows = &units.lows[first];
        std::uint64_t lower = 0;
        const int count = units.size - first;
        if (count >= word_bits) {
#pragma GCC unroll 16
            for (int at = 0; at < word_bits; at += S::width) {
                lower |= lower_lanes(S::load(row + first + at), lows + at) << at;
            }
            return ~lower;
        }
        for (int at = 0; at < count; at += S::width) {
            lower |= lower_lanes(S::load(row + first + at, count - at), lows + at) << at;
        }
        return ~lower & ((std::uint64_t{1} << count) - 1);
    }

    HM_FN bool has_strays() const { return Set::nonzero(S::from_bits(strays_)) != 0; }

  private:
    HM_FN std::uint64_t lower_lanes(const typename S::Floats& values, const float* lows) {
        const typename S::Floats gap = values - 1;
        strays_ |= S::bits_of(gap * (values - S::load(lows)));
        return Set::nonzero(gap);
    }

    typename S::Bits strays_{};
};

template <class Set> HM_FN void write_states(const std::uint64_t* words, const UnitTable& units, float* row) {
    using S = Simd<Set>;
    const typename S::Bits own_bits = (typename S::Bits{} + 1) << S::lane_numbers();
    const float* lows = units.lows.data();
    for (int at = 0, size = units.size; at < size; at += S::width) {
        const auto bits = static_cast<std::uint32_t>(words[at / word_bits] >> at % word_bits);
        const typename S::Bits is_on = S::shift_down(0 - (own_bits & bits), 31);
        const typename S::Bits value = (is_on & S::bits_of(S::all(1))) | (~is_on & S::bits_of(S::load(lows + at)));
        S::store(row + at, size - at, S::from_bits(value));
    }
}

} // namespace harmonium::cpu
