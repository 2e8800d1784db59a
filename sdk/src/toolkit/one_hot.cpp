#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/unit_family.hpp>
#include <harmonium/toolkit/one_hot.hpp>

namespace harmonium {

/// Each class's odds, exp(a_k - peak), where the peak is its variable's largest a. There may be only one variable, so
/// the vector loops run along the batch, over transposed scratch arrays.
struct OneHotUnit::Odds {
    Matrix values; ///< units x rows
    Matrix peaks;  ///< variables x rows
    Matrix totals; ///< variables x rows
    int classes;

    HM_FN int unit(int variable, int k) const { return variable * classes + k; }
    Extent extent() const { return {peaks.rows, peaks.cols, classes}; }
};

namespace {

using Odds = OneHotUnit::Odds;

struct TemperedBias {
    ConstMatrix own;
    ConstMatrix base;
    RowBeta beta;

    explicit TemperedBias(const UnitSetting& units)
        : own(units.parameters), base(units.beta.cold() ? units.parameters : units.base), beta(units) {}

    HM_FN float operator()(int row, int unit) const { return beta(row) * own[unit] + (1 - beta(row)) * base[unit]; }
};

struct FindPeaks {
    Odds odds;
    TemperedBias bias;
    ConstMatrix inputs;

    HM_FN static float start(int /*variable*/, int /*row*/) { return -math::infinity; }
    HM_FN float step(float peak, int variable, int row, int k) const {
        const int unit = odds.unit(variable, k);
        const float a = bias(row, unit) + bias.beta(row) * inputs(row, unit);
        odds.values(unit, row) = a;
        return math::max(a, peak);
    }
    HM_FN void finish(float peak, int variable, int row) const { odds.peaks(variable, row) = peak; }
};

struct Exponentiate {
    Odds odds;

    HM_FN static float start(int /*variable*/, int /*row*/) { return 0; }
    HM_FN float step(float total, int variable, int row, int k) const {
        float& value = odds.values(odds.unit(variable, k), row);
        value = math::exp(value - odds.peaks(variable, row));
        return total + value;
    }
    HM_FN void finish(float total, int variable, int row) const { odds.totals(variable, row) = total; }
};

/// A draw stays in its row. Its odds are exp(a_k), without a search for the peak.
struct PlainOdds {
    static constexpr float bound = 70;

    TemperedBias bias;
    ConstMatrix inputs;
    Matrix odds;

    HM_FN float activation(int row, int unit) const { return bias(row, unit) + bias.beta(row) * inputs(row, unit); }
    HM_FN void operator()(int row, int unit) const {
        odds(row, unit) = math::detail::exp_in_range(math::min(math::max(activation(row, unit), -bound), bound));
    }
};

/// The class whose stretch of the running sum holds a uniform point.
struct ChooseClasses {
    static constexpr Draws draws{.uniforms = 1};

    PlainOdds plain;
    Matrix chosen;
    int classes;

    HM_FN float sum_from_peak(int row, int first, float* sums) const {
        float peak = -math::infinity;
        for (int k = 0; k < classes; ++k) {
            peak = math::max(plain.activation(row, first + k), peak);
        }
        float total = 0;
        for (int k = 0; k < classes; ++k) {
            sums[k] = total += math::exp(plain.activation(row, first + k) - peak);
        }
        return total;
    }

    HM_FN void operator()(int row, int variable, Noise noise) const {
        float* sums = &plain.odds(row, variable * classes);
        float total = 0;
        for (int k = 0; k < classes; ++k) {
            sums[k] = total += sums[k];
        }
        // Outside this range, the bounds on the activations may have changed the odds.
        if (total < 1e-18F || total > 1e30F) {
            total = sum_from_peak(row, variable * classes, sums);
        }
        const float point = total * noise.uniform();
        int first = 0;
        for (int count = classes; count > 1; count -= count / 2) {
            first += static_cast<int>(sums[first + count / 2 - 1] < point) * (count / 2);
        }
        chosen(row, variable) = static_cast<float>(first);
    }
};

struct TurnOn {
    Matrix out;
    ConstMatrix chosen;
    int classes;
    HM_FN void operator()(int row, int variable) const {
        out(row, variable * classes + static_cast<int>(chosen(row, variable))) = 1;
    }
};

/// A unit on its own is a Bernoulli variable, with the cumulants p, p (1 - p) and p (1 - p) (1 - 2p).
struct Cumulants {
    Odds odds;
    int order;
    Matrix out;

