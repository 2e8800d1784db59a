#pragma once

#include "engine/data/sources.hpp"
#include "host/session.hpp"

#include <harmonium/abilities/column_coding.hpp>

namespace harmonium {

/// How a file's values become the states of visible units.
struct Coding {
    std::string unit;
    std::vector<std::string> preprocess;
    /// For the user.
    std::string reason;
};

/// Whether no one type of unit suits all columns of numbers. `known` is the first table without its test rows.
bool wants_own_types(const ColumnCoding& coding, const std::vector<Table>& datasets, const Table& known);

/// Whether these preprocessors give a value that binary units cannot take, or fail.
bool leaves_unit_interval(Session& session, const std::vector<Choice>& steps, const Table& training);

/// The training rows are first. The validation rows only have to be among the unit's states.
Coding choose_coding(const std::vector<Table>& datasets);

} // namespace harmonium
