#pragma once

#include <filesystem>
#include <harmonium/machine/rows.hpp>
#include <harmonium/source.hpp>
#include <string>
#include <vector>

namespace harmonium {

using TextTable = std::vector<std::vector<std::string>>;

/// Text as a cell of a CSV file. What a spreadsheet would run as a formula gets an apostrophe before it.
std::string csv_cell(const std::string& cell, char separator = ',');

/// One line of such cells; and one of cells that are spelled so already.
std::string csv_line(const std::vector<std::string>& cells);
std::string spelled_csv_line(const std::vector<std::string>& cells, const Dialect& dialect = {});

/// Reads back what `csv_line` wrote.
TextTable parse_csv(std::string_view content);

/// Columns padded with spaces, for a terminal.
std::string aligned(const TextTable& table);

/// Five significant digits or more, and at least two decimals, for people to read.
std::string rounded(double value);
/// Two significant digits, for a standard error.
std::string rounded_error(double error);

/// Writes float32 rows as .npy or .csv, by the extension. Only a .csv file has the `header`. The `gaps` are the rising
/// places, among all, of further rows that are NaN or empty.
void write_rows(const std::filesystem::path& path, const Rows& rows, const std::vector<std::string>& header = {},
                std::span<const int> gaps = {});

} // namespace harmonium
