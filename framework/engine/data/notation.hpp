#pragma once

#include "engine/io/json.hpp"
#include <harmonium/data/table.hpp>

#include <harmonium/core/plugin.hpp>

/// Dates, times, percentages and amounts, which a reader gives as words, as numbers that keep their spelling.
namespace harmonium {

/// The number that a cell stands for.
std::optional<double> read_notated(const Notation& notation, const std::string& cell);
std::string write_notated(const Notation& notation, float value);

/// For a model file, and back from its text. What does not suit the width is an InputError.
Json notations_json(const Schema& columns);
std::vector<Notation> notations_from(const std::string& saved, int width);

/// Makes numbers of each column of three words or more that all have one notation. `listed` columns stay words, and
/// only the words that occur count. If it `warns`, it names dates that can be read in two ways.
void find_notations(Host& host, Table& data, std::string_view listed, bool warns);

/// Makes numbers of the words in the columns that had a notation in training, matched by name or else by place.
/// Unless it is `strict`, it leaves a column alone that has some other word.
void follow_notations(Table& data, const Schema& known, bool strict);

} // namespace harmonium
