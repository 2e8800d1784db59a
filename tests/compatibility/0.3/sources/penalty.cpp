#include <harmonium/compute/ops.hpp>
#include <harmonium/penalty.hpp>

using namespace harmonium;

class Squares final : public Penalty {
  public:
    static constexpr auto name = "frozen_penalty";
    static constexpr auto summary = "weight / 2 * the sum of the squared weights";
    static constexpr std::array options{Option::real("weight", 0, "its strength").at_least(0)};

    explicit Squares(const Context& context) : weight_(static_cast<float>(context.options.real("weight"))) {}

    bool is_active() const override { return weight_ > 0; }
    void apply(const Rbm& rbm, const Batch& /*data*/, Parameters& gradient) override {
        combine(rbm.backend(), gradient.weights, 1, gradient.weights, -weight_, rbm.parameters.weights);
    }

  private:
    float weight_;
};

HARMONIUM_PLUGIN(Squares)
