#pragma once

#include <harmonium/source.hpp>

/// Columns that name a table's rows. A model could only learn them by heart, and would give them away.
namespace harmonium {

/// Whether a word is or holds a mail address, or is a telephone number or as long a one.
bool is_address(std::string_view word);

/// Leaves such columns out of the training rows, unless they are `kept`: a list in the syntax of `ignore`.
void leave_out_identifiers(Host& host, Table& data, const Options& options, std::string_view kept);

/// Warns if two columns together name the rows, as users and items do in a list of ratings.
void remark_on_long_layout(Host& host, const Table& data);

} // namespace harmonium
