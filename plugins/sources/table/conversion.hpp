// Workbooks and Parquet files, which the Python package's command has read for the table reader.
#pragma once

#include <cstdio>
#include <harmonium/data/text_file.hpp>
#include <memory>

namespace harmonium::table {

/// Whether a file that begins like this is one of them, and the program was started by that command.
bool is_convertible(std::string_view extension, std::string_view head);

/// The text of a source's file: its own, or that of a CSV file which lives as long as this does.
class TableText {
  public:
    explicit TableText(const Options& options);

    TextFile open() const;

  private:
    using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

    const Options& options_;
    File converted_{nullptr, &std::fclose};
};

} // namespace harmonium::table
