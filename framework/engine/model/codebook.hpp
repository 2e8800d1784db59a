#pragma once

#include "engine/data/column_types.hpp"
#include "engine/io/json.hpp"

#include <harmonium/machine/layer.hpp>

namespace harmonium {

/// Takes a table whose columns have types of their own into a model's space and back. There the columns of each
/// group of units stand together, real ones are standardised, ordinal ones hold the indices of their bins, and bits
/// that exclude each other are one column.
class Codebook {
  public:
    Codebook(Session& session, ColumnTypes types, const Columns& columns);
    /// From what `json` gave. Throws an InputError unless that suits the columns.
    Codebook(Session& session, const nlohmann::json& saved, const Columns& columns);
    Json json() const;

    const ColumnTypes& types() const { return types_; }
    const std::vector<Group>& groups() const { return groups_; }
    int width() const { return static_cast<int>(order_.size()); }
    int table_width() const { return static_cast<int>(types_.of_column.size()); }
    /// The table's column for one of the model's; of a group of bits, the first.
    int column_at(int place) const { return order_[place]; }
    /// Those of one of the model's columns, or null.
    const Bins* bins_at(int place) const;
    const ExclusiveBits* bits_at(int place) const;
    /// The table's columns that have real-valued units, in their order.
    const std::vector<int>& real_columns() const { return reals_; }
    /// Whether one group takes the rows as they are, so that the model needs no codebook.
    bool is_idle() const;

    /// Fits the real columns' shifts and scales.
    void standardize(const Rows& training, std::span<const float> weights);
    Rows encode(const Rows& rows) const;
    /// What to add to the log-density of each of the table's rows, once encoded, for the table's own units.
    std::vector<double> log_jacobians(const Rows& rows) const;
    /// Split::ruled_out for the table's rows.
    std::vector<std::vector<int>> ruled_out(const Rows& rows) const;

    /// A bin becomes a draw from it.
    Rows decode(const Rows& rows, Random& random) const;
    /// A bin becomes its mean.
    double decode(int place, double value) const;
    /// The nearest value that one of the table's columns can hold.
    double nearest(int column, double value) const;

    /// The model's rows with a value for each unit, so that a category is one-hot; and the names of those.
    Rows to_units(const Rows& encoded) const;
    std::vector<std::string> unit_names(const Columns& columns) const;

  private:
    bool are_bits_sound() const;
    void make_groups(Session& session);
    const Group& group_of(int column) const { return groups_[types_.of_column[column]]; }

    ColumnTypes types_;
    /// A column's value is shift + scale * that of its unit.
    std::vector<double> shifts_;
    std::vector<double> scales_;
    std::vector<Group> groups_;
    std::vector<int> order_;
    std::vector<int> reals_;
};

/// Such as "40" or "41 to 44".
std::string bin_text(const Columns& columns, int col, const Bins& bins, int bin);

} // namespace harmonium
