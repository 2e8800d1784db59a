#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/batch.hpp>
#include <harmonium/machine/rbm.hpp>

namespace harmonium {
namespace {

constexpr std::array chain_fields{&Batch::visible, &Batch::statistic, &Batch::inputs};

struct Clamp {
    Matrix visible;
    Matrix clamped;
    ConstMatrix given;
    ConstMatrix given_clamped;
    HM_FN void operator()(int row, int col) const {
        const float mask = given_clamped(row % given.rows, col);
        clamped(row, col) = mask;
        visible(row, col) = math::select(mask != 0, given(row % given.rows, col), visible(row, col));
    }
};

struct AssignFree {
    Matrix visible;
    ConstMatrix clamped;
    ConstMatrix values;
    HM_FN void operator()(int row, int col) const {
        visible(row, col) = math::select(clamped(row, col) != 0, visible(row, col), values(row, col));
    }
};

/// A batch that repeats in part has another mean weight, which each element sums for itself.
struct RepeatWeights {
    Matrix out;
    ConstMatrix weights;
    HM_FN static float start(int /*row*/, int /*col*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int /*col*/, int k) const { return sum + weights[k % weights.cols]; }
    HM_FN void finish(float sum, int /*row*/, int col) const {
        out[col] = math::select(sum != 0, weights[col % weights.cols] * static_cast<float>(out.cols) / sum, 1);
    }
};

} // namespace

Batch::Batch(Backend& backend)
    : visible(backend), statistic(backend), inputs(backend), means(backend), hidden(backend), weights(backend),
      clamped(backend) {}

Batch::Batch(const Rbm& rbm, int rows)
    : visible(rbm.backend(), rows, rbm.visible().size()),
      statistic(rbm.backend(), rows, rbm.visible().bias_only() ? 0 : rbm.visible().size()),
      inputs(rbm.backend(), rows, rbm.hidden().size()), means(rbm.backend(), rows, rbm.hidden().size()),
      hidden(rbm.backend(), rows, rbm.hidden().size()), weights(rbm.backend()), clamped(rbm.backend()) {}

void Batch::resize(int rows) {
    for (Array<float>* array : {&visible, &statistic, &inputs, &means, &hidden, &clamped}) {
        array->resize(rows, array->cols());
    }
    weights.resize(weighted() ? rows : 0);
}

void Batch::clamp(const Batch& given) {
    clamped.resize(rows(), given.clamped.cols());
    for_each(visible.backend(), extent_of(clamped.view()), Clamp{visible, clamped, given.visible, given.clamped});
}

void Batch::weigh_like(const Batch& other) {
    weights.resize(other.weighted() ? rows() : 0);
    fold(visible.backend(), {1, weights.cols(), rows()}, RepeatWeights{weights, other.weights});
}

void Batch::assign_free(ConstMatrix values, int first) {
    const Matrix out = visible.view().col_range(first, values.cols);
    if (masked()) {
        for_each(visible.backend(), extent_of(out), AssignFree{out, clamped.view().col_range(first, out.cols), values});
    } else {
        copy(visible.backend(), out, values);
    }
}

void Batch::column_means(Matrix out, ConstMatrix values, float factor, bool add) const {
    sum_weighted_columns(visible.backend(), out, values, weights, factor / static_cast<float>(rows()), add);
}

void Batch::select(const Batch& from, View<const int> indices) {
    for (const auto field : chain_fields) {
        select_rows(visible.backend(), this->*field, from.*field, indices);
    }
}

void Batch::copy_rows(int first, const Batch& from, int from_first, int count) {
    for (const auto field : chain_fields) {
        copy(visible.backend(), (this->*field).view().row_range(first, count),
             (from.*field).view().row_range(from_first, count));
    }
}

void Batch::state(State& state) {
    state.field("visible", visible);
    state.field("statistic", statistic);
    state.field("inputs", inputs);
}

} // namespace harmonium
