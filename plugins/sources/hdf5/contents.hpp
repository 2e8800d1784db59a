#pragma once

#include "sparse_matrix.hpp"
#include "stored_array.hpp"

#include <optional>
#include <set>

namespace harmonium::hdf5 {

/// An open file's variables. Beside plain datasets, these are the groups that stand for one array in the files of
/// AnnData and 10x Genomics: sparse matrices, and columns of categories.
class Contents {
  public:
    /// With `is_plain`, only datasets count. `unpacks` is as for a StoredArray.
    Contents(hid_t file, std::string path, bool is_plain, bool unpacks);

    const std::vector<Variable>& variables() const { return variables_; }
    /// The variable that the file's format has for its rows, or empty. It may be absent.
    std::string main_variable() const;
    /// Whether the format has a column for each cell, though the variable is dense.
    bool has_cells_across(const std::string& name) const;

    Table numbers(const std::string& name, bool transpose) const;
    Table labels(const std::string& name) const;
    /// The genes of a matrix of cells, or none.
    std::vector<std::string> column_names(const std::string& name) const;

  private:
    StoredArray open(const std::string& name) const { return {file_, path_, name, unpacks_}; }
    bool has(const std::string& group, const char* member) const;
    std::string attribute(const std::string& object, const char* name) const;
    std::optional<SparseLayout> sparse_layout(const std::string& group) const;
    bool is_column(const std::string& group) const;
    void join_members(const std::string& group, Variable whole);

    hid_t file_;
    std::string path_;
    bool is_plain_;
    bool unpacks_;
    std::set<std::string> datasets_;
    std::set<std::string> groups_;
    std::vector<Variable> variables_;
};

} // namespace harmonium::hdf5
