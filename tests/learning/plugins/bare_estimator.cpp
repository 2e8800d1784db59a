#include <harmonium/estimator.hpp>

using namespace harmonium;

class BareEstimator final : public Estimator, public Objective {
  public:
    static constexpr auto name = "bare_estimator";
    static constexpr auto summary = "The mean of -F(x), as an objective that declares no ability";

    explicit BareEstimator(const Context& context) : sums_(context.host.backend()) {}

    void gradient(Update& update, Parameters& out) override {
        sums_.sum(out, {{.phase = {update.rbm, update.data}, .weight = 1.0F / update.data.rows()}});
    }

  private:
    FreeEnergyGradient sums_;
};

HARMONIUM_PLUGIN(BareEstimator)
