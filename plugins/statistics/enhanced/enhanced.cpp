#include <harmonium/toolkit/centering.hpp>
#include <harmonium/toolkit/own_term.hpp>

using namespace harmonium;

class Enhanced final : public FusedCentering, public OffsetGradient {
  public:
    static constexpr auto name = "enhanced";
    static constexpr auto summary = "The gradient around the midpoint of data and model means (Cho, Raiko, Ilin 2011)";

    using FusedCentering::FusedCentering;

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true, .wiring = true}; }
    Offsets last_offsets() const override { return {visible_offsets(), hidden_offsets()}; }

  private:
    /// An objective without a sampler has no model phase, which leaves the batch's own means.
    void offsets(const Update& update, Matrix visible, Matrix hidden) override {
        const auto add_half = [&](const Batch& batch, bool add) {
            batch.column_means(visible, batch.coupled(), 0.5F, add);
            batch.column_means(hidden, batch.means, 0.5F, add);
        };
        add_half(update.data, false);
        add_half(update.samples != nullptr ? *update.samples : update.data, true);
    }
};

HARMONIUM_PLUGIN(Enhanced)
