#include <algorithm>
#include <cctype>
#include <harmonium/source.hpp>

namespace harmonium {

namespace {

std::vector<std::string_view> pieces_of(std::string_view list, char separator) {
    std::vector<std::string_view> pieces;
    while (!list.empty()) {
        std::string_view piece = list.substr(0, list.find(separator));
        list.remove_prefix(std::min(piece.size() + 1, list.size()));
        piece.remove_prefix(std::min(piece.find_first_not_of(" \t"), piece.size()));
        if (!piece.empty()) {
            pieces.push_back(piece.substr(0, piece.find_last_not_of(" \t") + 1));
        }
    }
    return pieces;
}

} // namespace

std::vector<int> listed_columns(std::string_view list, const std::function<bool(std::string_view)>& is_name,
                                const std::function<int(std::string_view)>& find) {
    std::vector<int> columns;
    for (const std::string_view part : pieces_of(list, ',')) {
        for (const std::string_view item : is_name(part) ? std::vector{part} : pieces_of(part, ' ')) {
            const std::size_t dash = is_name(item) ? std::string_view::npos : item.find('-', 1);
            const int from = find(item.substr(0, dash));
            const int to = dash == std::string_view::npos ? from : find(item.substr(dash + 1));
            for (int col = std::min(from, to); col <= std::max(from, to); ++col) {
                columns.push_back(col);
            }
        }
    }
    return columns;
}

std::vector<std::string> missing_values(const Options& source) {
    const std::string list = source.has("missing_values") ? source.text("missing_values") : "";
    const std::vector<std::string_view> items = pieces_of(list, list.find(',') == std::string::npos ? ' ' : ',');
    return {items.begin(), items.end()};
}

bool names_summary(std::string_view cell) {
    constexpr std::array words{"total", "totals", "subtotal", "sum",   "mean",   "average",
                               "avg",   "all",    "overall",  "summe", "gesamt", "totale"};
    std::string plain(cell.substr(0, cell.find_last_not_of(": ") + 1));
    std::ranges::transform(plain, plain.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return std::ranges::count(words, plain) > 0 || plain.starts_with("total ") || plain.ends_with(" total");
}

Rows select_columns(const Rows& rows, std::span<const int> columns) {
    const auto width = static_cast<int>(columns.size());
    Rows result = rows.sparse_cells() != nullptr ? Rows::sparse(rows.count(), width) : Rows(width);
    result.reserve(rows.count());
    std::vector<float> values(columns.size());
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            std::ranges::transform(columns, values.begin(), [&](int col) { return block(row, col); });
            result.append(view_of(values));
        }
    });
    return result;
}

} // namespace harmonium
