#pragma once

#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/detail/unit_kernels.hpp>
#include <harmonium/machine/unit.hpp>
#include <harmonium/machine/unit_family.hpp>
#include <harmonium/machine/variable.hpp>

namespace harmonium {

namespace detail {
/// The mean of a column for matching a base: for bounded sides, as if two more rows had spread over the support.
double smoothed_mean(const Moments& moments, int column, const Support& support);
} // namespace detail

/// Makes a unit plugin of a struct of scalar functions; unit_family.hpp lists what the struct needs. To give the unit
/// an optional ability, derive from both.
template <class Written> class ScalarUnit : public Unit, public detail::AtomOf<Written> {
    using Family = detail::FamilyOf<Written>;
    static constexpr bool has_bias_only = !detail::has_parameters<Written>;

  public:
    static constexpr auto name = Written::name;
    static constexpr auto summary = Written::summary;
    static constexpr auto options = detail::options_of<Written>();

    explicit ScalarUnit(const Context& context)
        : host_(context.host), family_{detail::make_written<Written>(context.options)} {}

    Support support() const override { return family_.support(); }
    bool bias_only() const override { return has_bias_only; }
    Abilities plugin_abilities() const override { return {.passes = true}; }

    DiscreteKind discrete() const override {
        if constexpr (requires { Written::discrete; }) {
            return Written::discrete;
        } else {
            return DiscreteKind::none;
        }
    }

    std::vector<UnitParameter> parameters() const override {
        const auto list = family_.parameters();
        return {list.begin(), list.end()};
    }

    void match(const Moments& moments, Matrix out) const override {
        store(moments, out, [this](double mean, double variance) { return family_.match(mean, variance); });
    }

    void start(const Moments& moments, Matrix out) const override {
        if constexpr (requires { family_.start(0.0, 1.0); }) {
            store(moments, out, [this](double mean, double variance) { return family_.start(mean, variance); });
        } else {
            match(moments, out);
        }
    }

    void sample(const UnitSetting& units, ConstMatrix inputs, Matrix out, Random& random) const override {
        at_temperature(units, [&]<class Units>(const Units& source) {
            for_each(host_.backend(), extent_of(out), random, detail::SampleUnits<Units>{source, inputs, out});
        });
    }

    void log_partition(const UnitSetting& units, ConstMatrix inputs, const RowSums& sums) const override {
        at_temperature(units, [&]<class Units>(const Units& source) {
            sum_rows(host_.backend(), extent_of(inputs), sums, detail::LogPartition<Units>{source, inputs});
        });
    }

    void log_weight(const UnitSetting& units, ConstMatrix states, const RowSums& sums) const override {
        at_temperature(units, [&]<class Units>(const Units& source) {
            sum_rows(host_.backend(), extent_of(states), sums, detail::LogWeight<Units>{source, states});
        });
    }

    void cumulant(int order, ConstMatrix parameters, ConstMatrix inputs, Matrix out) const override {
        if (order == 1) {
            for_each(host_.backend(), extent_of(out), detail::Cumulant<Family, 1>{{family_, parameters}, inputs, out});
        } else if (order == 2) {
            for_each(host_.backend(), extent_of(out), detail::Cumulant<Family, 2>{{family_, parameters}, inputs, out});
        } else {
            for_each(host_.backend(), extent_of(out), detail::Cumulant<Family, 3>{{family_, parameters}, inputs, out});
        }
    }

    void statistic([[maybe_unused]] ConstMatrix parameters, ConstMatrix states, Matrix out) const override {
        if constexpr (has_bias_only) {
            copy(host_.backend(), out, states);
        } else {
            for_each(host_.backend(), extent_of(out), detail::Statistic<Family>{{family_, parameters}, states, out});
        }
    }

    void scale([[maybe_unused]] ConstMatrix parameters, Matrix out) const override {
        if constexpr (has_bias_only) {
            fill(host_.backend(), out, 1);
        } else {
            for_each(host_.backend(), extent_of(out), detail::Scale<Family>{{family_, parameters}, out});
        }
    }

    void log_partition_derivative(int index, ConstMatrix parameters, ConstMatrix inputs, Matrix out) const override {
        if constexpr (has_bias_only) {
            Unit::log_partition_derivative(index, parameters, inputs, out);
        } else {
            for_each(host_.backend(), extent_of(out),
                     detail::LogPartitionDerivative<Family>{
                         {family_, parameters}, detail::ColdUnits<Family>::slopes_for(index), inputs, out});
        }
    }

    void log_weight_derivative(int index, ConstMatrix parameters, ConstMatrix states, ConstMatrix inputs,
                               Matrix out) const override {
        if constexpr (has_bias_only) {
            Unit::log_weight_derivative(index, parameters, states, inputs, out);
        } else {
            for_each(host_.backend(), extent_of(out),
                     detail::LogWeightDerivative<Family>{
                         {family_, parameters}, detail::ColdUnits<Family>::slopes_for(index), states, inputs, out});
        }
    }

  private:
    template <class Run> void at_temperature(const UnitSetting& units, const Run& run) const {
        if (units.beta.cold()) {
            run(detail::ColdUnits<Family>{family_, units.parameters});
        } else {
            run(detail::TemperedUnits<Family>{family_, units.parameters, units.base, RowBeta(units)});
        }
    }

    template <class Fit> void store(const Moments& moments, Matrix out, const Fit& fit) const {
        for (int col = 0; col < out.cols; ++col) {
            const auto values = fit(detail::smoothed_mean(moments, col, support()), moments.variance[col]);
            for (int index = 0; index < Family::parameter_count; ++index) {
                out(index, col) = values[index];
            }
        }
    }

    Host& host_;
    Family family_;
};

} // namespace harmonium

/// Exports a struct of scalar functions as a unit plugin.
#define HARMONIUM_UNIT(Written) HARMONIUM_PLUGIN(harmonium::ScalarUnit<Written>)
