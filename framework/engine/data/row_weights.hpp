#pragma once

#include "engine/data/intake.hpp"
#include <harmonium/data/table.hpp>

/// The reader options `weight`, `weights` and `reweight`.
namespace harmonium {

inline constexpr auto usual_identity = "0.8";

/// Has a reader give the column that held the weights in training as one more value of each row.
void expect_weight_column(ReadRequest& request, const Expectation& expected);

/// Takes that column, or the one that the options name, out of the rows, and makes it their weights.
void take_weight_column(Host& host, Table& data, const Options& options, const Expectation& expected);

/// Refuses a weight that is negative or missing, and drops the rows of weight 0.
void settle_weights(Host& host, Table& data, const Options& options);

/// Gives each row 1 / the number of rows like it, if the options ask for that.
void reweight(Host& host, Table& data, const Options& options);

} // namespace harmonium
