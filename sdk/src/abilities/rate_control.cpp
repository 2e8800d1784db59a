#include <harmonium/abilities/rate_control.hpp>

namespace harmonium {
namespace {

class FilteredOptimizer final : public Optimizer {
  public:
    FilteredOptimizer(std::unique_ptr<Optimizer> inner, std::function<float(float)> filter)
        : inner_(std::move(inner)), filter_(std::move(filter)) {
        detail::named(this, inner_->plugin_name());
    }

    Abilities plugin_abilities() const override { return inner_->plugin_abilities(); }
    bool is_proportional() const override { return inner_->is_proportional(); }
    void start(std::span<const Slot> slots) override { inner_->start(slots); }
    void step(std::span<const Slot> slots, float rate) override { inner_->step(slots, filter_(rate)); }
    void state(State& state) override { inner_->state(state); }

  private:
    std::unique_ptr<Optimizer> inner_;
    std::function<float(float)> filter_;
};

} // namespace

void filter_rate(TrainingConfig& config, std::function<float(float)> filter) {
    config.optimizer = std::make_unique<FilteredOptimizer>(std::move(config.optimizer), std::move(filter));
}

} // namespace harmonium
