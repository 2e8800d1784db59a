#pragma once

#include "engine/data/intake.hpp"
#include "engine/data/words.hpp"

/// Words that training has seen once or never. They share the state `other_word`, so that none of them is stored.
namespace harmonium {

/// Adds that state to each list that is not empty.
WordLists with_other_word(WordLists lists);

/// Adds it to those columns of the first data set in which another holds it.
void admit_other_words(std::vector<Table>& datasets);

/// In the `wanted` columns of all data sets, makes that state of each word that the first has less than twice,
/// or only in copies of one row, and of each address among other words.
void pool_rare_words(Host& host, std::vector<Table>& datasets, const std::vector<bool>& wanted);

/// The same for the labels, unless the reader's `options` keep IDs. Numbers and truth values stay, and so do the
/// classes of a table of under 10 rows, which is a definition rather than a sample.
void pool_rare_classes(Host& host, std::vector<Table>& datasets, const Options& options);

/// What each of `count` rows adds to log p for its cells that are `unseen`: for each, the chance 1 / (n + 1) that the
/// row after n training rows is the first with a new word.
std::vector<double> log_chances_of_unseen(const Table& data, int count, const Schema& training);

} // namespace harmonium
