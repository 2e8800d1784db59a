#pragma once

#include "engine/io/tables.hpp"

/// Tables for a paper. The first row is the header, and every cell stays plain text.
namespace harmonium {

std::string markdown_table(const TextTable& table);

/// A tabular environment that needs no package.
std::string latex_table(const TextTable& table);

} // namespace harmonium
