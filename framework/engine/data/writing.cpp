#include "engine/data/writing.hpp"

#include "engine/data/words.hpp"
#include "engine/io/files.hpp"
#include "engine/io/tables.hpp"
#include "host/config/node.hpp"

#include <algorithm>

namespace harmonium {

void write_columns(const std::filesystem::path& path, const Rows& rows, const Schema& columns) {
    if ((!holds_words(columns) && columns.notations.empty() && !rows.has_gaps()) || path.extension() == ".npy") {
        write_rows(path, holds_words(columns) ? as_numbers(rows, columns) : rows, columns.names);
        return;
    }
    const bool is_fasta = path.extension() == ".fasta";
    WholeFile file(path);
    file.write(is_fasta || columns.names.empty() ? "" : csv_line(columns.names));
    std::vector<std::string> cells(rows.width());
    rows.for_each_block([&](int first, ConstMatrix block) {
        std::string bytes;
        for (int row = 0; row < block.rows; ++row) {
            for (int col = 0; col < block.cols; ++col) {
                cells[col] = cell_text(columns, col, block(row, col));
            }
            bytes += is_fasta ? text(">sample_", first + row + 1, "\n", joined(cells, ""), "\n") : csv_line(cells);
        }
        file.write(bytes);
    });
    file.commit();
}

LineFormat::LineFormat(const std::filesystem::path& path, const Table& input, int copies)
    : input_(input), copies_(copies), is_fasta_(path.extension() == ".fasta") {
    if (is_fasta_ && (input.row_names.empty() || input.columns.alphabet.empty())) {
        throw InputError("--out: only the rows of an alignment are sequences, and ", input.origin,
                         " is none; name a .csv file");
    }
}

std::string LineFormat::line(std::int64_t number, const std::vector<std::string>& cells) const {
    if (!is_fasta_) {
        // Without its mark, a spreadsheet would take the file for another encoding.
        const char* mark = number < 0 && input_.dialect.has_byte_order_mark ? "\uFEFF" : "";
        return input_.fields.empty() ? csv_line(cells) : mark + spelled_csv_line(cells, input_.dialect);
    }
    const auto place = static_cast<int>(number / copies_);
    const auto left_out = std::ranges::lower_bound(input_.empty_rows, place);
    if (number < 0 || (left_out != input_.empty_rows.end() && *left_out == place)) {
        return {};
    }
    return text(">", input_.row_names.at(place - (left_out - input_.empty_rows.begin())),
                copies_ > 1 ? text("_", number % copies_ + 1) : "", "\n", joined(cells, ""), "\n");
}

} // namespace harmonium
