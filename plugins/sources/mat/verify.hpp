#pragma once

#include <string>

namespace harmonium::mat {

/// Reads a version 5 file to its end, and throws an InputError unless every variable holds what it claims. matio
/// trusts the sizes, recurses without a limit, pads what is missing with zeros, and stops before a checksum.
void verify(const std::string& path);

} // namespace harmonium::mat
