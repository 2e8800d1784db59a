#include <algorithm>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/detail/controls.hpp>

namespace harmonium {
namespace {

struct ColumnShrinkage {
    static constexpr bool is_sum = true;
    Matrix factors;
    ConstMatrix direction;
    ConstMatrix inverse_scales;
    float longest;
    HM_FN static float start(int /*row*/, int /*col*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int col, int k) const {
        return sum + math::square(inverse_scales[k] * direction(k, col));
    }
    HM_FN void finish(float sum, int /*row*/, int col) const {
        factors[col] = longest / math::max(math::sqrt(sum), longest);
    }
};

struct ScaleColumns {
    Matrix direction;
    ConstMatrix factors;
    HM_FN void operator()(int row, int col) const { direction(row, col) *= factors[col]; }
};

struct AddToSums {
    View<double> sums;
    ConstMatrix values;
    HM_FN void operator()(int row, int col) const { sums(row, col) += values(row, col); }
};

struct DivideSums {
    Matrix out;
    View<const double> sums;
    double count;
    HM_FN void operator()(int row, int col) const { out(row, col) = static_cast<float>(sums(row, col) / count); }
};

struct CountRunaways {
    ConstMatrix values;
    /// Past this, a square overflows float32.
    static constexpr float limit = 1e18F;
    HM_FN float operator()(int row, int col) const { return math::abs(values(row, col)) < limit ? 0.0F : 1.0F; }
};

} // namespace

Clipping::Clipping(Backend& backend, float limit, std::vector<float> scales)
    : limit_(limit), inverse_scales_(backend), factors_(backend) {
    for (float& scale : scales) {
        scale = 1 / scale;
    }
    inverse_scales_.assign(scales);
}

void Clipping::apply(Matrix direction) {
    factors_.resize(direction.cols);
    fold(factors_.backend(), {1, direction.cols, direction.rows},
         ColumnShrinkage{factors_, direction, inverse_scales_, limit_});
    for_each(factors_.backend(), extent_of(direction), ScaleColumns{direction, factors_});
}

RunningMean::RunningMean(const Array<float>& like) : sums_(like.backend(), like.rows(), like.cols()) { clear(); }

void RunningMean::add(ConstMatrix values) {
    for_each(sums_.backend(), extent_of(values), AddToSums{sums_, values});
    ++count_;
}

void RunningMean::clear() {
    fill(sums_.backend(), sums_, 0);
    count_ = 0;
}

void RunningMean::write(Matrix out) const {
    for_each(sums_.backend(), extent_of(out), DivideSums{out, sums_, static_cast<double>(count_)});
}

void RunningMean::state(State& state) {
    state.field("sums", sums_);
    state.field("count", count_);
}

bool has_diverged(const std::vector<const Array<float>*>& arrays) {
    std::vector<Download<double>> found;
    for (const Array<float>* values : arrays) {
        Array<double> counts(values->backend(), values->rows());
        sum_rows(values->backend(), extent_of(values->view()), {counts}, CountRunaways{*values});
        found.push_back(counts.queue_to_host());
    }
    return std::ranges::any_of(found, [](const Download<double>& counts) {
        return std::ranges::any_of(counts.get(), [](double count) { return count > 0; });
    });
}

} // namespace harmonium
