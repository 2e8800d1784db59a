#include <harmonium/tuner.hpp>

using namespace harmonium;

class Doubling final : public Tuner {
  public:
    static constexpr auto name = "frozen_tuner";
    static constexpr auto summary = "Doubles the hidden units for as long as that gains";

    void search(Trials& trials) override {
        double best = -HUGE_VAL;
        for (int units = 1; units <= trials.task().columns && trials.time_spent() < 1; units *= 2) {
            const Settings recipe{{"model.hidden.units", text(units)}, {"train.optimizer.rate", "0.5"}};
            const Trial trial = trials.run(recipe, 200, 0.1, 1e9);
            if (trial.gain <= best || trials.given("model.hidden.units")) {
                return;
            }
            best = trial.gain;
        }
    }
};

HARMONIUM_PLUGIN(Doubling)
