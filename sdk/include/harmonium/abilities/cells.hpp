#pragma once

#include <harmonium/machine/rows.hpp>
#include <string>

namespace harmonium {

/// What the columns of a machine's rows stand for in their table.
struct Cells {
    struct Column {
        std::string name;
        /// Its place in the `table`.
        int in_table = 0;
        /// If it holds the index of a bin, the mean of each; otherwise none.
        std::vector<double> bin_means{};
    };

    /// One for each, or none if nothing is known.
    std::vector<Column> columns{};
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
