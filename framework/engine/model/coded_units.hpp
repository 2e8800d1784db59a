#pragma once

#include <harmonium/abilities/column_coding.hpp>

/// The visible units of a table whose columns have types of their own, as a user sees them.
namespace harmonium {

/// A model's rows with a value for each unit, so that a category is one-hot; and the names of those.
Rows to_units(const ColumnCoding& coding, const Rows& encoded);
std::vector<std::string> unit_names(const ColumnCoding& coding, const Schema& columns);

/// Such as "age", or "leave - arrive" for a difference.
std::string place_name(const Schema& columns, const CodedColumn& place);
/// Such as "40" or "41 to 44", for the cells that are `offset` above a bin's numbers.
std::string bin_text(const Schema& columns, int col, const CodedColumn::Bin& bin, double offset = 0);

} // namespace harmonium
