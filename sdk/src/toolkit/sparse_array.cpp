#include <algorithm>
#include <harmonium/data/rounding.hpp>
#include <harmonium/toolkit/sparse_array.hpp>
#include <limits>

namespace harmonium {

void require_workable_size(double count, double width, const std::string& origin) {
    const auto whole = [](double size) { return static_cast<std::int64_t>(std::min(size, 9e18)); };
    // Rows are unpacked for use, a few at a time.
    require_memory(2 * width * sizeof(float) + count * sizeof(int),
                   text(origin, ": ", whole(count), " rows of ", whole(width), " values"));
    if (std::max(count, width) > std::numeric_limits<int>::max() || count * width > 1e12) {
        throw InputError(origin, ": the matrix is ", whole(count), " x ", whole(width),
                         "; however sparse in memory, it may have at most 10^12 cells, and ",
                         std::numeric_limits<int>::max(), " rows or columns");
    }
}

SparseArray::SparseArray(double count, double width, std::string origin) : origin_(std::move(origin)) {
    require_workable_size(count, width, origin_);
    count_ = static_cast<int>(count);
    width_ = static_cast<int>(width);
}

void SparseArray::add(int row, int col, double value) {
    if (entries_.size() == entries_.capacity()) {
        require_memory(4.0 * sizeof(Entry) * static_cast<double>(entries_.size()), origin_);
        entries_.reserve(2 * entries_.size() + 1024);
    }
    entries_.push_back({row, col, value});
}

Table SparseArray::finish() && {
    std::ranges::stable_sort(entries_, {}, [](const Entry& entry) { return std::pair(entry.row, entry.col); });
    Table data{.rows = Rows::sparse(count_, width_)};
    Rounding rounding;
    std::vector<int> columns;
    std::vector<float> values;
    auto next = entries_.begin();
    for (int row = 0; row < count_; ++row) {
        columns.clear();
        values.clear();
        while (next != entries_.end() && next->row == row) {
            const int col = next->col;
            double sum = 0;
            for (; next != entries_.end() && next->row == row && next->col == col; ++next) {
                sum += next->value;
            }
            columns.push_back(col);
            values.push_back(rounding(col, sum));
        }
        data.rows.append(columns, values);
    }
    rounding.report(data);
    return data;
}

} // namespace harmonium
