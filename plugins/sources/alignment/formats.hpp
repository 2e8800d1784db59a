#pragma once

#include <harmonium/source.hpp>

namespace harmonium::alignment {

/// The format that a file's extension stands for, or nothing.
std::string_view format_of_extension(std::string_view extension);

bool is_stockholm_banner(std::string_view line);
bool is_clustal_banner(std::string_view line);

/// How sure it is that a file which begins with this text is an alignment.
Match likeness(std::string_view extension, std::string_view head);

} // namespace harmonium::alignment
