#include "coding.hpp"

#include <algorithm>
#include <harmonium/toolkit/ordered.hpp>

namespace harmonium::columns {

int Coding::add(const UnitType& type) {
    const auto known = std::ranges::find_if(
        types, [&](const Type& own) { return own.name == type.name && own.options.values() == type.options.values(); });
    if (known != types.end()) {
        return static_cast<int>(known - types.begin());
    }
    const std::shared_ptr<const Unit> unit = host->create<Unit>(type.name, type.options.values());
    types.push_back({type, unit, takes_bins(*unit) ? Support::reals() : unit->support(), takes_bins(*unit)});
    return static_cast<int>(types.size()) - 1;
}

int Coding::add(UnitType type, std::size_t states) {
    type.options.set("classes", text(states));
    return add(type);
}

void Coding::tidy() {
    const std::vector<Type> all = std::exchange(types, {});
    std::map<int, int> places;
    for (Column& column : columns) {
        const auto [place, is_new] = places.try_emplace(column.type, places.size());
        if (is_new) {
            types.push_back(all[column.type]);
        }
        column.type = place->second;
    }
}

int Coding::depth(int col) const {
    int count = 0;
    for (; columns[col].base >= 0; col = columns[col].base) {
        ++count;
    }
    return count;
}

} // namespace harmonium::columns