    HM_FN float start(int variable, int row) const { return odds.totals(variable, row); }
    HM_FN float step(float total, int variable, int row, int k) const {
        const float p = odds.values(odds.unit(variable, k), row) / total;
        out(row, odds.unit(variable, k)) =
            p * math::select(order > 1, 1 - p, 1) * math::select(order > 2, 1 - 2 * p, 1);
        return total;
    }
    HM_FN static void finish(float /*total*/, int /*variable*/, int /*row*/) {}
};

struct LogTotal {
    Odds odds;
    HM_FN float operator()(int row, int variable) const {
        return odds.peaks(variable, row) + math::log(odds.totals(variable, row));
    }
};

struct ChosenBias {
    TemperedBias bias;
    ConstMatrix states;
    HM_FN float operator()(int row, int unit) const { return bias(row, unit) * states(row, unit); }
};

} // namespace

OneHotUnit::OneHotUnit(const Context& context)
    : options_(context.options), classes_(options_.has("classes") ? options_.integer("classes") : 0),
      backend_(context.host.backend()), values_(backend_), peaks_(backend_), totals_(backend_) {}

int OneHotUnit::block(int width) const {
    if (classes_ > 0 && width % classes_ != 0) {
        throw options_.error("classes", width, " units do not divide into blocks of ", classes_,
                             "; make the number of units a multiple of it");
    }
    return classes_ > 0 ? classes_ : std::max(width, 1);
}

void OneHotUnit::match(const Moments& moments, Matrix out) const {
    const auto count = static_cast<double>(moments.count);
    for (int unit = 0; unit < out.cols; ++unit) {
        out[unit] = static_cast<float>(std::log((moments.mean[unit] * count + 1) / (count + block(out.cols))));
    }
}

void OneHotUnit::sample(const UnitSetting& units, ConstMatrix inputs, Matrix out, Random& random) const {
    const int classes = block(inputs.cols);
    values_.resize(inputs.rows, inputs.cols);
    peaks_.resize(inputs.rows, inputs.cols / classes);
    const PlainOdds odds{TemperedBias(units), inputs, values_};
    const Matrix chosen = peaks_;
    for_each(backend_, extent_of(inputs), odds);
    for_each(backend_, {chosen.rows, chosen.cols, classes}, random, ChooseClasses{odds, chosen, classes});
    fill(backend_, out, 0);
    for_each(backend_, extent_of(chosen), TurnOn{out, chosen, classes});
}

void OneHotUnit::log_partition(const UnitSetting& units, ConstMatrix inputs, const RowSums& sums) const {
    const Odds odds = odds_of(units, inputs);
    sum_rows(backend_, {inputs.rows, odds.peaks.rows}, sums, LogTotal{odds});
}

void OneHotUnit::log_weight(const UnitSetting& units, ConstMatrix states, const RowSums& sums) const {
    sum_rows(backend_, extent_of(states), sums, ChosenBias{TemperedBias(units), states});
}

void OneHotUnit::cumulant(int order, ConstMatrix parameters, ConstMatrix inputs, Matrix out) const {
    const Odds odds = odds_of({parameters}, inputs);
    fold(backend_, odds.extent(), Cumulants{odds, order, out});
}

void OneHotUnit::statistic(ConstMatrix /*parameters*/, ConstMatrix states, Matrix out) const {
    copy(backend_, out, states);
}

void OneHotUnit::scale(ConstMatrix /*parameters*/, Matrix out) const { fill(backend_, out, 1); }

OneHotUnit::Odds OneHotUnit::odds_of(const UnitSetting& units, ConstMatrix inputs) const {
    const int classes = block(inputs.cols);
    values_.resize(inputs.cols, inputs.rows);
    peaks_.resize(inputs.cols / classes, inputs.rows);
    totals_.resize(inputs.cols / classes, inputs.rows);
    const Odds odds{values_, peaks_, totals_, classes};
    fold(backend_, odds.extent(), FindPeaks{odds, TemperedBias(units), inputs});
    fold(backend_, odds.extent(), Exponentiate{odds});
    return odds;
}

} // namespace harmonium
