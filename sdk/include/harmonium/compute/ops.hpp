#pragma once

#include <harmonium/compute/backend.hpp>
#include <harmonium/compute/view.hpp>
#include <span>

/// Everyday operations on a back end's memory. Each takes its extent from `out`.
namespace harmonium {

void fill(Backend& backend, Matrix out, float value);
void fill(Backend& backend, View<double> out, double value);
void fill(Backend& backend, View<int> out, int value);

void copy(Backend& backend, Matrix out, ConstMatrix in);
void copy(Backend& backend, View<double> out, View<const double> in);
void copy(Backend& backend, View<int> out, View<const int> in);
void transpose(Backend& backend, Matrix out, ConstMatrix in);

/// out = a x + b y. `out` may be `x` or `y`.
void combine(Backend& backend, Matrix out, float a, ConstMatrix x, float b, ConstMatrix y);

/// out(r, c) = factors[r] * in(r, c). `out` may be `in`.
void scale_rows(Backend& backend, Matrix out, ConstMatrix in, ConstMatrix factors);

/// Row r of `out` becomes row indices[r] of `in`.
void select_rows(Backend& backend, Matrix out, ConstMatrix in, View<const int> indices);
/// Column c of `out` becomes column indices[c] of `in`.
void select_columns(Backend& backend, Matrix out, ConstMatrix in, View<const int> indices);

/// out[c] = scale * (sum of column c), or += with `add`.
void sum_columns(Backend& backend, Matrix out, ConstMatrix in, float scale, bool add = false);
/// The same with row r counted weights[r] times, unless `weights` is empty.
void sum_weighted_columns(Backend& backend, Matrix out, ConstMatrix in, ConstMatrix weights, float scale,
                          bool add = false);

/// Sums x(r, c) * y(r, c) along each row of `x`.
void dot_rows(Backend& backend, const RowSums& sums, ConstMatrix x, ConstMatrix y);

// These two work in host memory.
double mean_of(std::span<const double> values);
double log_sum_exp(std::span<const double> values);

} // namespace harmonium
