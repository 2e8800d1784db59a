#include <algorithm>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/gauge.hpp>

namespace harmonium {
namespace {

/// The share of the way to a variance of 1 that an update goes. It is small, so that neither a batch's noise nor the
/// chains' hidden states, which keep the last scale for half a sweep, count beside the update itself.
constexpr float rescaling_share = 0.05F;

template <bool AlongRows> struct ClassMeans {
    Matrix means;
    ConstMatrix values;
    int classes;
    HM_FN static float start(int /*row*/, int /*col*/) { return 0; }
    HM_FN float step(float sum, int row, int col, int k) const {
        return sum + (AlongRows ? values(row * classes + k, col) : values(row, col * classes + k));
    }
    HM_FN void finish(float sum, int row, int col) const { means(row, col) = sum / static_cast<float>(classes); }
};

template <bool AlongRows> struct SubtractMeans {
    Matrix values;
    ConstMatrix means;
    int classes;
    HM_FN void operator()(int row, int col) const {
        values(row, col) -= AlongRows ? means(row / classes, col) : means(row, col / classes);
    }
};

struct AddRowSums {
    Matrix out;
    ConstMatrix values;
    HM_FN static float start(int /*row*/, int /*i*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int i, int k) const { return sum + values(i, k); }
    HM_FN void finish(float sum, int /*row*/, int i) const { out[i] += sum; }
};

/// Var h is the mean of A'' + (A' - E h)².
struct AddSpread {
    Matrix variances;
    ConstMatrix means;
    ConstMatrix centers;
    HM_FN void operator()(int row, int col) const {
        variances(row, col) += math::square(means(row, col) - centers[col]);
    }
};

struct VariancesToFactors {
    Matrix values;
    float share;
    HM_FN void operator()(int /*row*/, int col) const {
        values[col] = math::exp(share / 2 * math::log(math::min(math::max(values[col], 0.01F), 100)));
    }
};

struct MultiplyColumns {
    Matrix values;
    ConstMatrix factors;
    HM_FN void operator()(int row, int col) const { values(row, col) *= factors[col]; }
};

bool is_among(std::span<const std::string> names, const std::string& name) {
    return std::ranges::count(names, name) > 0;
}

bool is_held(const Group& group, const UnitParameter& parameter, std::span<const std::string> frozen) {
    return parameter.rate == 0 || is_among(frozen, text(group.role, ".", parameter.name));
}

bool lies_in(const Group& group, const WeightBlock& block, bool is_visible) {
    const int offset = group.first - (is_visible ? block.first_row : block.first_col);
    return group.size > 0 && offset >= 0 && offset < (is_visible ? block.rows : block.cols);
}

bool has_zero_sums(const Group& group) { return dynamic_cast<const ZeroSumGauge*>(group.unit.get()) != nullptr; }

} // namespace

Gauges::Gauges(Rbm& rbm, std::span<const std::string> frozen) : rbm_(rbm), scratch_(rbm.backend()) {
    // No unit has weights of its own to rescale.
    if (rbm.wiring() != nullptr) {
        return;
    }
    for (const bool is_visible : {true, false}) {
        for (const Group& group : (is_visible ? rbm.visible() : rbm.hidden()).groups()) {
            if (has_zero_sums(group)) {
                add_sums(group, is_visible, frozen);
            }
        }
    }
    std::ranges::stable_partition(sums_, [](const Sums& sums) { return sums.other_biases.data != nullptr; });

    for (const Group& group : rbm.hidden().groups()) {
        const auto* gauge = dynamic_cast<const UnitVarianceGauge*>(group.unit.get());
        const auto is_fixed = [&](const UnitParameter& parameter) { return is_held(group, parameter, frozen); };
        const auto pins = [&](const WeightBlock& block) {
            return lies_in(group, block, false) && is_among(frozen, block.name);
        };
        if (gauge != nullptr && std::ranges::none_of(group.parameters, is_fixed) &&
            std::ranges::none_of(rbm.weight_blocks(), pins)) {
            scaled_.push_back({&group, gauge, Array<float>(rbm.backend(), group.size)});
        }
    }
}

void Gauges::add_sums(const Group& group, bool is_visible, std::span<const std::string> frozen) {
    const int classes = group.unit->block(group.size);
    const Matrix own_biases = (is_visible ? rbm_.parameters.visible : rbm_.parameters.hidden).view().row(0);
    const Matrix other_biases = (is_visible ? rbm_.parameters.hidden : rbm_.parameters.visible).view().row(0);
    if (!is_held(group, group.parameters.front(), frozen)) {
        sums_.push_back({group.part(own_biases), classes, false, {}});
    }
    for (const WeightBlock& block : rbm_.weight_blocks()) {
        if (!lies_in(group, block, is_visible) || is_among(frozen, block.name)) {
            continue;
        }
        for (const Group& other : (is_visible ? rbm_.hidden() : rbm_.visible()).groups()) {
            if (lies_in(other, block, !is_visible) && !is_held(other, other.parameters.front(), frozen)) {
                const Group& rows = is_visible ? group : other;
                const Group& cols = is_visible ? other : group;
                sums_.push_back({cols.part(rbm_.parameters.weights.view().row_range(rows.first, rows.size)), classes,
                                 is_visible, other.part(other_biases)});
            }
        }
    }
}

void Gauges::zero_sums(bool keeps_distribution) {
    Backend& backend = rbm_.backend();
    for (const auto& [values, classes, along_rows, other_biases] : sums_) {
        const bool moves_biases = keeps_distribution && !other_biases.empty();
        if (along_rows) {
            scratch_.resize(values.rows / classes, values.cols);
            fold(backend, {scratch_.rows(), scratch_.cols(), classes}, ClassMeans<true>{scratch_, values, classes});
            for_each(backend, extent_of(values), SubtractMeans<true>{values, scratch_, classes});
            if (moves_biases) {
                sum_columns(backend, other_biases, scratch_, 1, true);
            }
        } else {
            scratch_.resize(values.rows, values.cols / classes);
            fold(backend, {scratch_.rows(), scratch_.cols(), classes}, ClassMeans<false>{scratch_, values, classes});
            for_each(backend, extent_of(values), SubtractMeans<false>{values, scratch_, classes});
            if (moves_biases) {
                fold(backend, {1, scratch_.rows(), scratch_.cols()}, AddRowSums{other_biases, scratch_});
            }
        }
    }
}

void Gauges::measure(const Batch& data, float schedule) {
    for (auto& [group, gauge, factors] : scaled_) {
        const ConstMatrix means = group->part(data.means.view());
        scratch_.resize(data.rows(), group->size);
        group->unit->cumulant(2, group->part(rbm_.parameters.hidden.view()), group->part(data.inputs.view()), scratch_);
        data.column_means(factors, means);
        for_each(rbm_.backend(), extent_of(means), AddSpread{scratch_, means, factors});
        data.column_means(factors, scratch_);
        for_each(rbm_.backend(), {1, group->size},
                 VariancesToFactors{factors, rescaling_share * std::min(schedule * data.mass, 1.0F)});
    }
}

void Gauges::fix() {
    zero_sums(true);
    for (const auto& [group, gauge, factors] : scaled_) {
        const Matrix weights = group->part(rbm_.parameters.weights.view());
        for_each(rbm_.backend(), extent_of(weights), MultiplyColumns{weights, factors});
        gauge->rescale(group->part(rbm_.parameters.hidden.view()), factors);
    }
}

} // namespace harmonium
