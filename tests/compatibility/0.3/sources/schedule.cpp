#include <cmath>
#include <harmonium/schedule.hpp>
#include <numbers>

struct Cosine final : harmonium::Schedule {
    static constexpr auto name = "frozen_schedule";
    static constexpr auto summary = "The learning rate falls along half a cosine";
    double share(double left) const override { return (1 - std::cos(std::numbers::pi * left)) / 2; }
};

HARMONIUM_PLUGIN(Cosine)
