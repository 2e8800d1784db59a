#pragma once

#include "coding.hpp"

namespace harmonium::columns {

/// Whether any column is not real-valued, or may hold codes.
bool has_discrete_columns(const Table& table);
bool has_ordinal_columns(const Table& table);

/// Gives each column its type of unit, as ColumnCoding describes.
class Typist {
  public:
    /// `options` are the plugin's, which name the types to choose among.
    Typist(Coding& coding, const Options& options) : coding_(coding), options_(options) {}

    std::vector<ColumnCoding::Holds> choose(const Table& table, std::span<const UnitType* const> given);
    void fit(const Table& training, ColumnCoding::Freedom freedom);

    UnitType usual(const char* option) const { return {options_.text(option), options_.part(option)}; }

  private:
    void count_states(const Schema& schema);
    void fit_numbers(const Table& training, bool recodes);
    void join_bits(const Table& training);
    void tell(const Table& training) const;

    Coding& coding_;
    const Options& options_;
};

} // namespace harmonium::columns
