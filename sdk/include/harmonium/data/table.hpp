#pragma once

#include <harmonium/data/schema.hpp>
#include <harmonium/machine/rows.hpp>

namespace harmonium {

/// How a text file of a table is written.
struct Dialect {
    char separator = ',';
    char decimal_mark = '.';
    std::string line_end = "\n";
    bool has_byte_order_mark = false;
};

/// How the letters of an aligned sequence are numbered in the whole molecule.
struct Numbering {
    int first = 1;
    /// For each of its letters that no site shows, such as an insertion: the site that it comes before, from 0.
    std::vector<int> unshown{};
    /// False if its name gives a range of another length than it has.
    bool is_whole = true;
};

/// Rows with all that is known of them. A source fills in what it has, and the host the rest.
struct Table {
    Rows rows;
    /// One for each row, or none. Numbers are written as `number_text` does, so that 6 and 6.0 are one class; what
    /// the file marks as text keeps its spelling.
    std::vector<std::string> labels{};
    ImageShape image{};
    /// What the reader decided, such as "separator: comma", for `harmonium data`.
    std::vector<std::string> decisions{};
    /// Generators that mix independent sources: the true width x width matrix, with x = mixing * s.
    std::vector<double> mixing{};
    /// The host puts named columns into the order of the training rows.
    Schema columns{};
    /// The file's rows that hold nothing or are left out, rising from 0 among all. Outputs keep their places.
    std::vector<int> empty_rows{};
    /// The host shows them after the file's name.
    std::vector<std::string> warnings{};
    /// How many times each row counts; or none, if each counts once.
    std::vector<float> weights{};
    /// If ReadRequest::fields_wanted, a table's header, which may be empty, and then all fields of each row, as the
    /// cells of a file in its `dialect`.
    std::vector<std::vector<std::string>> fields{};
    /// The same for those of the `empty_rows` that hold something after all, such as totals, by their places.
    std::map<int, std::vector<std::string>> other_fields{};
    /// Which of a row's fields is its label, from 1; or 0.
    int label_field = 0;
    Dialect dialect{};
    /// Of an alignment's sequences; or none.
    std::vector<std::string> row_names{};
    std::vector<Numbering> numberings{};
    /// Each site's column in an alignment's file, from 1; or none.
    std::vector<int> site_columns{};
    /// Rows with the same number stay in one split; or none. The host finds them.
    std::vector<int> groups{};
    /// Such as "train", and the name of its source for messages.
    std::string split{};
    std::string origin{};
    /// How many rows of its source had a missing value.
    int incomplete_rows = 0;
    /// How many rows the option `only` has passed over before the first.
    int rows_before = 0;
    /// By row and column, the words for which the model has no state. The rows have missing values in their places.
    std::map<std::pair<int, int>, std::string> unseen{};

    /// A row's number in its source, from 1.
    int row_number(int row) const;
    /// Such as `cells.csv: row 3, column "age"`.
    std::string place(int row, int col) const;
    /// Keeps the rows with these rising indices. The others join the `empty_rows`.
    void keep(const std::vector<int>& kept);
    /// Keeps the source's rows from `first` up to `end`, counted from 0, as if it had no others.
    void cut(int first, int end);
};

/// The rows with these indices, with their labels, weights and fields.
Table subset(const Table& data, const std::vector<int>& indices);

/// The same rows with these columns, in this order.
Rows select_columns(const Rows& rows, std::span<const int> columns);

/// The columns of a list such as "1 4-6, id". `find` gives the column of one number or
/// name, and `is_name` tells a name with spaces or dashes from a list or a range.
std::vector<int> listed_columns(std::string_view list, const std::function<bool(std::string_view)>& is_name,
                                const std::function<int(std::string_view)>& find);
/// The column with this number or name, or `first` or `last`, if it is among a row's values.
std::optional<int> find_column(const Table& data, std::string_view name);
/// Keeps these columns, in this order.
void keep_columns(Table& data, const std::vector<int>& order);
/// Makes these rising columns `others`.
void leave_out_columns(Table& data, const std::vector<int>& unwanted);
/// For each column, whether a list in the syntax of `ignore` has it. It passes over what is no column.
std::vector<bool> columns_in(const Table& data, std::string_view list);

/// For an alignment's row with these letters, each site's number in its molecule; none where it has a gap.
std::vector<std::optional<int>> residue_numbers(const Table& data, int row, std::span<const float> letters);

/// A row that is there this often is a pattern, and no longer a record that was entered again.
inline constexpr int many_copies = 5;

/// What each row counts for in a tally: its weight if all are whole, and otherwise 1.
std::vector<float> copies_by_weight(const Table& data);

} // namespace harmonium
