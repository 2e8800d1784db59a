#include <harmonium/compute/kernel.hpp>
#include <harmonium/optimizer.hpp>

using namespace harmonium;

struct HalfStep {
    Matrix values;
    ConstMatrix gradient;
    float rate;
    float decay;

    HM_FN void operator()(int row, int col) const {
        values(row, col) += rate / 2 * (gradient(row, col) - decay * values(row, col));
    }
};

class TwoHalves final : public Optimizer {
  public:
    static constexpr auto name = "frozen_optimizer";
    static constexpr auto summary = "Two half steps";

    explicit TwoHalves(const Context& context) : backend_(context.host.backend()) {}

    void start(std::span<const Slot> /*slots*/) override {}
    void step(std::span<const Slot> slots, float rate) override {
        for (const Slot& slot : slots) {
            const HalfStep half{slot.values, slot.gradient, rate * slot.rate, slot.decay};
            for_each(backend_, extent_of(slot.values), half);
            for_each(backend_, extent_of(slot.values), half);
        }
    }

  private:
    Backend& backend_;
};

HARMONIUM_PLUGIN(TwoHalves)
