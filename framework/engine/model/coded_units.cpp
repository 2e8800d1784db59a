#include "engine/model/coded_units.hpp"

#include "engine/data/words.hpp"

#include <algorithm>

namespace harmonium {

Rows to_units(const ColumnCoding& coding, const Rows& encoded) {
    const Layer layer(coding.groups());
    return encoded.mapped(layer.size(), [&](ConstMatrix in, Matrix out) {
        for (const Group& group : layer.groups()) {
            const int block = group.size / group.columns();
            for (int row = 0; row < in.rows; ++row) {
                for (int unit = 0; unit < group.size; ++unit) {
                    const float value = in(row, unit / block);
                    out(row, group.first + unit) =
                        group.indexed ? static_cast<float>(value == static_cast<float>(unit % block)) : value;
                }
            }
            in = in.col_range(group.columns(), in.cols - group.columns());
        }
    });
}

std::vector<std::string> unit_names(const ColumnCoding& coding, const Schema& columns) {
    std::vector<std::string> names;
    const auto name_of = [&](int col) {
        return columns.names.empty() ? column_text(columns, col) : column_name(columns, col);
    };
    auto place = coding.places().begin();
    for (const Group& group : coding.groups()) {
        for (const auto end = place + group.columns(); place != end; ++place) {
            const int col = place->column();
            const std::string name = place->base < 0 ? name_of(col) : place_name(columns, *place);
            if (place->is_group()) {
                std::ranges::transform(place->columns, std::back_inserter(names), name_of);
                names.push_back(text("none of the group of ", name));
            } else if (holds_words(columns, col)) {
                // A bit stands for its second word.
                for (const std::string& word : std::span(columns.words[col]).subspan(group.indexed ? 0 : 1)) {
                    names.push_back(text(name, ": ", word));
                }
            } else if (place->bins.empty()) {
                names.push_back(name);
            }
            for (const CodedColumn::Bin& bin : place->bins) {
                names.push_back(
                    text(name, ": ", place->base < 0 ? bin_text(columns, col, bin) : bin_text({}, col, bin)));
            }
        }
    }
    return names;
}

std::string place_name(const Schema& columns, const CodedColumn& place) {
    return column_name(columns, place.column()) + (place.base < 0 ? "" : " - " + column_name(columns, place.base));
}

std::string bin_text(const Schema& columns, int col, const CodedColumn::Bin& bin, double offset) {
    const auto spelled = [&](double number) { return cell_text(columns, col, static_cast<float>(number + offset)); };
    return bin.low == bin.high ? spelled(bin.low) : text(spelled(bin.low), " to ", spelled(bin.high));
}

} // namespace harmonium
