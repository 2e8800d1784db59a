#pragma once

#include <harmonium/data/table.hpp>

#include <filesystem>
#include <harmonium/source.hpp>

namespace harmonium {

/// Writes rows of a file's columns as .csv with their names and words, as .fasta if they are sequences, or as .npy.
/// There a word that is no number is its index.
void write_columns(const std::filesystem::path& path, const Rows& rows, const Schema& columns);

/// How the lines of an answer about some rows are written: in their dialect if they have kept their fields, as FASTA
/// if the file's name says so, and otherwise as CSV.
class LineFormat {
  public:
    /// The answer has `copies` lines for each row. Throws if FASTA does not suit the rows.
    LineFormat(const std::filesystem::path& path, const Table& input, int copies);

    /// The header is line -1.
    std::string line(std::int64_t number, const std::vector<std::string>& cells) const;

  private:
    const Table& input_;
    int copies_;
    bool is_fasta_;
};

} // namespace harmonium
