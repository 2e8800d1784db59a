#pragma once

#include "engine/data/intake.hpp"
#include "host/session.hpp"
#include <harmonium/data/table.hpp>

#include <harmonium/source.hpp>

namespace harmonium {

/// A split's source, as its config node gives it. `shared` holds the reader options for all files.
Choice choose_source(Session& session, const Node& node, const Node& shared);

/// The same for rows that are in memory already, which take the options that all sources share.
Choice memory_source(const Node& node, const Node& shared);

/// Writes a source back as a config node.
void write_source(Node& node, const Choice& source);

/// Reads a source, and applies the options that all sources share. With `missing mean`, NaN stays in
/// the rows until `fill_missing`.
Table read_source(Session& session, const Choice& source, const std::string& split, std::uint64_t seed,
                  const Expectation& with_lags = {}, const Group* noise_units = nullptr,
                  const Table* in_memory = nullptr);

/// What later files need to know of rows that `source` has read.
Schema schema_of(const Choice& source, const Table& data);

/// Gives those options of a source that say `auto` the values that its reader settled for the training file, and
/// the same missing values.
void follow_schema(Choice& source, const Schema& schema);

/// Throws if a column has gaps alone.
void require_values(const Table& data);

/// Replaces each NaN by the mean of its column.
void fill_missing(Session& session, Table& data, const std::vector<float>& means);

} // namespace harmonium
