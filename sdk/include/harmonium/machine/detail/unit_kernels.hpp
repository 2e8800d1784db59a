#pragma once

#include <harmonium/compute/kernel.hpp>
#include <harmonium/machine/unit_family.hpp>
#include <utility>

// The kernels that ScalarUnit makes of a family's scalar functions.
namespace harmonium::detail {

template <class T, int... Index>
HM_FN Values<T, sizeof...(Index)> column_of(const ConstMatrix& parameters, int col,
                                            std::integer_sequence<int, Index...> /*rows*/) {
    return {{T(parameters(Index, col))...}};
}

template <class F> struct ColdUnits {
    using Family = F;
    static constexpr int count = Family::parameter_count;

    Family family;
    ConstMatrix parameters;

    template <class T> HM_FN Values<T, count> values(int col) const {
        return column_of<T>(parameters, col, std::make_integer_sequence<int, count>());
    }
    HM_FN Tempered<count> at(int /*row*/, int col) const { return {values<float>(col), 1}; }

    /// The slopes that make parameter number `index` the variable. A kernel that chose them would not vectorise.
    static Values<float, count> slopes_for(int index) {
        Values<float, count> slopes{};
        slopes[index] = 1;
        return slopes;
    }
    HM_FN Values<math::Dual<float>, count> varying(const Values<float, count>& slopes, int col) const {
        return varying(slopes, col, std::make_integer_sequence<int, count>());
    }
    template <int... Index>
    HM_FN Values<math::Dual<float>, count> varying(const Values<float, count>& slopes, int col,
                                                   std::integer_sequence<int, Index...> /*rows*/) const {
        return {{math::Dual<float>(parameters(Index, col), slopes[Index])...}};
    }
};

template <class F> struct TemperedUnits {
    using Family = F;
    static constexpr int count = Family::parameter_count;

    Family family;
    ConstMatrix parameters;
    ConstMatrix base;
    RowBeta beta;

    HM_FN Tempered<count> at(int row, int col) const {
        return family.temper(column_of<float>(parameters, col, std::make_integer_sequence<int, count>()),
                             column_of<float>(base, col, std::make_integer_sequence<int, count>()), beta(row));
    }
};

template <class Units> struct SampleUnits {
    static constexpr Draws draws = Units::Family::draws;
    Units units;
    ConstMatrix inputs;
    Matrix out;

    HM_FN auto operator()(int row, int col, Noise noise) const {
        const auto unit = units.at(row, col);
        return keep(units.family.sample(unit.gain * inputs(row, col), unit.parameters, noise), out(row, col));
    }
    HM_FN static void keep(float drawn, float& state) { state = drawn; }
    HM_FN static bool keep(Attempt drawn, float& state) {
        state = drawn.value;
        return drawn.accepted;
    }
};

template <class Units> struct LogPartition {
    Units units;
    ConstMatrix inputs;

    HM_FN float operator()(int row, int col) const {
        const auto unit = units.at(row, col);
        return units.family.log_partition(unit.gain * inputs(row, col), unit.parameters);
    }
};

template <class Units> struct LogWeight {
    Units units;
    ConstMatrix states;

    HM_FN float operator()(int row, int col) const {
        return units.family.log_weight(states(row, col), units.at(row, col).parameters);
    }
};

template <class Family, int Order> struct Cumulant {
    ColdUnits<Family> units;
    ConstMatrix inputs;
    Matrix out;

    template <int Left, class T> HM_FN T derivative(T input, int col) const {
        if constexpr (Left == 1 && requires { units.family.mean(input, units.template values<T>(col)); }) {
            return units.family.mean(input, units.template values<T>(col));
        } else if constexpr (Left == 0) {
            return units.family.log_partition(input, units.template values<T>(col));
        } else {
            return derivative<Left - 1>(math::variable(input), col).slope;
        }
    }
    HM_FN void operator()(int row, int col) const { out(row, col) = derivative<Order>(inputs(row, col), col); }
};

template <class Family> struct Statistic {
    ColdUnits<Family> units;
    ConstMatrix states;
    Matrix out;

    HM_FN void operator()(int row, int col) const {
        out(row, col) = units.family.statistic(states(row, col), units.template values<float>(col));
    }
};

template <class Family> struct Scale {
    ColdUnits<Family> units;
    Matrix out;

    HM_FN void operator()(int /*row*/, int col) const {
        out[col] = 1 / math::sqrt(units.family.statistic(1.0F, units.template values<float>(col)));
    }
};

template <class Family> struct LogPartitionDerivative {
    ColdUnits<Family> units;
    Values<float, Family::parameter_count> slopes;
    ConstMatrix inputs;
    Matrix out;

    HM_FN void operator()(int row, int col) const {
        out(row, col) =
            units.family.log_partition(math::Dual<float>(inputs(row, col)), units.varying(slopes, col)).slope;
    }
};

template <class Family> struct LogWeightDerivative {
    ColdUnits<Family> units;
    Values<float, Family::parameter_count> slopes;
    ConstMatrix states;
    ConstMatrix inputs;
    Matrix out;

    HM_FN void operator()(int row, int col) const {
        const auto unit = units.varying(slopes, col);
        const float x = states(row, col);
        out(row, col) = (units.family.log_weight(x, unit) + units.family.statistic(x, unit) * inputs(row, col)).slope;
    }
};

} // namespace harmonium::detail
