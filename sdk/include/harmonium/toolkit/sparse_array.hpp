#pragma once

#include <harmonium/data/table.hpp>
#include <vector>

namespace harmonium {

/// Refuses a sparse matrix that no pass over its rows could get through, whatever its entries. `origin` names it.
void require_workable_size(double count, double width, const std::string& origin);

/// Collects the entries of a sparse matrix, in any order. As in SciPy, those for one cell add up.
class SparseArray {
  public:
    /// `origin` names it in messages.
    SparseArray(double count, double width, std::string origin);

    /// The cell must lie inside the matrix.
    void add(int row, int col, double value);
    Table finish() &&;

  private:
    struct Entry {
        int row;
        int col;
        double value;
    };

    std::string origin_;
    int count_ = 0;
    int width_ = 0;
    std::vector<Entry> entries_;
};

} // namespace harmonium
