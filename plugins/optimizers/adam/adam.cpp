#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/optimizer.hpp>

using namespace harmonium;

/// A mean that forgets, with the factor that makes up for its start at 0.
struct RunningMean {
    Matrix values;
    float kept;
    float correction;

    HM_FN float add(int row, int col, float value) const {
        const float mean = kept * values(row, col) + (1 - kept) * value;
        // A mean that decays would become subnormal and stay so, which is very slow.
        values(row, col) = math::select(math::abs(mean) < 1e-30F, 0, mean);
        return correction * mean;
    }
};

struct AdamStep {
    Matrix values;
    ConstMatrix gradient;
    RunningMean first;
    RunningMean second;
    float rate;
    float decay;
    float epsilon;
    ConstMatrix row_scales;
    ConstMatrix column_scales;
    HM_FN void operator()(int row, int col) const {
        const float direction = gradient(row, col) - decay * values(row, col);
        const float mean = first.add(row, col, direction);
        const float scale = row_scales[row] * column_scales[col];
        values(row, col) +=
            rate * scale * mean / (math::sqrt(second.add(row, col, math::square(direction))) + scale * epsilon);
    }
};

class Adam final : public Optimizer {
  public:
    static constexpr auto name = "adam";
    static constexpr auto summary =
        "Steps of about `rate` in every parameter, whatever its gradient's size (Kingma, Ba 2015)";
    static constexpr std::array options{
        Option::real("rate", 0.005, "the learning rate, before the schedule").at_least(0).at_most(1e30),
        Option::real("beta1", 0.9, "the share of the gradient's running mean that a step keeps").at_least(0).below(1),
        Option::real("beta2", 0.999, "the same for the gradient's square").at_least(0).below(1),
        Option::real("epsilon", 1e-8, "added to the divisor").at_least(1e-12).at_most(1e30),
    };

    explicit Adam(const Context& context)
        : backend_(context.host.backend()), beta1_(context.options.real("beta1")),
          beta2_(context.options.real("beta2")), epsilon_(static_cast<float>(context.options.real("epsilon"))),
          ones_(backend_) {}

    Abilities plugin_abilities() const override { return {.passes = true}; }
    bool is_proportional() const override { return false; }

    void start(std::span<const Slot> slots) override {
        for (const Slot& slot : slots) {
            const auto zeros = [&] {
                Array<float> array(backend_, slot.values.rows, slot.values.cols);
                fill(backend_, array, 0);
                return array;
            };
            means_.push_back({slot.name, zeros(), zeros()});
            ones_.assign(std::vector<float>(std::max({ones_.cols(), slot.values.rows, slot.values.cols}), 1));
        }
    }

    void step(std::span<const Slot> slots, float rate) override {
        ++steps_;
        const auto running = [this](Matrix values, double kept) {
            return RunningMean{values, static_cast<float>(kept), static_cast<float>(1 / (1 - std::pow(kept, steps_)))};
        };
        for (std::size_t index = 0; index < slots.size(); ++index) {
            const Slot& slot = slots[index];
            const bool is_scaled = !slot.row_scales.empty();
            const ConstMatrix ones = ones_;
            for_each(backend_, extent_of(slot.values),
                     AdamStep{slot.values, slot.gradient, running(means_[index].first, beta1_),
                              running(means_[index].second, beta2_), rate * slot.rate, slot.decay, epsilon_,
                              is_scaled ? slot.row_scales : ones, is_scaled ? slot.column_scales : ones});
        }
    }

    void state(State& state) override {
        state.field("steps", steps_);
        for (Means& means : means_) {
            state.child("first").field(means.name, means.first);
            state.child("second").field(means.name, means.second);
        }
    }

  private:
    struct Means {
        std::string name;
        Array<float> first;
        Array<float> second;
    };

    Backend& backend_;
    double beta1_;
    double beta2_;
    float epsilon_;
    Array<float> ones_;
    std::int64_t steps_ = 0;
    std::vector<Means> means_;
};

HARMONIUM_PLUGIN(Adam)
