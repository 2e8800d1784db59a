#include <harmonium/toolkit/dense.hpp>

#include <algorithm>
#include <cblas.h>
#include <cmath>
#include <harmonium/compute/serial_blas.hpp>
#include <harmonium/core/state.hpp>

namespace harmonium::algebra {

Dense::Dense(int rows, int cols) : rows_(rows), cols_(cols) {
    constexpr double worth_asking = 1 << 24;
    if (const double bytes = static_cast<double>(rows) * cols * sizeof(double); bytes > worth_asking) {
        require_memory(bytes, text("a matrix of ", rows, " x ", cols));
    }
    values_.resize(index(rows));
}

Dense::Dense(ConstMatrix block, std::span<const double> origin) : Dense(block.rows, block.cols) {
    for (int row = 0; row < rows_; ++row) {
        for (int col = 0; col < cols_; ++col) {
            (*this)(row, col) = block(row, col) - (origin.empty() ? 0 : origin[col]);
        }
    }
}

Dense Dense::transposed() const {
    Dense result(cols_, rows_);
    for (int row = 0; row < rows_; ++row) {
        for (int col = 0; col < cols_; ++col) {
            result(col, row) = (*this)(row, col);
        }
    }
    return result;
}

Dense Dense::scaled_rows(std::span<const double> factors) const {
    Dense result(static_cast<int>(factors.size()), cols_);
    for (int at = 0; at < result.rows_; ++at) {
        std::ranges::transform(row(at), result.row(at).begin(), [&](double value) { return value * factors[at]; });
    }
    return result;
}

void Dense::store(Matrix out, std::span<const double> origin) const {
    for (int row = 0; row < rows_; ++row) {
        for (int col = 0; col < cols_; ++col) {
            out(row, col) = static_cast<float>((*this)(row, col) + (origin.empty() ? 0 : origin[col]));
        }
    }
}

void Dense::append_to(Rows& rows) const {
    const std::vector<float> rounded(values_.begin(), values_.end());
    rows.append(view_of(rounded, rows_, cols_));
}

void Dense::state(State& state) {
    state.field("rows", rows_);
    state.field("cols", cols_);
    state.field("values", values_);
    if (rows_ < 0 || cols_ < 0 || values_.size() != index(rows_) || !all_finite(values_)) {
        throw InputError("a matrix of ", rows_, " x ", cols_, " does not have that many finite values");
    }
}

void add_product(Dense& sum, const Dense& left, const Dense& right, Flip flip) {
    if (left.values().empty() || right.values().empty()) {
        return;
    }
    const SerialBlas serial;
    cblas_dgemm(CblasRowMajor, flip == Flip::left ? CblasTrans : CblasNoTrans,
                flip == Flip::right ? CblasTrans : CblasNoTrans, sum.rows(), sum.cols(),
                flip == Flip::left ? left.rows() : left.cols(), 1, left.values().data(), left.cols(),
                right.values().data(), right.cols(), 1, sum.values().data(), sum.cols());
}

Dense product(const Dense& left, const Dense& right, Flip flip) {
    Dense result(flip == Flip::left ? left.cols() : left.rows(), flip == Flip::right ? right.rows() : right.cols());
    add_product(result, left, right, flip);
    return result;
}

void add_scatter(Dense& sum, const Dense& rows) {
    const SerialBlas serial;
    cblas_dsyrk(CblasRowMajor, CblasLower, CblasTrans, rows.cols(), rows.rows(), 1, rows.values().data(), rows.cols(),
                1, sum.values().data(), sum.cols());
}

bool all_finite(std::span<const double> values) {
    return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

} // namespace harmonium::algebra
