#include "engine/io/tables.hpp"

#include "engine/io/files.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <harmonium/core/error.hpp>
#include <harmonium/data/text_file.hpp>
#include <utility>

namespace harmonium {
namespace {

bool reads_as_formula(std::string_view cell) {
    cell.remove_prefix(std::min(cell.find_first_not_of('\''), cell.size()));
    if (cell.empty() || cell == "-" || std::string_view("=+-@\t\r").find(cell[0]) == std::string_view::npos) {
        return false;
    }
    // Neither is a negative amount, such as -$1,200 or -2,5%.
    const auto is_of_amount = [](unsigned char letter) {
        return letter >= 0x80 ||
               std::string_view("0123456789.,'%$ ").find(static_cast<char>(letter)) != std::string_view::npos;
    };
    if (cell[0] == '-' && std::ranges::all_of(cell.substr(1), is_of_amount) &&
        cell.find_first_of("0123456789") != std::string_view::npos) {
        return false;
    }
    double number = 0;
    const char* end = cell.data() + cell.size();
    return std::from_chars(cell.data() + (cell[0] == '+' ? 1 : 0), end, number).ptr != end || cell.size() == 1;
}

std::size_t display_width(const std::string& cell) {
    return std::ranges::count_if(cell, [](unsigned char byte) { return (byte & 0xc0U) != 0x80; });
}

std::string npy_header(std::int64_t count, int width) {
    std::string header = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", count, width);
    constexpr std::size_t before = 10;
    header.append(63 - (before + header.size()) % 64, ' ');
    header += '\n';
    return text("\x93NUMPY\x01", '\0', static_cast<char>(header.size()), '\0', header);
}

} // namespace

std::string csv_cell(const std::string& cell, char separator) {
    std::string guarded = reads_as_formula(cell) ? "'" + cell : cell;
    // Without its quotes, a word such as "NA" would read as a gap.
    const bool looks_missing = !cell.empty() && marks_missing(cell) && !cell.ends_with("nan");
    if (!looks_missing && guarded.find_first_of(text(separator, "\"\r\n")) == std::string::npos) {
        return guarded;
    }
    std::string quoted = "\"";
    for (const char letter : guarded) {
        quoted.append(letter == '"' ? 2 : 1, letter);
    }
    return quoted + '"';
}

std::string csv_line(const std::vector<std::string>& cells) {
    std::vector<std::string> spelled(cells.size());
    std::ranges::transform(cells, spelled.begin(), [](const std::string& cell) { return csv_cell(cell); });
    return spelled_csv_line(spelled);
}

std::string spelled_csv_line(const std::vector<std::string>& cells, const Dialect& dialect) {
    // Most readers pass over a blank line.
    const std::string_view separator(&dialect.separator, 1);
    return (cells.size() == 1 && cells[0].empty() ? "\"\"" : fmt::format("{}", fmt::join(cells, separator))) +
           dialect.line_end;
}

TextTable parse_csv(std::string_view content) {
    TextTable table;
    std::vector<std::string> row;
    std::string cell;
    bool quoted = false;
    for (std::size_t at = 0; at < content.size(); ++at) {
        const char letter = content[at];
        if (letter == '"' && !(quoted && content.substr(at).starts_with("\"\""))) {
            quoted = !quoted;
        } else if (quoted || (letter != ',' && letter != '\n' && letter != '\r')) {
            cell += letter;
            at += letter == '"' ? 1 : 0;
        } else if (letter != '\r') {
            row.push_back(cell.starts_with('\'') && reads_as_formula(cell) ? cell.substr(1) : cell);
            cell.clear();
            if (letter == '\n') {
                table.push_back(row);
                row.clear();
            }
        }
    }
    return table;
}

std::string aligned(const TextTable& table) {
    std::vector<std::size_t> widths;
    for (const auto& row : table) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t col = 0; col < row.size(); ++col) {
            widths[col] = std::max(widths[col], display_width(row[col]));
        }
    }
    std::string out;
    for (const auto& row : table) {
        std::string line;
        for (std::size_t col = 0; col < row.size(); ++col) {
            line += row[col] + std::string(widths[col] - display_width(row[col]) + 2, ' ');
        }
        out += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    return out;
}

std::string rounded(double value) {
    const double size = std::abs(value);
    return size >= 1000 && size < 1e9 ? fmt::format("{:.2f}", value) : fmt::format("{:#.5g}", value);
}

std::string rounded_error(double error) {
    return error >= 10 ? fmt::format("{:.0f}", error) : fmt::format("{:#.2g}", error);
}

void write_rows(const std::filesystem::path& path, const Rows& rows, const std::vector<std::string>& header,
                std::span<const int> gaps) {
    const bool binary = path.extension() == ".npy";
    const auto line_of = [&](std::span<const float> values) {
        return binary ? std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes())
                      : fmt::format("{}\n", fmt::join(values, ","));
    };
    WholeFile file(path);
    if (binary || !header.empty()) {
        file.write(binary ? npy_header(rows.count() + std::ssize(gaps), rows.width()) : csv_line(header));
    }
    const int gap_width = gaps.empty() ? 0 : rows.width();
    const std::string gap =
        binary ? line_of(std::vector<float>(gap_width, NAN)) : csv_line(std::vector<std::string>(gap_width));
    std::string bytes;
    int place = 0;
    const auto fill_gaps = [&] {
        for (; !gaps.empty() && gaps.front() == place; gaps = gaps.subspan(1), ++place) {
            file.write(std::exchange(bytes, {}) + gap);
        }
    };
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row, ++place) {
            fill_gaps();
            bytes += line_of(std::span(block.row(row).data, block.cols));
        }
        file.write(std::exchange(bytes, {}));
    });
    fill_gaps();
    file.commit();
}

} // namespace harmonium
