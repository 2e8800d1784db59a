#pragma once

#include "exclusive_bits.hpp"
#include "marginal.hpp"

#include <harmonium/abilities/column_coding.hpp>

namespace harmonium::columns {

/// The units of some columns.
struct Type : UnitType {
    std::shared_ptr<const Unit> unit;
    /// The values that a column under them may hold. Any number has a bin.
    Support takes;
    bool has_bins = false;
};

/// All that is fitted for one column of the table.
struct Column {
    int type = 0;
    /// It holds numbers, and the user has left its type open.
    bool is_open = false;
    /// Its value is shift + scale * that of its unit.
    double shift = 0;
    double scale = 1;
    /// Of numbers under one-hot units.
    std::shared_ptr<const Bins> bins{};
    /// Of a real column, and of one that has a base or is one.
    std::shared_ptr<const Steps> steps{};
    /// All columns of a group have the same.
    std::shared_ptr<const ExclusiveBits> bits{};
    /// Unless it is -1, the bins are those of the value - the base's - `lead`.
    int base = -1;
    double lead = 0;
};

struct Coding {
    Host* host;
    /// Each is distinct.
    std::vector<Type> types{};
    std::vector<Column> columns{};

    int width() const { return static_cast<int>(columns.size()); }
    const Type& type_of(int col) const { return types[columns[col].type]; }
    /// Gives its place among the types.
    int add(const UnitType& type);
    /// A one-hot type with this many states.
    int add(UnitType type, std::size_t states);
    /// Keeps the types that are in use, in the order of their first columns.
    void tidy();
    /// How many bases lie under a column.
    int depth(int col) const;
};

} // namespace harmonium::columns
