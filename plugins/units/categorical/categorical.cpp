#include <harmonium/toolkit/gauge.hpp>
#include <harmonium/toolkit/one_hot.hpp>

using namespace harmonium;

class Categorical final : public OneHotUnit, public ZeroSumGauge {
  public:
    static constexpr auto name = "categorical";
    static constexpr auto summary = "Variables with one of K states, such as words or residues, in the zero-sum gauge";
    static constexpr std::array options{
        Option::integer("classes", automatic,
                        "the states of each variable; by default those of the data, and hidden units all make one")
            .at_least(1),
    };

    using OneHotUnit::OneHotUnit;

    DiscreteKind discrete() const override { return DiscreteKind::one_hot; }
};

HARMONIUM_PLUGIN(Categorical)
