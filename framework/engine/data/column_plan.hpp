#pragma once

#include "host/session.hpp"
#include <harmonium/abilities/column_coding.hpp>
#include <harmonium/toolkit/ordered.hpp>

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
    /// The preprocessor that gives the types, if the config names it.
    std::optional<Choice> coder{};
    /// Of a conditional model: the covariates, beside any lags, in the syntax of `ignore`.
    std::optional<std::string> given{};

    /// Takes those keys and `given` out of a model's node, unless they just name one type of unit for a matrix, with no
    /// `coder`.
    static std::optional<ColumnPlan> take_from(Session& session, Node& model, const std::optional<Choice>& coder);
    void write(Node& model) const;
    /// The columns that are listed as categories.
    std::string word_columns(Session& session) const;
    /// Those that are listed at all.
    std::string listed() const;
};

/// Takes the one that is a ColumnCoding from the end of a config's preprocessors.
std::optional<Choice> take_coder(Session& session, std::vector<Choice>& steps);

/// With no choice, the usual one.
std::shared_ptr<ColumnCoding> make_coding(Session& session, const std::optional<Choice>& coder = {});

/// The rising columns of a table that the plan makes covariates.
std::vector<int> covariates_of(const ColumnPlan& plan, const Table& data);

/// Has the types chosen by the first table, and makes the categories of all the tables words.
std::shared_ptr<ColumnCoding> type_columns(Session& session, const ColumnPlan& plan, std::vector<Table>& datasets);

} // namespace harmonium
