#pragma once

#include <harmonium/source.hpp>
#include <optional>

namespace harmonium {

/// Rows as a source gave them, with a name for messages.
struct NamedDataset {
    std::string split;
    std::string origin;
    Dataset data;
    /// How many rows of its source had a missing value.
    int incomplete_rows = 0;
    /// The rows of its source that it lacks, counted from 0 among all, in rising order.
    std::vector<int> gaps{};
    /// How many rows the option `only` has passed over before those.
    int rows_before = 0;
    /// The column that the weights are from, as in Intake.
    std::string weight{};
    int weight_number = 0;
    /// By row and column, the words for which the model has no state. The rows have missing values in their places.
    std::map<std::pair<int, int>, std::string> unseen{};

    /// A row's number in its source, from 1.
    int row_number(int row) const;
    /// Such as `cells.csv: row 3, column "age"`.
    std::string place(int row, int col) const;
    /// Keeps the rows with these rising indices. The others become gaps.
    void keep(const std::vector<int>& kept);
    /// Keeps the source's rows from `first` up to `end`, counted from 0, as if it had no others.
    void cut(int first, int end);
};

/// The rows with these indices, with their labels, weights and fields.
Dataset subset(const Dataset& data, const std::vector<int>& indices);

/// A column's number in its file, from 1.
int column_number(const Columns& columns, int col);
/// Its name, or else that number.
std::string column_name(const Columns& columns, int col);
/// Such as `column "age"` or `column 3`.
std::string column_text(const Columns& columns, int col);
/// Such as `"a", "b", "c" and 7 more`.
std::string some_of(const Columns& columns, const std::vector<int>& chosen);
/// For an alignment's row with these letters, each site's number in its molecule; none where it has a gap.
std::vector<std::optional<int>> residue_numbers(const Dataset& data, int row, std::span<const float> letters);
/// The column with this number or name, or `first` or `last`, if it is among a row's values.
std::optional<int> find_column(const Dataset& data, std::string_view name);
/// Keeps these columns, in this order.
void keep_columns(Dataset& data, const std::vector<int>& order);
/// Makes these rising columns `others`.
void leave_out_columns(Dataset& data, const std::vector<int>& unwanted);
/// For each column, whether a list in the syntax of `ignore` has it. It passes over what is no column.
std::vector<bool> columns_in(const Dataset& data, std::string_view list);
/// A column's number among `others`, were it one of them.
int number_among_others(const Columns& columns, int col);

} // namespace harmonium
