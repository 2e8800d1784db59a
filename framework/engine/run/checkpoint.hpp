#pragma once

#include "engine/io/safetensors.hpp"
#include "engine/run/setup.hpp"

namespace harmonium {

/// Adds to a model and its training state what it takes to judge a later resume, and writes them.
void write_checkpoint(const std::filesystem::path& path, Archive archive, const Node& config, const std::string& data,
                      bool durable);

/// Reads a checkpoint, and refuses it if it is corrupt, or if this config or this fingerprint of the data
/// would give another result than the run that wrote it.
Archive read_checkpoint(Session& session, const std::filesystem::path& path, const Node& config,
                        const std::string& data);

/// The config with which to resume this checkpoint, if there is one: its rows are read by the rules that it began with.
Node with_rules_of(const std::filesystem::path& checkpoint, Node config);

/// Puts a checkpoint's fitted preprocessors in the place of those that were fitted anew, if the two differ, and maps
/// the rows again. Another processor or release rounds otherwise, and may even turn a principal axis around.
void restore_preprocessors(Session& session, Setup& setup, const Archive& checkpoint);

/// The entry with the number of the layer in training. Those below it are finished.
inline constexpr auto current_layer_entry = "training.layer";

} // namespace harmonium
