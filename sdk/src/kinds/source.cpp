#include <algorithm>
#include <cctype>
#include <harmonium/data/text_file.hpp>
#include <harmonium/source.hpp>

namespace harmonium {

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

} // namespace harmonium
