#include "covariance.hpp"

#include <algorithm>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>

namespace harmonium::natural {
namespace {

struct AddSquares {
    static constexpr bool is_sum = true;
    Matrix squares;
    ConstMatrix rows;
    float weight;
    HM_FN static float start(int /*row*/, int /*unit*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int unit, int row) const { return sum + math::square(rows(row, unit)); }
    HM_FN void finish(float sum, int /*row*/, int unit) const { squares[unit] += weight * sum; }
};

/// D: the variance that F leaves, and the damping.
struct Remainder {
    Matrix diagonal;
    Matrix inverse;
    ConstMatrix squares;
    ConstMatrix factor;
    float each;
    float damping;
    HM_FN float start(int /*row*/, int unit) const { return each * squares[unit]; }
    HM_FN float step(float left, int /*row*/, int unit, int axis) const {
        return left - math::square(factor(axis, unit));
    }
    HM_FN void finish(float left, int /*row*/, int unit) const {
        const float damped = math::max(left, 0) + damping;
        diagonal[unit] = damped;
        inverse[unit] = 1 / damped;
    }
};

struct ScaleColumns {
    Matrix out;
    ConstMatrix in;
    ConstMatrix factors;
    HM_FN void operator()(int row, int col) const { out(row, col) = factors[col] * in(row, col); }
};

struct WeightedSquares {
    ConstMatrix values;
    ConstMatrix weights;
    HM_FN float operator()(int row, int col) const { return weights[col] * math::square(values(row, col)); }
};

/// The entries of left * right', one after another.
struct Gram {
    ConstMatrix left;
    ConstMatrix right;
    HM_FN double operator()(int entry, int unit) const {
        return double{left(entry / left.rows, unit)} * right(entry % left.rows, unit);
    }
};

/// A symmetric matrix, plus a ridge, during Gaussian elimination.
struct Elimination {
    View<double> matrix;
    double ridge;
    double relative_ridge;
    HM_FN double pivot(int row) const {
        return __builtin_fabs(matrix(row, row)) + ridge + relative_ridge * __builtin_fabs(matrix(0, 0));
    }
    HM_FN double multiple(int row, int done) const { return matrix(row, done) / pivot(done); }
};

/// Subtracts multiples of row `done` from the later rows: of the matrix itself, and of the right-hand side.
struct EliminateInMatrix {
    Elimination system;
    int done;
    HM_FN void operator()(int row, int col) const {
        system.matrix(done + 1 + row, done + 1 + col) -=
            system.multiple(done + 1 + row, done) * system.matrix(done, done + 1 + col);
    }
};

struct EliminateInRows {
    Elimination system;
    int done;
    Matrix rows;
    HM_FN void operator()(int row, int col) const {
        rows(done + 1 + row, col) -= static_cast<float>(system.multiple(done + 1 + row, done)) * rows(done, col);
    }
};

struct DivideByPivotRoots {
    Elimination system;
    Matrix rows;
    HM_FN void operator()(int row, int col) const {
        rows(row, col) /= static_cast<float>(__builtin_sqrt(system.pivot(row)));
    }
};

} // namespace

Covariance::Covariance(Backend& backend, int units, int rank, float damping)
    : backend_(backend), damping_(damping), axes_(backend, std::min(rank, units), units),
      sketch_(backend, axes_.rows(), units), squares_(backend, units), factor_(backend, axes_.rows(), units),
      diagonal_(backend, units), inverse_factor_(backend, axes_.rows(), units), inverse_diagonal_(backend, units),
      gram_(backend, axes_.rows() * axes_.rows()), scratch_(backend) {
    std::vector<float> start(axes_.view().size());
    Random(1, "axes").fill_normal(view_of(start, axes_.rows(), units));
    axes_.assign(view_of(start, axes_.rows(), units));
    fill(backend, sketch_, 0);
    fill(backend, squares_, 0);
    refresh(0);
}

void Covariance::add(ConstMatrix rows, float weight) {
    const float each = weight / static_cast<float>(rows.rows);
    scratch_.resize(rows.rows, axes_.rows());
    multiply(backend_, scratch_, {.left = rows, .right = axes_, .transpose_right = true});
    multiply(backend_, sketch_, {.left = scratch_, .right = rows, .transpose_left = true, .scale = each}, true);
    fold(backend_, {1, rows.cols, rows.rows}, AddSquares{squares_, rows, each});
    weight_ += weight;
}

void Covariance::refresh(float kept) {
    // Above the rounding errors of float32 sums, which could make Q C Q' indefinite.
    constexpr double rounding = 1e-6;
    const float each = weight_ > 0 ? 1 / weight_ : 0;

    // Nyström's approximation: F'F = C Q' (Q C Q')⁻¹ Q C.
    combine(backend_, factor_, each, sketch_, 0, sketch_);
    divide_by_root(factor_, axes_, rounding * damping_, rounding);
    fold(backend_, {1, factor_.cols(), factor_.rows()},
         Remainder{diagonal_, inverse_diagonal_, squares_, factor_, each, damping_});

    // Woodbury's identity: (F'F + D)⁻¹ = D⁻¹ - D⁻¹ F' (I + F D⁻¹ F')⁻¹ F D⁻¹.
    for_each(backend_, extent_of(factor_.view()), ScaleColumns{inverse_factor_, factor_, inverse_diagonal_});
    divide_by_root(inverse_factor_, factor_, 1, 0);

    // The next axes span Q (C + d I), which has full rank even where C has not.
    combine(backend_, axes_, each, sketch_, damping_, axes_);
    divide_by_root(axes_, axes_, 0, rounding * rounding);

    // The batches so far are now known only through F, which is seen anew along those axes.
    weight_ *= kept;
    scratch_.resize(axes_.rows(), axes_.rows());
    multiply(backend_, scratch_, {.left = axes_, .right = factor_, .transpose_right = true});
    multiply(backend_, sketch_, {.left = scratch_, .right = factor_, .scale = weight_});
    combine(backend_, squares_, kept, squares_, 0, squares_);
}

// rows = L⁻¹ rows, where L L' = rows * others' + a ridge is a Cholesky factorisation.
void Covariance::divide_by_root(Matrix rows, ConstMatrix others, double ridge, double relative_ridge) {
    const int rank = rows.rows;
    sum_rows(backend_, {rank * rank, rows.cols}, {gram_}, Gram{rows, others});
    const Elimination system{{gram_.view().data, rank, rank, rank}, ridge, relative_ridge};
    for (int done = 0; done + 1 < rank; ++done) {
        const int later = rank - done - 1;
        for_each(backend_, {later, rows.cols}, EliminateInRows{system, done, rows});
        for_each(backend_, {later, later}, EliminateInMatrix{system, done});
    }
    for_each(backend_, extent_of(rows), DivideByPivotRoots{system, rows});
}

void Covariance::add_squared_lengths(ConstMatrix rows, View<double> lengths) {
    scratch_.resize(rows.rows, factor_.rows());
    multiply(backend_, scratch_, {.left = rows, .right = factor_, .transpose_right = true});
    dot_rows(backend_, {.out = lengths, .add = true}, scratch_, scratch_);
    sum_rows(backend_, extent_of(rows), {.out = lengths, .add = true}, WeightedSquares{rows, diagonal_});
}

void Covariance::solve(Matrix values, Units units) {
    const ConstMatrix diagonal = inverse_diagonal_;
    const ConstMatrix factor = inverse_factor_;
    if (units == Units::rows) {
        scratch_.resize(factor.rows, values.cols);
        multiply(backend_, scratch_, {.left = factor, .right = values});
        scale_rows(backend_, values, values, diagonal);
        multiply(backend_, values, {.left = factor, .right = scratch_, .transpose_left = true, .scale = -1}, true);
    } else {
        scratch_.resize(values.rows, factor.rows);
        multiply(backend_, scratch_, {.left = values, .right = factor, .transpose_right = true});
        for_each(backend_, extent_of(values), ScaleColumns{values, values, diagonal});
        multiply(backend_, values, {.left = scratch_, .right = factor, .scale = -1}, true);
    }
}

void Covariance::state(State& state) {
    state.field("axes", axes_);
    state.field("sketch", sketch_);
    state.field("squares", squares_);
    state.field("weight", weight_);
    state.field("factor", factor_);
    state.field("diagonal", diagonal_);
    state.field("inverse_factor", inverse_factor_);
    state.field("inverse_diagonal", inverse_diagonal_);
}

} // namespace harmonium::natural
