#pragma once

#include <harmonium/data/lattice.hpp>
#include <harmonium/machine/rows.hpp>
#include <string>

namespace harmonium {

/// What a column of a machine's rows stands for in its table.
struct CodedColumn {
    struct Bin {
        double low;
        double high;
        double mean;
    };

    /// Its place in the table; or those of some bits, if it tells which of them is on, and its last state is none.
    std::vector<int> columns;
    /// If it holds the index of a bin, the numbers that each one draws; otherwise none.
    std::vector<Bin> bins{};
    /// If it is not -1, the numbers are differences: the cell is its number + this column's cell + `shift`.
    int base = -1;
    double shift = 0;
    /// How many bases lie under it.
    int depth = 0;

    int column() const { return columns.front(); }
    bool is_group() const { return columns.size() > 1; }
    /// The cell less its number, in this row of the table; NaN if the base is missing.
    double offset(ConstMatrix row) const { return base < 0 ? 0 : as_written(row[base]) + shift; }
};

/// A machine's columns in their table.
struct Cells {
    /// One of both for each, or none if nothing is known.
    std::vector<CodedColumn> columns{};
    std::vector<std::string> names{};
    /// The measured split's rows as they were read; it may be null if no column has bins.
    const Rows* table = nullptr;
};

/// The ability of a measure to be told that, before each split. It holds until the split has been measured.
class UsesCells {
  public:
    virtual ~UsesCells() = default;
    virtual void use(const Cells& cells) = 0;
};

} // namespace harmonium
