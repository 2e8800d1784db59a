#include <harmonium/statistics.hpp>

class Plain final : public harmonium::Statistics {
  public:
    static constexpr auto name = "plain";
    static constexpr auto summary = "The raw gradient";

    using Statistics::Statistics;
};

HARMONIUM_PLUGIN(Plain)
