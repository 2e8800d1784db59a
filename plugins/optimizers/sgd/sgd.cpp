#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/optimizer.hpp>

using namespace harmonium;

struct Ascend {
    Matrix values;
    ConstMatrix gradient;
    float rate;
    float decay;

    HM_FN float direction(int row, int col) const { return gradient(row, col) - decay * values(row, col); }
    HM_FN void operator()(int row, int col) const { values(row, col) += rate * direction(row, col); }
};

struct AscendWithMomentum {
    Ascend plain;
    Matrix velocity;
    float momentum;

    HM_FN void operator()(int row, int col) const {
        const float speed = momentum * velocity(row, col) + plain.direction(row, col);
        velocity(row, col) = speed;
        plain.values(row, col) += plain.rate * speed;
    }
};

class Sgd final : public Optimizer, public FusedOptimizer {
  public:
    static constexpr auto name = "sgd";
    static constexpr auto summary = "Stochastic gradient ascent with momentum";
    static constexpr std::array options{
        Option::real("momentum", 0, "the share of the last step's velocity that is kept").at_least(0).below(1),
    };

    explicit Sgd(const Context& context)
        : backend_(context.host.backend()), momentum_(static_cast<float>(context.options.real("momentum"))) {}

    Abilities plugin_abilities() const override { return {.passes = true}; }
    float momentum() const override { return momentum_; }
    Matrix velocity(std::size_t slot) override { return velocities_[slot]; }

    void start(std::span<const Slot> slots) override {
        for (std::size_t index = 0; momentum_ > 0 && index < slots.size(); ++index) {
            names_.push_back(slots[index].name);
            fill(backend_, velocities_.emplace_back(backend_, slots[index].values.rows, slots[index].values.cols), 0);
        }
    }

    void step(std::span<const Slot> slots, float rate) override {
        for (std::size_t index = 0; index < slots.size(); ++index) {
            const Slot& slot = slots[index];
            const Ascend plain{slot.values, slot.gradient, rate * slot.rate, slot.decay};
            if (momentum_ > 0) {
                for_each(backend_, extent_of(slot.values), AscendWithMomentum{plain, velocities_[index], momentum_});
            } else {
                for_each(backend_, extent_of(slot.values), plain);
            }
        }
    }

    void state(State& state) override {
        for (std::size_t index = 0; index < velocities_.size(); ++index) {
            state.child("velocity").field(names_[index], velocities_[index]);
        }
    }

  private:
    Backend& backend_;
    float momentum_;
    std::vector<std::string> names_;
    std::vector<Array<float>> velocities_;
};

HARMONIUM_PLUGIN(Sgd)
