#include <harmonium/toolkit/one_hot.hpp>

using namespace harmonium;

class Softmax final : public OneHotUnit {
  public:
    static constexpr auto name = "softmax";
    static constexpr auto summary = "One-of-K variables: blocks of units, of which exactly one is on";
    static constexpr std::array options{
        Option::integer("classes", automatic, "the units in each block; by default all of them make one").at_least(2),
    };

    using OneHotUnit::OneHotUnit;

    DiscreteKind discrete() const override { return DiscreteKind::one_hot; }
};

HARMONIUM_PLUGIN(Softmax)
