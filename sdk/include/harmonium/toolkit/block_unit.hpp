#pragma once

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/variable.hpp>
#include <harmonium/toolkit/detail/block_kernels.hpp>

/// A unit type whose variable has `size` statistics, each a unit with a bias. It is a struct with `name`, `summary`,
/// `size` and `draws`, and perhaps `atom`, `options` and a constructor from `const Options&`. With a = b + I, and T a
/// float or a dual number:
///
///     Support support() const;                                        // of each statistic
///     Support range() const;                                          // of the variable
///     Values<float, size> statistics(float value) const;
///     float value(Values<float, size> x) const;                       // see BlockVariable::value_of
///     template <class T> HM_FN T log_partition(Values<T, size> a) const;
///     HM_FN Values<float, size> sample(Values<float, size> a, Noise noise) const;    // or BlockAttempt<size>
///     HM_FN float log_carrier(Values<float, size> x) const;           // optional: f(x) - b x
namespace harmonium {

template <class Written> class BlockUnit : public Unit, public BlockVariable, public detail::AtomOf<Written> {
    static constexpr int size = Written::size;
    using Block = Values<float, size>;
    static_assert(
        requires(const Written unit) { unit.support(), unit.range(); },
        "a block unit needs `Support support() const` for its statistics, and `Support range() const` for its value");
    static_assert(
        requires(const Written unit) { unit.value(unit.statistics(0.0F)); },
        "a block unit needs `Values<float, size> statistics(float value) const` and `float value(Values<float, "
        "size>)`");
    static_assert(
        requires(const Written unit) { unit.log_partition(Values<math::Dual<float>, size>{}); },
        "a block unit needs `template <class T> HM_FN T log_partition(Values<T, size> a) const`");

  public:
    static constexpr auto name = Written::name;
    static constexpr auto summary = Written::summary;
    static constexpr auto options = detail::options_of<Written>();

    explicit BlockUnit(const Context& context)
        : host_(context.host), unit_(detail::make_written<Written>(context.options)) {}

    /// However few values the variable has, its statistics do not vary freely, so they cannot be listed.
    Support support() const override { return Support::interval(unit_.support().low, unit_.support().high); }
    std::vector<UnitParameter> parameters() const override { return {{}}; }
    bool bias_only() const override { return true; }
    Abilities plugin_abilities() const override { return {.passes = true}; }

    int block(int width) const override {
        if (width % size != 0) {
            throw InputError("each ", name, " variable takes ", size, " units, but there are ", width,
                             "; give a multiple of ", size);
        }
        return size;
    }

    Support range() const override { return unit_.range(); }
    void write_statistics(float value, std::span<float> block) const override {
        std::ranges::copy(unit_.statistics(value).items, block.begin());
    }
    float value_of(std::span<const float> block) const override {
        Block values{};
        std::ranges::copy(block, values.items);
        return unit_.value(values);
    }

    /// As if two more rows had come from zero biases, which keeps the means inside the support.
    void match(const Moments& moments, Matrix out) const override {
        const auto count = static_cast<double>(moments.count);
        for (int first = 0; first < out.cols; first += size) {
            Block target{};
            for (int k = 0; k < size; ++k) {
                target[k] = static_cast<float>(
                    (count * moments.mean[first + k] + 2 * detail::block_derivative<1>(unit_, Block{}, k)) /
                    (count + 2));
            }
            std::ranges::copy(biases_for(target).items, &out(0, first));
        }
    }

    void sample(const UnitSetting& units, ConstMatrix inputs, Matrix out, Random& random) const override {
        for_each(host_.backend(), variables(out), random, detail::SampleBlocks<Written>{at(units), inputs, out});
    }
    void log_partition(const UnitSetting& units, ConstMatrix inputs, const RowSums& sums) const override {
        sum_rows(host_.backend(), variables(inputs), sums, detail::BlockLogPartition<Written>{at(units), inputs});
    }
    void log_weight(const UnitSetting& units, ConstMatrix states, const RowSums& sums) const override {
        sum_rows(host_.backend(), variables(states), sums, detail::BlockLogWeight<Written>{at(units), states});
    }

    void cumulant(int order, ConstMatrix parameters, ConstMatrix inputs, Matrix out) const override {
        const detail::Blocks<Written> cold = at({parameters});
        if (order == 1) {
            for_each(host_.backend(), variables(out), detail::BlockCumulant<Written, 1>{cold, inputs, out});
        } else if (order == 2) {
            for_each(host_.backend(), variables(out), detail::BlockCumulant<Written, 2>{cold, inputs, out});
        } else {
            for_each(host_.backend(), variables(out), detail::BlockCumulant<Written, 3>{cold, inputs, out});
        }
    }

    void statistic(ConstMatrix /*parameters*/, ConstMatrix states, Matrix out) const override {
        copy(host_.backend(), out, states);
    }
    void scale(ConstMatrix /*parameters*/, Matrix out) const override { fill(host_.backend(), out, 1); }

  private:
    static Extent variables(ConstMatrix units) { return {units.rows, units.cols / size, size}; }

    detail::Blocks<Written> at(const UnitSetting& units) const {
        return {unit_, units.parameters, units.beta.cold() ? units.parameters : units.base, RowBeta(units)};
    }

    /// Newton's method on one bias at a time. A(b) - b · target is convex, so a step that brings a mean nearer gains.
    Block biases_for(const Block& target) const {
        constexpr int most_rounds = 300;
        constexpr int most_halvings = 12;
        Block biases{};
        bool has_moved = true;
        for (int round = 0; has_moved && round < most_rounds; ++round) {
            has_moved = false;
            for (int k = 0; k < size; ++k) {
                const auto miss = [&](const Block& at) {
                    return target[k] - detail::block_derivative<1>(unit_, at, k);
                };
                const float before = miss(biases);
                float step = before / std::max(detail::block_derivative<2>(unit_, biases, k), 1e-6F);
                for (int halving = 0; std::abs(before) > 1e-5F && halving < most_halvings; ++halving, step /= 2) {
                    Block moved = biases;
                    moved[k] += step;
                    if (std::abs(miss(moved)) < std::abs(before)) {
                        biases = moved;
                        has_moved = true;
                        break;
                    }
                }
            }
        }
        return biases;
    }

    Host& host_;
    Written unit_;
};

} // namespace harmonium

/// Exports such a struct as a unit plugin.
#define HARMONIUM_BLOCK_UNIT(Written) HARMONIUM_PLUGIN(harmonium::BlockUnit<Written>)
