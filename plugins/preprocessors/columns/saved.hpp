#pragma once

#include "coding.hpp"

/// The JSON that docs/model-format.md describes.
namespace harmonium::columns {

std::string saved_text(const Coding& coding);
/// Throws an InputError unless the text is sound, and suits the schema's words.
Coding restored(Host& host, const std::string& saved, const Schema& schema);

} // namespace harmonium::columns
