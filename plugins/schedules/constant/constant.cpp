#include <harmonium/schedule.hpp>

using namespace harmonium;

class Constant final : public Schedule {
  public:
    static constexpr auto name = "constant";
    static constexpr auto summary = "The rate stays as it is";

    double share(double /*left*/) const override { return 1; }
};

HARMONIUM_PLUGIN(Constant)
