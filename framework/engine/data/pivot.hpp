#pragma once

#include <harmonium/data/table.hpp>

#include <harmonium/core/plugin.hpp>

/// The option `pivot`, for a table that has a line for each cell.
namespace harmonium {

/// Makes a request one for the long layout, whatever is known of the wide one.
void request_long_layout(ReadRequest& request, const Options& options);

/// Gives each user a row and each item a column, with a missing value for a pair that no line has. The items are the
/// `known` ones if there are any.
void pivot(Host& host, Table& data, const Options& options, const Schema& known, bool fields_wanted);

} // namespace harmonium
