#include "python/bindings/table.hpp"

#include "python/bindings/call.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace harmonium::python {
namespace {

std::vector<std::size_t> row_hashes(const Table& data) {
    std::vector<std::size_t> hashes;
    const std::hash<std::string_view> hash;
    data.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            hashes.push_back(hash({reinterpret_cast<const char*>(block.row(row).data), block.cols * sizeof(float)}) ^
                             (data.labels.empty() ? 0 : hash(data.labels.at(first + row))));
        }
    });
    return hashes;
}

Table empty_table(int count, int width, bool is_sparse) {
    Table data{.rows = is_sparse ? Rows::sparse(count, width) : Rows(width)};
    if (!is_sparse) {
        data.rows.reserve(count);
    }
    return data;
}

void append_block(Table& data, const Given<float, 2>& block) {
    if (std::cmp_not_equal(block.shape(1), data.rows.width())) {
        throw InputError("the rows differ in length");
    }
    data.rows.append(view_of_given(block));
}

void append_compressed(Table& data, const Given<std::int64_t, 1>& starts, const Given<int, 1>& columns,
                       const Given<float, 1>& values) {
    const std::span all(columns.data(), std::min(columns.size(), values.size()));
    for (std::size_t row = 0; row + 1 < starts.size(); ++row) {
        const std::int64_t first = starts(row);
        const std::int64_t count = starts(row + 1) - first;
        if (first < 0 || count < 0 || first + count > std::ssize(all) ||
            !std::ranges::all_of(
                all.subspan(first, count), [&](int col) { return col >= 0 && col < data.rows.width(); })) {
            throw InputError("row ", row + 1, " of the sparse matrix has an index outside it; build the matrix again");
        }
        data.rows.append(all.subspan(first, count), std::span(values.data() + first, count));
    }
}

} // namespace

std::optional<Table> as_copies(const Table& data) {
    const std::vector<float>& weights = data.weights;
    const int count = data.rows.count();
    constexpr int most_copies = 100;
    // In copies of a frame's rows, an ID would repeat as a category does.
    if (!weights.empty() && !data.columns.names.empty()) {
        return std::nullopt;
    }
    if ((weights.empty() ? count : std::accumulate(weights.begin(), weights.end(), 0.0)) > most_copies ||
        !std::ranges::all_of(weights, [](float weight) { return weight >= 0 && weight == std::floor(weight); })) {
        return std::nullopt;
    }
    std::vector<int> copies;
    for (int row = 0; row < count; ++row) {
        copies.insert(copies.end(), weights.empty() ? 1 : static_cast<std::size_t>(weights.at(row)), row);
    }
    const std::vector<std::size_t> hashes = row_hashes(data);
    const auto hash_of = [&](int row) { return hashes[row]; };
    std::vector<int> sorted = copies;
    std::ranges::sort(sorted, {}, hash_of);
    const bool repeats = std::ranges::adjacent_find(sorted, {}, hash_of) != sorted.end();
    if (!repeats && weights.empty()) {
        return std::nullopt;
    }
    Table result = subset(data, repeats ? sorted : copies);
    result.weights.clear();
    return result;
}

void bind_table(nb::module_& module) {
    using Words = std::vector<std::string>;
    nb::class_<Table>(module, "Table")
        .def(nb::new_(&empty_table))
        .def("append", &append_block)
        .def("append_compressed", &append_compressed)
        .def("name_columns",
             [](Table& data, Words names, std::vector<Words> words) {
                 data.columns = {.names = std::move(names), .words = std::move(words)};
             })
        .def_rw("labels", &Table::labels)
        .def_rw("weights", &Table::weights);
}

} // namespace harmonium::python
