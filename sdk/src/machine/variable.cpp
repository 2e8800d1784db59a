#include <algorithm>
#include <cmath>
#include <harmonium/machine/variable.hpp>

namespace harmonium {

bool BlockVariable::holds(std::span<const float> block) const {
    const float value = value_of(block);
    if (std::isnan(value) || value < range().low || value > range().high) {
        return false;
    }
    std::vector<float> exact(block.size());
    write_statistics(value, exact);
    return std::ranges::equal(block, exact,
                              [](float is, float due) { return std::abs(is - due) <= 2e-3F * (1 + std::abs(due)); });
}

std::optional<float> atom_of(const Unit& unit) {
    const auto* ability = dynamic_cast<const Atom*>(&unit);
    return ability != nullptr ? std::optional(ability->atom()) : std::nullopt;
}

const BlockVariable* block_variable_of(const Unit& unit) { return dynamic_cast<const BlockVariable*>(&unit); }

} // namespace harmonium
