#pragma once

#include "records.hpp"

#include <harmonium/source.hpp>

namespace harmonium::table {

enum class Role : std::uint8_t { number, word, label, skipped, empty };

/// How a table is laid out, as the options say or else as the file shows.
struct Layout {
    char separator = ',';
    Shape shape;
    /// The line on which the rows begin.
    std::int64_t first_line = 0;
    /// 0 if there is no header.
    std::int64_t header_line = 0;
    /// The header's as the training rows spell them, or none; and as the header does.
    std::vector<std::string> names;
    std::vector<std::string> given_names;
    /// One for each column of the file.
    std::vector<Role> roles;
    /// The same: whether NA is a word there.
    std::vector<bool> spells_na;
    /// The same: whether its numbers stay as they are spelled, for the host to read.
    std::vector<bool> is_verbatim;
    Schema columns;
    /// The mean length of the first rows, in bytes.
    double row_bytes = 1;

    std::vector<std::string> decisions;
    /// The decisions that leave something out, and doubts about the others.
    std::vector<std::string> notices;
    std::vector<std::string> warnings;

    void tell(const std::string& decision) {
        decisions.push_back(decision);
        notices.push_back(decision);
    }
};

/// A column that begins with numbers alone is taken to go on so, unless the survey is `thorough`.
Layout find_layout(TextFile& file, const Options& options, const ReadRequest& request, bool thorough);

} // namespace harmonium::table
