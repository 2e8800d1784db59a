#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/centering.hpp>
#include <harmonium/toolkit/own_term.hpp>

using namespace harmonium;

/// Moves the running means toward a batch's, and leaves them in the place of those too.
struct FollowMeans {
    Matrix running;
    Matrix of_batch;
    float kept;
    float rate;
    HM_FN void operator()(int /*row*/, int unit) const {
        const float mean = kept * running[unit] + rate * of_batch[unit];
        running[unit] = mean;
        of_batch[unit] = mean;
    }
};

class Centered final : public FusedCentering, public OffsetGradient {
  public:
    static constexpr auto name = "centered";
    static constexpr auto summary = "The gradient around the data's means (Melchior, Fischer, Wiskott 2016)";
    static constexpr std::array options{
        Option::real("offset_rate", 0.01, "how fast the hidden offsets follow the batches' hidden means")
            .at_least(0)
            .at_most(1),
    };

    explicit Centered(const Context& context)
        : FusedCentering(context), rate_(static_cast<float>(context.options.real("offset_rate"))),
          data_means_(context.host.backend()), hidden_means_(context.host.backend()) {}

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true, .wiring = true}; }
    Offsets last_offsets() const override { return {visible_offsets(), hidden_offsets()}; }

    void start(const Rbm& rbm, const Moments& training) override {
        Centering::start(rbm, training);
        data_means_.assign(std::vector<float>(training.mean.begin(), training.mean.end()));
        hidden_means_.assign(std::vector<float>(rbm.hidden().size()));
        is_deep_ = rbm.is_deep();
    }

    void state(State& state) override {
        state.field("hidden_means", hidden_means_);
        state.field("updates", updates_);
        if (is_deep_) {
            state.field("visible_means", data_means_);
        }
    }

  private:
    void offsets(const Update& update, Matrix visible, Matrix hidden) override {
        const Rbm& rbm = update.rbm;
        const float rate = updates_++ == 0 ? 1 : rate_;
        for (const Group& group : rbm.visible().groups()) {
            if (group.depth > 0) {
                const Matrix means = group.part(data_means_.view());
                update.data.column_means(group.part(visible), group.part(update.data.visible.view()));
                combine(rbm.backend(), means, 1 - rate, means, rate, group.part(visible));
            }
        }
        rbm.visible().statistic(rbm.parameters.visible, data_means_, visible);
        update.data.column_means(hidden, update.data.means);
        for_each(rbm.backend(), extent_of(hidden), FollowMeans{hidden_means_, hidden, 1 - rate, rate});
    }

    float rate_;
    std::int64_t updates_ = 0;
    bool is_deep_ = false;
    /// Those of a deep machine's upper layers run, as the hidden ones do.
    Array<float> data_means_;
    Array<float> hidden_means_;
};

HARMONIUM_PLUGIN(Centered)
