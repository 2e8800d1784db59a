#pragma once

#include "host/session.hpp"

namespace harmonium {

/// The name of the source that reads a file. `source` is its config node, which may give an `encoding`.
/// A file of a known kind that none reads is an InputError with the line that converts it.
std::string reader_for(Session& session, const std::filesystem::path& file, const Node& source);

} // namespace harmonium
