#pragma once

#include "sample.hpp"

// Headers that hold numbers, such as wavelengths or years, that are one name short, or that have units below.
namespace harmonium::table {

enum class Evidence : std::uint8_t { none, doubtful, clear };

/// Whether the first of these lines, which could all be rows, names the columns. `known` are the training rows' names.
Evidence names_columns(std::span<const Line> lines, std::span<const std::string> known);

/// Whether there are names, and the line holds each of them.
bool holds_all(const Line& line, std::span<const std::string> names);

/// The names, with each that is unknown in the spelling of the known one that it stands for, if there is one. Case does
/// not count, and neither does a comment mark or the apostrophe that guards a formula.
std::vector<std::string> as_known(std::vector<std::string> names, std::span<const std::string> known);

/// The place of the first line that holds all the known names, unless those are just numbers.
std::optional<std::size_t> find_known_header(std::span<const Line> lines, std::span<const std::string> known);

/// Whether at least half of a line's fields are words above a few classes, and none of those.
bool mostly_heads_classes(const Line& line, std::span<const Line> rows);

/// Whether a line has a word above a column in which the rows have mostly numbers.
bool heads_numbers(const Line& line, std::span<const Line> rows);

/// Whether a line of words gives units for the names in the line above it.
bool gives_units(const Line& line, const Line& above);

/// Whether each row begins with a name of its own, as R and pandas write them.
bool have_row_names(std::span<const Line> rows);

} // namespace harmonium::table
