#pragma once

#include "engine/model/stack.hpp"

#include <harmonium/abilities/conditional.hpp>

/// What the host does for a model of some columns given the others.
namespace harmonium {

/// Null unless the model is one.
const Conditional* conditional_of(const Model& model);

/// The places of a stage that are no covariates.
std::vector<int> modelled_places(const Stage& stage);

/// The rising columns of a model's table that are.
std::vector<int> given_columns(const Stack& model);

/// Covariates have no density. So these take their scales out of what carries each coded row's density back to the
/// table, and keep a new word among them from costing anything.
void leave_out_jacobians(const ColumnCoding& coding, std::span<const int> given, const Rows& coded,
                         std::vector<double>& log_jacobians);
void forget_unseen(const ColumnCoding& coding, std::span<const int> given, Table& data);

/// Rows of the stage with their modelled cells drawn anew. A covariate that is missing becomes 0.
Rows draw_given(Session& session, const Stage& stage, const Rows& rows, const GapEffort& effort, Random& random);

/// Rows of the model's table, without their lags, that are drawn given the covariates of these; they repeat up to
/// `count`. If the lags are all its covariates, the rows continue the series instead.
Rows sample_given(Session& session, Stack& model, const Rows& table, int count, const GapEffort& effort, Random random);

} // namespace harmonium
