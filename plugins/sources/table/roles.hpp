#pragma once

#include "census.hpp"
#include "layout.hpp"

namespace harmonium::table {

/// Whether `missing_values` says which words are missing, so that NA and its like are words unless it lists them.
bool lists_words(const Options& options);

/// Gives each of a table's columns its role: as the options say, as in training, or else as its contents show. `rows`
/// are the first ones. A column that may name the rows is given as words, for the host to judge.
void assign_roles(Layout& layout, std::span<const Line> rows, const std::vector<Content>& contents,
                  const Options& options, const ReadRequest& request);

} // namespace harmonium::table
