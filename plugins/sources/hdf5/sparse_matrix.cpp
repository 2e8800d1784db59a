#include "sparse_matrix.hpp"

#include <algorithm>
#include <harmonium/toolkit/sparse_array.hpp>
#include <utility>

namespace harmonium::hdf5 {

Table read_sparse(const StoredArray& values, const StoredArray& indices, const StoredArray& starts, SparseLayout layout,
                  const std::string& origin) {
    SparseArray matrix(static_cast<double>(layout.rows), static_cast<double>(layout.columns), origin);
    const std::uint64_t lines = layout.is_by_column ? layout.columns : layout.rows;
    const auto length = static_cast<double>(layout.is_by_column ? layout.rows : layout.columns);
    const std::vector<double> firsts = starts.list();
    const std::vector<double> places = indices.list();
    const std::vector<double> numbers = values.list();
    const auto count = static_cast<double>(std::min(places.size(), numbers.size()));
    const auto is_inside = [](double value, double end) { return value >= 0 && value < end; };
    if (firsts.size() != lines + 1 || !std::ranges::is_sorted(firsts) ||
        !std::ranges::all_of(firsts, [&](double first) { return is_inside(first, count + 1); })) {
        throw InputError(origin, ": its indptr does not suit ", lines, layout.is_by_column ? " columns" : " rows",
                         " and ", count, " entries; copy or save the file again");
    }
    for (int line = 0; std::cmp_less(line, lines); ++line) {
        const auto end = static_cast<std::size_t>(firsts[line + 1]);
        for (auto entry = static_cast<std::size_t>(firsts[line]); entry < end; ++entry) {
            if (!is_inside(places[entry], length)) {
                throw InputError(origin, ": entry ", entry + 1, " has the index ", places[entry],
                                 ", which is outside the matrix; copy or save the file again");
            }
            const auto place = static_cast<int>(places[entry]);
            matrix.add(layout.is_by_column ? place : line, layout.is_by_column ? line : place, numbers[entry]);
        }
    }
    Table data = std::move(matrix).finish();
    data.decisions.push_back(text("sparse matrix: ", layout.rows, " x ", layout.columns));
    return data;
}

} // namespace harmonium::hdf5
