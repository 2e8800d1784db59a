#include <harmonium/estimator.hpp>

using namespace harmonium;

class Unnormalised final : public Estimator, public Measure, public Objective {
  public:
    static constexpr auto name = "frozen_estimator";
    static constexpr auto summary = "The mean of -F(x)";

    explicit Unnormalised(const Context& context) : sums_(context.host.backend()) {}

    void require_applicable(const Rbm& rbm, const Split& split) const override {
        if (rbm.labels() != nullptr) {
            throw InputError(name, " takes no labels; remove them");
        }
        require_in_range(rbm, split);
    }

    Better better() const override { return Better::higher; }

    Result measure(const Rbm& rbm, Feed& rows, Random& /*random*/) override {
        return {.numbers = {{"value", -mean_of(free_energies(rbm, rows))}}};
    }

    void gradient(Update& update, Parameters& out) override {
        sums_.sum(out, {{.phase = {update.rbm, update.data}, .weight = 1.0F / update.data.rows()}});
    }

  private:
    FreeEnergyGradient sums_;
};

HARMONIUM_PLUGIN(Unnormalised)
