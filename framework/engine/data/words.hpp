#pragma once

#include <harmonium/source.hpp>

/// Columns that hold indices into lists of words. Codes that stand for categories are such words too.
namespace harmonium {

using WordLists = std::vector<std::vector<std::string>>;

/// The state of all the words that a column's list does not spell out.
inline constexpr std::string_view other_word = "(other)";

/// Whether there are words, and all but `other_word` are numbers.
bool are_numbers(const std::vector<std::string>& words);
/// Whether a word is digits with a zero before them, such as 007.
bool is_padded_code(std::string_view word);

/// Gives each column of sequences its alphabet as words.
void spell_alphabet(Schema& columns, int width);

/// A cell as its word or its number, in any notation; empty for a gap.
std::string cell_text(const Schema& columns, int col, float value, char decimal_mark = '.');

/// The words or numbers that occur in each column for which `wanted` is true, in the order of `class_names`.
WordLists occurring_words(const Table& data, const std::vector<bool>& wanted);

/// Makes each column hold indices into its list, or numbers if that is empty or there are no lists. A word that is not
/// on its list becomes `other_word` if that is, and otherwise `unseen`. It gives a warning for each such column.
std::vector<std::string> recode(Table& data, const WordLists& lists);

/// Makes each of these numbers or words a missing value.
void blank_out(Table& data, const std::vector<std::string>& marks);

/// Keeps only the words that occur, in order. A column whose words are all numbers holds those, unless it is listed
/// or, with `keeps_codes`, has a padded code.
void tidy_words(Host& host, Table& data, std::string_view listed, bool keeps_codes);

/// Rows with the number in the place of each index, for the columns whose words are all numbers. `other_word` is NaN
/// there.
Rows as_numbers(const Rows& rows, const Schema& columns);

} // namespace harmonium
