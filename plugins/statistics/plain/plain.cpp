#include <harmonium/statistics.hpp>
#include <harmonium/toolkit/own_term.hpp>

class Plain final : public harmonium::Statistics,
                    public harmonium::Coordinates,
                    public harmonium::OffsetGradient,
                    public harmonium::FusedStatistics {
  public:
    static constexpr auto name = "plain";
    static constexpr auto summary = "The raw gradient";

    using Statistics::Statistics;

    harmonium::Abilities plugin_abilities() const override { return {.weights = true, .passes = true, .wiring = true}; }
    Offsets last_offsets() const override { return {}; }
};

HARMONIUM_PLUGIN(Plain)
