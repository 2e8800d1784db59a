#pragma once

#include "engine/io/json.hpp"
#include "engine/io/safetensors.hpp"
#include "engine/model/stack.hpp"

/// How a model file holds its stages. RBMs and baselines have the entries of format version 1, and any other model
/// makes it version 2. Factors and covariates make it version 3, and so do coded or notated columns.
namespace harmonium {

constexpr int newest_format = 3;

/// A file has the lowest version whose readers know all that it holds.
void raise_format(Archive& archive, int version);

void write_stage(Archive& archive, const Stage& stage, int index);
/// Builds and restores every stage. The coding is the first one's, or null.
std::deque<Stage> read_stages(Session& session, const Archive& archive, const ColumnCoding* coding);
/// Restores a stage that is built already.
void restore_stage(Stage& stage, const Archive& archive, int index);

/// A plugin's name under the metadata `key`, and its options beside that.
void note_choice(Archive& archive, const std::string& key, const Choice& choice);
/// The same as a config node.
Node noted_node(const Archive& archive, const std::string& key);

template <class T> T parsed_note(const Archive& archive, const std::string& key, const std::string& fallback) {
    try {
        return nlohmann::json::parse(archive.note(key, fallback)).get<T>();
    } catch (const nlohmann::json::exception&) {
        throw InputError("the metadata ", key, " is corrupt");
    }
}

} // namespace harmonium
