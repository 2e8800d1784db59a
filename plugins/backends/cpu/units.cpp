#include "units.hpp"

namespace harmonium::cpu {

void UnitTable::describe(std::span<const DiscreteGroup> layer) {
    if (std::ranges::equal(layer, groups)) {
        return;
    }
    groups.assign(layer.begin(), layer.end());
    size = layer.empty() ? 0 : layer.back().first + layer.back().size;
    lows.assign(padded(size), 0);
    spans.assign(padded(size), 0);
    two_valued.assign(words(), 0);
    spins.assign(words(), 0);
    variables.clear();
    for (const DiscreteGroup& group : layer) {
        const bool is_spin = group.kind == DiscreteKind::spins;
        for (int unit = group.first; unit < group.first + group.size; ++unit) {
            const std::uint64_t bit = std::uint64_t{1} << unit % word_bits;
            lows[unit] = is_spin ? -1 : 0;
            spans[unit] = is_spin ? 2 : 1;
            spins[unit / word_bits] |= is_spin ? bit : 0;
            if (group.kind != DiscreteKind::one_hot) {
                two_valued[unit / word_bits] |= bit;
            } else if ((unit - group.first) % group.block == 0) {
                variables.push_back({unit, group.block});
            }
        }
    }
}

} // namespace harmonium::cpu
