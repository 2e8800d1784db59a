#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace harmonium {

/// For a file that no reader is sure of: the name of its format and the line that converts it, or empty if the format
/// is unknown. `extension` and its first `bytes` are as for Source::recognise.
std::string unread_format(const std::filesystem::path& file, bool is_gzipped, std::string_view extension,
                          std::string_view bytes);

} // namespace harmonium
