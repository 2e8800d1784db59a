#include <algorithm>
#include <bit>
#include <cmath>
#include <harmonium/core/error.hpp>
#include <harmonium/machine/rows.hpp>
#include <limits>
#include <mutex>
#include <numeric>

namespace harmonium {
namespace {

constexpr int code_count = 256;

bool all_bytes(ConstMatrix block) {
    for (int row = 0; row < block.rows; ++row) {
        int others = 0;
        for (int col = 0; col < block.cols; ++col) {
            const float value = block(row, col);
            const float clamped = value >= 0 && value < code_count ? value : 0;
            others += static_cast<float>(static_cast<int>(clamped)) != value ? 1 : 0;
        }
        if (others > 0) {
            return false;
        }
    }
    return true;
}

bool holds_nan(ConstMatrix block) {
    int found = 0;
    for (int row = 0; row < block.rows; ++row) {
        for (int col = 0; col < block.cols; ++col) {
            found |= std::isnan(block(row, col)) ? 1 : 0;
        }
    }
    return found != 0;
}

int block_rows(int width) { return std::clamp((1 << 18) / std::max(width, 1), 1, 512); }

void require_countable(int count, int more) {
    if (more > std::numeric_limits<int>::max() - count) {
        throw InputError("the data has more than ", std::numeric_limits<int>::max(), " rows, which is the limit");
    }
}

/// Bit for bit, so that NaN and -0 come back as they went in.
bool is_usual(const SparseCells& cells, int col, float value) {
    return std::bit_cast<std::uint32_t>(value) ==
           std::bit_cast<std::uint32_t>(cells.usual.empty() ? 0.0F : cells.usual[col]);
}

/// What a map has made of each column's usual value, as far as one block shows. A wrong guess only costs cells.
std::vector<float> usual_after(const SparseCells& cells, ConstMatrix in, ConstMatrix out) {
    std::vector<float> usual(in.cols);
    for (int row = 0; row < in.rows; ++row) {
        for (int col = 0; col < in.cols; ++col) {
            if (is_usual(cells, col, in(row, col)) && std::isnormal(out(row, col))) {
                usual[col] = out(row, col);
            }
        }
    }
    return std::ranges::count(usual, 0.0F) == in.cols ? std::vector<float>() : usual;
}

} // namespace

struct Rows::Unpacked {
    std::mutex mutex;
    Rows rows;
};

Rows Rows::from_bytes(std::vector<std::uint8_t> bytes, int count, int width) {
    Rows rows(width);
    rows.count_ = count;
    rows.codes_ = std::move(bytes);
    return rows;
}

Rows Rows::sparse(int count, int width) {
    Rows rows(width);
    rows.expected_ = count;
    require_memory((count + 1.0) * sizeof(int), text(count, " sparse rows"));
    rows.cells_.starts.reserve(count + 1UL);
    rows.cells_.starts.push_back(0);
    rows.unpacked_ = std::make_shared<Unpacked>();
    return rows;
}

const Rows& Rows::dense() const {
    if (!unpacked_) {
        return *this;
    }
    const std::scoped_lock lock(unpacked_->mutex);
    if (unpacked_->rows.count_ != count_) {
        unpacked_->rows = unpack();
    }
    return unpacked_->rows;
}

Rows Rows::unpack() const {
    Rows result(width_);
    result.expected_ = expected_;
    result.compact_ = compact_;
    for_each_block([&](int /*first*/, ConstMatrix block) { result.append_dense(block); });
    return result;
}

void Rows::add_cell(int column, float value) {
    if (const std::size_t size = cells_.values.size(); size == cells_.values.capacity()) {
        constexpr std::size_t most = std::numeric_limits<int>::max();
        if (size == most) {
            throw InputError("the sparse rows have more than ", most, " entries, which is the limit");
        }
        const std::size_t room = std::min(size + size / 2 + 4096, most);
        require_memory(static_cast<double>(room) * (sizeof(int) + sizeof(float)), text(room, " sparse entries"));
        cells_.columns.reserve(room);
        cells_.values.reserve(room);
    }
    cells_.columns.push_back(column);
    cells_.values.push_back(value);
    has_gaps_ = has_gaps_ || std::isnan(value);
}

void Rows::end_sparse_row() {
    cells_.starts.push_back(static_cast<int>(cells_.values.size()));
    ++count_;
}

void Rows::after_sparse_rows() {
    const double dense_bytes = static_cast<double>(std::max(count_, expected_)) * width_ * (compact_ ? 1 : 4);
    if (static_cast<double>(cells_.values.size()) * (sizeof(int) + sizeof(float)) > dense_bytes / 2) {
        *this = unpack();
    } else {
        // Copies of these rows share the old one.
        unpacked_ = std::make_shared<Unpacked>();
    }
}

void Rows::reserve(int count) { expected_ = count; }

void Rows::append_all(const Rows& others) {
    others.for_each_block([this](int /*first*/, ConstMatrix block) { append(block); });
}

template <class T> void Rows::make_room(std::vector<T>& storage, int rows) const {
    const auto width = static_cast<std::size_t>(width_);
    if (rows * width > storage.capacity()) {
        const std::size_t room =
            rows <= expected_ ? expected_ * width : std::max(rows * width, storage.capacity() * 3 / 2);
        require_memory(static_cast<double>(room * sizeof(T)), text(room / width, " rows of ", width, " values"));
        storage.reserve(room);
    }
    storage.resize(rows * width);
}

void Rows::widen() {
    make_room(values_, count_);
    read(0, view_of(values_, count_, width_));
    compact_ = false;
    codes_ = std::vector<std::uint8_t>();
    levels_.clear();
}

void Rows::append(ConstMatrix block) {
    if (block.cols != width_) {
        throw RunError("cannot append rows of ", block.cols, " values to rows of ", width_);
    }
    require_countable(count_, block.rows);
    unpacked_ ? append_sparse(block) : append_dense(block);
}

void Rows::append(std::span<const int> columns, std::span<const float> values) {
    if (!unpacked_ || !cells_.usual.empty()) {
        std::vector<float> row(width_);
        for (std::size_t index = 0; index < columns.size(); ++index) {
            row[columns[index]] = values[index];
        }
        append(view_of(row));
        return;
    }
    require_countable(count_, 1);
    compact_ = compact_ && all_bytes(view_of(values));
    for (std::size_t index = 0; index < columns.size(); ++index) {
        if (compact_ ? values[index] != 0 : !is_usual(cells_, columns[index], values[index])) {
            add_cell(columns[index], values[index]);
        }
    }
    end_sparse_row();
    after_sparse_rows();
}

// Sparse rows are `compact` whenever dense ones would be, and lose the sign of a zero as bytes do. So they give the
// same codes or values, and with those the same checksum.
void Rows::append_sparse(ConstMatrix block) {
    compact_ = compact_ && all_bytes(block);
    for (int row = 0; row < block.rows; ++row) {
        for (int col = 0; col < width_; ++col) {
            if (const float value = compact_ ? std::abs(block(row, col)) : block(row, col);
                !is_usual(cells_, col, value)) {
                add_cell(col, value);
            }
        }
        end_sparse_row();
    }
    after_sparse_rows();
}

void Rows::append_dense(ConstMatrix block) {
    if (compact_ && !(levels_.empty() && all_bytes(block))) {
        widen();
    }
    const auto store = [&]<class T>(std::vector<T>& storage) {
        make_room(storage, count_ + block.rows);
        const View<T> out = view_of(storage, count_ + block.rows, width_).row_range(count_, block.rows);
        for (int row = 0; row < block.rows; ++row) {
            std::transform(block.row(row).data, block.row(row).data + width_, out.row(row).data,
                           [](float value) { return static_cast<T>(value); });
        }
    };
    compact_ ? store(codes_) : store(values_);
    has_gaps_ = has_gaps_ || (!compact_ && holds_nan(block));
    count_ += block.rows;
}

void Rows::read(int first, Matrix out) const {
    for (int row = 0; row < out.rows; ++row) {
        float* target = out.row(row).data;
        if (unpacked_) {
            cells_.usual.empty() ? std::fill_n(target, width_, 0.0F) : std::ranges::copy(cells_.usual, target).out;
            for (int cell = cells_.starts[first + row]; cell < cells_.starts[first + row + 1]; ++cell) {
                target[cells_.columns[cell]] = cells_.values[cell];
            }
        } else if (!compact_) {
            std::copy_n(values().row(first + row).data, width_, target);
        } else if (const std::uint8_t* source = codes().row(first + row).data; levels_.empty()) {
            std::copy_n(source, width_, target);
        } else {
            std::transform(source, source + width_, target, [this](std::uint8_t code) { return levels_[code]; });
        }
    }
}

void Rows::for_each_block(const std::function<void(int, ConstMatrix)>& visit) const {
    const int step = block_rows(width_);
    const bool copies = compact_ || unpacked_;
    std::vector<float> buffer(copies ? static_cast<std::size_t>(std::min(step, count_)) * width_ : 0);
    for (int first = 0, rows = 0; first < count_; first += rows) {
        rows = std::min(step, count_ - first);
        if (copies) {
            read(first, view_of(buffer, rows, width_));
            visit(first, view_of(buffer, rows, width_));
        } else {
            visit(first, values().row_range(first, rows));
        }
    }
}

Rows Rows::select(std::span<const int> indices) const {
    if (unpacked_) {
        Rows result = sparse(static_cast<int>(indices.size()), width_);
        result.compact_ = compact_;
        result.cells_.usual = cells_.usual;
        for (const int index : indices) {
            for (int cell = cells_.starts[index]; cell < cells_.starts[index + 1]; ++cell) {
                result.add_cell(cells_.columns[cell], cells_.values[cell]);
            }
            result.end_sparse_row();
        }
        return result;
    }
    Rows result(width_);
    result.count_ = result.expected_ = static_cast<int>(indices.size());
    result.compact_ = compact_;
    result.levels_ = levels_;
    const auto gather = [&]<class T>(std::vector<T>& storage, View<const T> from) {
        result.make_room(storage, result.count_);
        T* next = storage.data();
        for (const int index : indices) {
            next = std::copy_n(from.row(index).data, width_, next);
        }
    };
    compact_ ? gather(result.codes_, codes()) : gather(result.values_, values());
    result.has_gaps_ = has_gaps_ && holds_nan(result.values());
    return result;
}

void Rows::append_mapped(const Rows& rows, const std::function<void(ConstMatrix, Matrix)>& map) {
    std::vector<float> buffer;
    rows.for_each_block([&](int first, ConstMatrix block) {
        buffer.resize(static_cast<std::size_t>(block.rows) * width_);
        const Matrix out = view_of(buffer, block.rows, width_);
        map(block, out);
        if (unpacked_ && first == 0) {
            cells_.usual = usual_after(rows.cells_, block, out);
        }
        append(out);
    });
}

Rows Rows::mapped(int width, const std::function<void(ConstMatrix, Matrix)>& map) const {
    Rows result = unpacked_ && width == width_ ? sparse(count_, width) : Rows(width);
    result.reserve(count_);
    result.append_mapped(*this, map);
    return result;
}

void Rows::map_values(const std::function<void(Matrix)>& change) {
    if (unpacked_) {
        Rows result = sparse(count_, width_);
        result.compact_ = compact_;
        result.append_mapped(*this, [&](ConstMatrix in, Matrix out) {
            std::copy_n(in.data, in.size(), out.data);
            change(out);
        });
        *this = std::move(result);
        return;
    }
    if (!compact_) {
        change(view_of(values_, count_, width_));
        has_gaps_ = has_gaps_ && holds_nan(values());
        return;
    }
    if (levels_.empty()) {
        levels_.resize(code_count);
        std::iota(levels_.begin(), levels_.end(), 0.0F);
    }
    change(view_of(levels_));
    // Codes that stand for themselves are quicker to read than codes with a table.
    if (all_bytes(view_of(levels_))) {
        const std::vector<std::uint8_t> recode(levels_.begin(), levels_.end());
        std::ranges::transform(codes_, codes_.begin(),
                               [table = recode.data()](std::uint8_t code) { return table[code]; });
        levels_.clear();
    }
}

} // namespace harmonium
