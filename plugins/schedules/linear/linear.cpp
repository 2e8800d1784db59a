#include <harmonium/schedule.hpp>

using namespace harmonium;

class Linear final : public Schedule {
  public:
    static constexpr auto name = "linear";
    static constexpr auto summary = "The rate falls evenly, to 0 at the end of the run";

    double share(double left) const override { return left; }
};

HARMONIUM_PLUGIN(Linear)
