#pragma once

#include <harmonium/source.hpp>
#include <optional>

namespace harmonium {

/// What is known of a file before it is read.
struct Expectation {
    Schema schema{};
    /// That of the training rows, or 0 for those themselves.
    int width = 0;
    ImageShape image{};
    /// Whose columns these are, for messages.
    std::string owner = "the model";
    bool labels_wanted = true;
    /// As in ReadRequest. A file whose training file had words always takes them.
    bool takes_words = false;
    std::string word_columns{};
    bool fields_wanted = false;
    bool seeks_label = true;
    bool labels_welcome = false;
    /// The columns that are modelled even if they seem to be IDs, listed as `word_columns` are.
    std::string kept_columns{};
    /// Whether the columns' states are still open, so that a new word may get one.
    bool admits_words = false;
    /// Rising columns that are enough for a file; or none, if it needs all.
    std::vector<int> enough{};
};

/// Gives a file that has only the columns that are `enough` all the others, as missing values.
void add_absent_columns(Table& data, const Expectation& expected);

/// Leaves out the further columns of rows that have all the expected ones by name. A program's own rows may only have
/// those that training left out, as scikit-learn's convention is.
void leave_out_unknown_columns(Host& host, Table& data, const std::string& origin, const Expectation& expected,
                               bool is_file);

/// Puts a file's columns into the expected order, by their names. An unknown or absent name is an InputError.
/// `options` are the file's own.
void match_columns(Host& host, Table& data, const std::string& origin, const Options& options,
                   const Expectation& expected);

} // namespace harmonium
