#include <harmonium/statistics.hpp>

using namespace harmonium;

class Handed final : public Statistics {
  public:
    static constexpr auto name = "frozen_statistics";
    static constexpr auto summary = "The raw gradient, through every hook";

    using Statistics::Statistics;

    void start(const Rbm& /*rbm*/, const Moments& /*training*/) override {}
    void freeze_bias(const Group& /*group*/) override {}
    void gather(Update& update, Phase model, Parameters& gradient, float weight, bool add) override {
        Statistics::gather(update, model, gradient, weight, add);
    }
    void shape_weights(const Update& /*update*/, Parameters& /*gradient*/) override {}
    void shape_units(const Update& /*update*/, Parameters& /*gradient*/) override {}
    void after_update(Rbm& /*rbm*/) override {}
};

HARMONIUM_PLUGIN(Handed)
