#pragma once

#include "engine/data/intake.hpp"

/// Under `data.lags`, a table has its own columns, then those of the row before, then of the one before that, and so
/// on.
namespace harmonium {

/// How many of such a table's columns are its file's.
inline int own_columns(const Schema& columns, int width) { return width / (columns.lags + 1); }

/// The same with the file's own columns alone.
Schema without_lags(Schema columns, int width);
Expectation without_lags(Expectation expected);

/// Adds the lags that a model expects, or else that the reader's options ask for. They are missing values where the
/// file has no such row, or has left it out. Unless each row wants an answer, those that lack one are left out, and
/// neighbours are kept in one split.
void settle_lags(Table& data, const Options& options, const Expectation& expected);

/// The row that follows one of such a table, with its own cells missing.
std::vector<float> next_row(const Schema& columns, const std::vector<float>& row);

} // namespace harmonium
