#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <numeric>

namespace harmonium {
namespace {

template <class T> struct Fill {
    View<T> out;
    T value;
    HM_FN void operator()(int row, int col) const { out(row, col) = value; }
};

template <class T> struct Copy {
    View<T> out;
    View<const T> in;
    HM_FN void operator()(int row, int col) const { out(row, col) = in(row, col); }
};

struct Transpose {
    Matrix out;
    ConstMatrix in;
    HM_FN void operator()(int i, int j) const { out(i, j) = in(j, i); }
};

struct Combine {
    Matrix out;
    float a;
    ConstMatrix x;
    float b;
    ConstMatrix y;
    HM_FN void operator()(int row, int col) const { out(row, col) = a * x(row, col) + b * y(row, col); }
};

struct ScaleRows {
    Matrix out;
    ConstMatrix in;
    ConstMatrix factors;
    HM_FN void operator()(int row, int col) const { out(row, col) = factors[row] * in(row, col); }
};

struct SelectRows {
    Matrix out;
    ConstMatrix in;
    View<const int> indices;
    const float* row_to_prefetch(int row) const { return &in(indices[row], 0); }
    HM_FN void operator()(int row, int col) const { out(row, col) = in(indices[row], col); }
};

struct SelectColumns {
    Matrix out;
    ConstMatrix in;
    View<const int> indices;
    HM_FN void operator()(int row, int col) const { out(row, col) = in(row, indices[col]); }
};

struct SumColumns {
    static constexpr bool is_sum = true;
    Matrix out;
    ConstMatrix in;
    float scale;
    bool add;
    HM_FN static float start(int /*row*/, int /*col*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int col, int k) const { return sum + in(k, col); }
    HM_FN void finish(float sum, int /*row*/, int col) const {
        out[col] = math::select(add, out[col], 0) + scale * sum;
    }
};

struct SumWeightedColumns {
    static constexpr bool is_sum = true;
    SumColumns plain;
    ConstMatrix weights;
    HM_FN static float start(int /*row*/, int /*col*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int col, int k) const { return sum + weights[k] * plain.in(k, col); }
    HM_FN void finish(float sum, int row, int col) const { plain.finish(sum, row, col); }
};

struct Dot {
    ConstMatrix x;
    ConstMatrix y;
    HM_FN float operator()(int row, int col) const { return x(row, col) * y(row, col); }
};

} // namespace

void fill(Backend& backend, Matrix out, float value) { for_each(backend, extent_of(out), Fill<float>{out, value}); }

void fill(Backend& backend, View<double> out, double value) {
    for_each(backend, extent_of(out), Fill<double>{out, value});
}

void fill(Backend& backend, View<int> out, int value) { for_each(backend, extent_of(out), Fill<int>{out, value}); }

void copy(Backend& backend, Matrix out, ConstMatrix in) { for_each(backend, extent_of(out), Copy<float>{out, in}); }

void copy(Backend& backend, View<double> out, View<const double> in) {
    for_each(backend, extent_of(out), Copy<double>{out, in});
}

void copy(Backend& backend, View<int> out, View<const int> in) {
    for_each(backend, extent_of(out), Copy<int>{out, in});
}

void transpose(Backend& backend, Matrix out, ConstMatrix in) { for_each(backend, extent_of(out), Transpose{out, in}); }

void combine(Backend& backend, Matrix out, float a, ConstMatrix x, float b, ConstMatrix y) {
    for_each(backend, extent_of(out), Combine{out, a, x, b, y});
}

void scale_rows(Backend& backend, Matrix out, ConstMatrix in, ConstMatrix factors) {
    for_each(backend, extent_of(out), ScaleRows{out, in, factors});
}

void select_rows(Backend& backend, Matrix out, ConstMatrix in, View<const int> indices) {
    for_each(backend, extent_of(out), SelectRows{out, in, indices});
}

void select_columns(Backend& backend, Matrix out, ConstMatrix in, View<const int> indices) {
    for_each(backend, extent_of(out), SelectColumns{out, in, indices});
}

void sum_columns(Backend& backend, Matrix out, ConstMatrix in, float scale, bool add) {
    fold(backend, {1, out.cols, in.rows}, SumColumns{out, in, scale, add});
}

void sum_weighted_columns(Backend& backend, Matrix out, ConstMatrix in, ConstMatrix weights, float scale, bool add) {
    if (weights.empty()) {
        sum_columns(backend, out, in, scale, add);
    } else {
        fold(backend, {1, out.cols, in.rows}, SumWeightedColumns{{out, in, scale, add}, weights});
    }
}

void dot_rows(Backend& backend, const RowSums& sums, ConstMatrix x, ConstMatrix y) {
    sum_rows(backend, extent_of(x), sums, Dot{x, y});
}

double mean_of(std::span<const double> values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double log_sum_exp(std::span<const double> values) {
    const double top = *std::ranges::max_element(values);
    if (std::isinf(top)) {
        return top;
    }
    double sum = 0;
    for (const double value : values) {
        sum += std::exp(value - top);
    }
    return top + std::log(sum);
}

} // namespace harmonium
