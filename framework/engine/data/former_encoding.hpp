#pragma once

#include <string>

namespace harmonium {

/// Releases 0.1 and 0.2 guessed the encoding of a text file and did not store it. This is their guess, for the runs
/// that they began; or empty, where the file is read alike today.
std::string former_encoding(const std::string& path);

} // namespace harmonium
