#pragma once

#include <harmonium/source.hpp>

/// The option `split_by`: rows that are related stay in one split, so that held-out ones are new to the model.
namespace harmonium {

/// A column of groups may hold words.
void expect_group_column(ReadRequest& request, const Options& options);

/// Takes that column out of the rows, and makes their `groups` of it.
void take_group_column(Table& data, const Options& options);

/// Each row's group, from 0; or nothing, if rows are split singly.
std::vector<int> groups_to_keep(Host& host, const Table& data, const Options& options);

} // namespace harmonium
