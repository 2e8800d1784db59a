#include "scipy.hpp"

#include "array.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/toolkit/sparse_array.hpp>

namespace harmonium::npy {
namespace {

class Reader {
  public:
    Reader(const ZipFile& archive, const std::string& path)
        : archive_(archive), path_(path), shape_(read_shape()), array_(shape_[0], shape_[1], path),
          data_(member("data")) {}

    Table read() && {
        const std::string format = read_word(*archive_.open("format.npy"));
        if (format == "csr" || format == "csc") {
            read_compressed(format == "csc", 1, 1);
        } else if (format == "bsr") {
            require(data_.shape.size() == 3 && data_.shape[1] > 0 && data_.shape[2] > 0, "`data` holds no blocks");
            read_compressed(false, data_.shape[1], data_.shape[2]);
        } else if (format == "coo") {
            read_coordinates();
        } else if (format == "dia") {
            read_diagonals();
        } else {
            throw InputError(path_, ": the sparse format ", in_quotes(format),
                             " cannot be read; save the matrix with .tocsr()");
        }
        Table data = std::move(array_).finish();
        data.decisions = {text("sparse array: ", data.rows.count(), " x ", data.rows.width(), ", ", format)};
        return data;
    }

  private:
    void require(bool holds, std::string_view fault) const {
        if (!holds) {
            throw InputError(path_, ": the sparse matrix is corrupt (", fault,
                             "); save it again with scipy.sparse.save_npz");
        }
    }

    bool has(const std::string& name) const { return std::ranges::count(archive_.names(), name + ".npy") > 0; }

    Numbers member(const std::string& name) const {
        require(has(name), text("it lacks `", name, "`"));
        return read_numbers(*archive_.open(name + ".npy"));
    }

    std::vector<double> whole_numbers(const std::string& name) const {
        std::vector<double> values = member(name).values;
        require(std::ranges::all_of(values, [](double value) { return value == std::floor(value); }),
                text("`", name, "` holds more than whole numbers"));
        return values;
    }

    std::vector<double> read_shape() const {
        std::vector<double> shape = whole_numbers("shape");
        if (shape.size() != 2 || shape[0] < 1 || shape[1] < 1) {
            throw InputError(path_, ": the sparse array is empty, or has not two axes; save one row for each example");
        }
        return shape;
    }

    void add(double row, double col, double value) {
        require(row >= 0 && row < shape_[0] && col >= 0 && col < shape_[1], "an entry lies outside it");
        array_.add(static_cast<int>(row), static_cast<int>(col), value);
    }

    /// Each line, a row or a column, lists its entries. An entry is a block of `tall` x `wide` numbers.
    void read_compressed(bool by_column, std::size_t tall, std::size_t wide) {
        const std::vector<double> starts = whole_numbers("indptr");
        const std::vector<double> indices = whole_numbers("indices");
        const double lines = shape_[by_column ? 1 : 0] / static_cast<double>(tall);
        const std::size_t entries = std::min(indices.size(), data_.values.size() / tall / wide);
        require(static_cast<double>(starts.size()) == lines + 1 && starts.front() == 0 &&
                    std::ranges::is_sorted(starts) && starts.back() <= static_cast<double>(entries),
                "`indptr` does not fit the other arrays");
        auto value = data_.values.begin();
        for (std::size_t line = 0, entry = 0; line + 1 < starts.size(); ++line) {
            for (; static_cast<double>(entry) < starts[line + 1]; ++entry) {
                for (std::size_t cell = 0; cell < tall * wide; ++cell) {
                    const std::size_t along = line * tall + cell / wide;
                    const double across = indices[entry] * static_cast<double>(wide) + static_cast<double>(cell % wide);
                    by_column ? add(across, static_cast<double>(along), *value++)
                              : add(static_cast<double>(along), across, *value++);
                }
            }
        }
    }

    void read_coordinates() {
        const std::size_t count = data_.values.size();
        std::vector<double> places = whole_numbers(has("coords") ? "coords" : "row");
        if (!has("coords")) {
            require(places.size() == count, "`row` does not fit `data`");
            std::ranges::copy(whole_numbers("col"), std::back_inserter(places));
        }
        require(places.size() == 2 * count, "the coordinates do not fit `data`");
        for (std::size_t entry = 0; entry < count; ++entry) {
            add(places[entry], places[count + entry], data_.values[entry]);
        }
    }

    /// A diagonal lists its numbers by column, and those that fall outside the matrix mean nothing.
    void read_diagonals() {
        const std::vector<double> offsets = whole_numbers("offsets");
        require(data_.shape.size() == 2 && data_.shape[0] == offsets.size(), "`offsets` does not fit `data`");
        for (std::size_t entry = 0; entry < data_.values.size(); ++entry) {
            const auto col = static_cast<double>(entry % data_.shape[1]);
            if (const double row = col - offsets[entry / data_.shape[1]];
                row >= 0 && row < shape_[0] && col < shape_[1]) {
                add(row, col, data_.values[entry]);
            }
        }
    }

    const ZipFile& archive_;
    const std::string& path_;
    std::vector<double> shape_;
    SparseArray array_;
    Numbers data_;
};

} // namespace

bool is_sparse_matrix(std::span<const Variable> variables) {
    const auto has = [&](std::string_view name) { return std::ranges::count(variables, name, &Variable::name) > 0; };
    const auto format = std::ranges::find(variables, "format", &Variable::name);
    return format != variables.end() && !format->numeric && format->shape.empty() && has("shape") && has("data") &&
           (has("indptr") || has("row") || has("coords") || has("offsets"));
}

Table read_sparse_matrix(const ZipFile& archive, const std::string& path) { return Reader(archive, path).read(); }

} // namespace harmonium::npy
