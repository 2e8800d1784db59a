#pragma once

#include <harmonium/abilities/cells.hpp>
#include <harmonium/data/table.hpp>
#include <harmonium/machine/layer.hpp>
#include <harmonium/preprocessor.hpp>

namespace harmonium {

/// A unit plugin with its validated options.
struct UnitType {
    std::string name;
    Options options;
};

/// Rows of a table that together stand for one: its density is the sum of theirs, each times its weight.
struct Completions {
    Rows rows;
    std::vector<double> log_weights{};
};

/// A preprocessor that gives each column of a table a type of unit, and so decides the model's visible layer. It is the
/// last, and those before it take only the real columns.
///
/// The host calls `choose_types`, sets rows aside, and calls `fit_types`. Then `fit` gets the training rows as the
/// earlier preprocessors leave them. A *place* is a column of the output.
class ColumnCoding : public Preprocessor {
  public:
    /// Why one type of unit might not suit a table: columns of few values or of words, numbers that bins suit better
    /// than a normal distribution, or bits that exclude each other.
    enum class Finding : std::uint8_t { discrete, ordinal, exclusive };
    virtual bool finds(Finding finding, const Table& table) const = 0;

    /// What a column must hold for its type. The host makes words of the numbers that are categories.
    enum class Holds : std::uint8_t { numbers, two_words, words };
    /// `table` has all rows of the training file, whose values the types must be able to hold. `given` has the user's
    /// type for each column, or null.
    virtual std::vector<Holds> choose_types(const Table& table, std::span<const UnitType* const> given) = 0;

    /// What `fit_types` may do.
    struct Freedom {
        /// Fit the steps of real columns, and the bins of those that are given as ordinal.
        bool fits_numbers = true;
        /// Give numbers bins unasked, and take differences.
        bool recodes_numbers = true;
        bool joins_bits = false;
    };
    /// On the rows that train, whose words may have become fewer.
    virtual void fit_types(const Table& training, Freedom freedom) = 0;

    /// All that it has fitted, as the text that a model file keeps.
    virtual std::string saved() const = 0;
    /// Throws an InputError unless the text is sound, and suits the words.
    virtual void restore(const std::string& saved, const Schema& columns) = 0;

    virtual int table_width() const = 0;
    /// The groups' columns are the places, in order.
    virtual const std::vector<Group>& groups() const = 0;
    virtual const UnitType& type_of_group(int group) const = 0;
    virtual const std::vector<CodedColumn>& places() const = 0;
    /// The table's columns that have real-valued units, rising.
    virtual const std::vector<int>& real_columns() const = 0;

    /// Throws unless each number is one that its column's units take.
    virtual void require_values(const Table& table) const = 0;
    /// What to add to the log-density of each row's output, for that of the row itself.
    virtual std::vector<double> log_jacobians(const Rows& rows) const = 0;
    /// Split::ruled_out for the rows' output.
    virtual std::vector<std::vector<int>> ruled_out(const Rows& rows) const = 0;
    /// A cell whose base is missing says something of two places at once, which an output row can only approximate.
    /// This gives the row with such bases filled in; or no rows, if it has none. If they are `for_fills`, the values
    /// are those that samples have, where possible. With `random`, each is drawn from those that it stands for.
    virtual Completions completions(ConstMatrix row, bool for_fills, Random* random) const = 0;

    /// Like `invert`, but a bin becomes a draw from it, and not its mean.
    virtual void draw(ConstMatrix in, Matrix out, Random& random) const = 0;
    /// What a value of a place stands for, before any offset; the mean of a bin.
    virtual double number(int place, double value) const = 0;
    /// Of a place with bins: a draw from one, the nearest number that any draws, and a number's log-density in its bin.
    virtual double draw_number(int place, int bin, Random& random) const = 0;
    virtual double nearest_number(int place, double number) const = 0;
    virtual double log_density_in_bin(int place, float number) const = 0;
    /// The nearest value on the steps of one of the table's columns, and within its bounds.
    virtual double rounded(int column, double value) const = 0;
};

} // namespace harmonium
