#pragma once

#include "engine/data/exclusive_bits.hpp"
#include "engine/data/named_dataset.hpp"
#include "engine/data/number_types.hpp"
#include "host/session.hpp"

#include <harmonium/machine/unit.hpp>

namespace harmonium {

/// What a model's `visible` and `columns` say, where each column has a type of its own.
struct ColumnPlan {
    struct Exception {
        Choice unit;
        /// In the syntax of `ignore`.
        std::string of;
    };

    /// For the columns that no exception lists; none stands for `auto`.
    std::optional<Choice> usual{};
    std::vector<Exception> exceptions{};
    bool finds_exclusive_bits = false;

    /// Takes the two keys out of a model's node, unless they just name one type of unit for a matrix.
    static std::optional<ColumnPlan> take_from(Session& session, Node& model);
    void write(Node& model) const;
    /// The columns that are listed as categories.
    std::string word_columns(Session& session) const;
    /// Those that are listed at all.
    std::string listed() const;
};

/// The units that hold a table's columns.
struct ColumnTypes {
    /// Each is distinct. One-hot units know their number of states.
    std::vector<Choice> units{};
    /// For each column, its place among those.
    std::vector<int> of_column{};
    /// By column: the bins of the numbers under one-hot units, and the steps of those under real-valued ones.
    std::map<int, Bins> bins{};
    std::map<int, Steps> steps{};
    /// The columns of numbers that have the usual real-valued unit until `settle_numbers` has judged them.
    std::vector<int> open{};
    /// By their first columns. All of a group's columns have its categorical unit.
    std::map<int, ExclusiveBits> exclusive{};
};

/// Whether `visible auto` would find any column that is not real-valued, or that may hold codes.
bool has_discrete_columns(const Dataset& data);

/// Whether it would make any column ordinal.
bool has_ordinal_columns(const Dataset& data);

/// Chooses by the first data set, and makes the categories of all the data sets words.
ColumnTypes type_columns(Session& session, const ColumnPlan& plan, std::vector<NamedDataset>& datasets);

/// The same types for columns whose words have become fewer.
ColumnTypes fit_to_words(Session& session, const ColumnTypes& types, const Columns& columns);

/// Fits the bins and the steps on the rows that train. If it `may_bin`, it makes the open columns ordinal where that
/// suits them better.
void settle_numbers(Session& session, ColumnTypes& types, const Dataset& training, bool may_bin);

/// Makes one categorical variable of each group of bits that exclude each other in the rows that train.
void join_exclusive_bits(Session& session, ColumnTypes& types, const Dataset& training);

void tell_types(Session& session, const ColumnTypes& types, const Dataset& training);

/// Whether a table's numbers reach such units as bins.
bool takes_bins(const Unit& unit);

/// Throws unless each number is one that its column's units take.
void require_supports(Session& session, const ColumnTypes& types, const NamedDataset& named);

} // namespace harmonium
