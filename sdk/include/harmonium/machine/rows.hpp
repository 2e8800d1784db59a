#pragma once

#include <cstdint>
#include <functional>
#include <harmonium/compute/view.hpp>
#include <memory>
#include <span>
#include <vector>

namespace harmonium {

/// How a row is drawn as a picture; all zero where it is none.
struct ImageShape {
    int height = 0;
    int width = 0;

    explicit operator bool() const { return height > 0 && width > 0; }
};

/// The cells of a table that differ from their column's usual value.
struct SparseCells {
    /// A finite number for each column, or none if all are 0.
    std::vector<float> usual{};
    /// Row r has the cells from starts[r] up to starts[r + 1].
    std::vector<int> starts{};
    std::vector<int> columns{};
    std::vector<float> values{};
};

/// A table of numbers on the host. While every value is an integer from 0 to 255, or a function of
/// one, it takes one byte for each.
class Rows {
  public:
    Rows() = default;
    explicit Rows(int width) : width_(width) {}
    /// A copy of a block in host memory.
    explicit Rows(ConstMatrix block) : width_(block.cols) { append(block); }
    static Rows from_bytes(std::vector<std::uint8_t> bytes, int count, int width);
    /// Room for `count` rows that are kept sparse for as long as that saves half of the memory.
    static Rows sparse(int count, int width);

    int count() const { return count_; }
    int width() const { return width_; }
    /// Whether any value is NaN, which stands for a missing one.
    bool has_gaps() const { return has_gaps_; }

    /// Expects this many rows in all, so that `append` need not grow by copying.
    void reserve(int count);
    /// Throws an InputError if the rows outgrow the memory.
    void append(ConstMatrix block);
    /// One row that is 0 but in these columns, which are distinct.
    void append(std::span<const int> columns, std::span<const float> values);
    void append_all(const Rows& others);

    /// Fills `out` with the rows from `first` on.
    void read(int first, Matrix out) const;
    /// Visits all rows in order, a few hundred at a time.
    void for_each_block(const std::function<void(int first, ConstMatrix block)>& visit) const;
    Rows select(std::span<const int> indices) const;
    /// New rows of this width, which `map` writes a block at a time. Sparse ones stay so under a map of each
    /// column by itself.
    Rows mapped(int width, const std::function<void(ConstMatrix in, Matrix out)>& map) const;
    /// Replaces each value by a function of that value alone, which `change` applies to a block in place.
    void map_values(const std::function<void(Matrix block)>& change);

    /// The storage of sparse rows; null for others.
    const SparseCells* sparse_cells() const { return unpacked_ ? &cells_ : nullptr; }
    /// The storage: `codes` if compact, and otherwise `values`. A code stands for levels[code] or, where
    /// there are no levels, for itself. Sparse rows answer with a dense copy, which they then keep; `read` and
    /// `for_each_block` need none.
    bool compact() const { return compact_; }
    View<const std::uint8_t> codes() const { return view_of(dense().codes_, count_, width_); }
    const std::vector<float>& levels() const { return levels_; }
    ConstMatrix values() const { return view_of(dense().values_, count_, width_); }

  private:
    struct Unpacked;

    const Rows& dense() const;
    Rows unpack() const;
    void add_cell(int column, float value);
    void end_sparse_row();
    void after_sparse_rows();
    void append_sparse(ConstMatrix block);
    void append_dense(ConstMatrix block);
    void append_mapped(const Rows& rows, const std::function<void(ConstMatrix, Matrix)>& map);
    void widen();
    template <class T> void make_room(std::vector<T>& storage, int rows) const;

    int count_ = 0;
    int width_ = 0;
    int expected_ = 0;
    bool compact_ = true;
    bool has_gaps_ = false;
    std::vector<std::uint8_t> codes_;
    std::vector<float> levels_;
    std::vector<float> values_;
    SparseCells cells_;
    /// Only sparse rows have this.
    std::shared_ptr<Unpacked> unpacked_;
};

/// Each column's mean, variance (divided by the count) and range.
struct Moments {
    std::int64_t count = 0;
    std::vector<double> mean;
    std::vector<double> variance;
    std::vector<float> minimum;
    std::vector<float> maximum;

    explicit Moments(int width = 0);
    /// A row of weight w counts as w rows, and a gap not at all.
    explicit Moments(const Rows& rows, std::span<const float> weights = {});

    /// Takes in more rows, from host memory.
    void add(ConstMatrix block);
    bool constant(int column) const { return minimum[column] == maximum[column]; }
};

} // namespace harmonium
