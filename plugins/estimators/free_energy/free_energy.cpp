#include <harmonium/abilities/quantities.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/toolkit/deep.hpp>

using namespace harmonium;

class FreeEnergy final : public Estimator, public Measure, public Quantities {
  public:
    static constexpr auto name = "free_energy";
    static constexpr auto summary = "The mean free energy, in nats; a gap that opens between splits shows overfitting";

    explicit FreeEnergy(const Context& context) : host_(context.host) {}

    Better better() const override { return Better::neither; }
    std::string quantity(std::string_view figure) const override {
        return figure == "value" ? "free energy (nats per row)" : "";
    }
    Abilities plugin_abilities() const override {
        return {.weights = true, .masks = true, .groups = true, .depth = true, .wiring = true};
    }
    void require_applicable(const Rbm& rbm, const Split& /*split*/) const override { require_summable(rbm); }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& /*random*/) override {
        Result result{.numbers = {{"value", rows.mean(marginal_free_energies(rbm, rows, &host_))}}};
        note_approximate_gaps(result, rows);
        return result;
    }

  private:
    Host& host_;
};

HARMONIUM_PLUGIN(FreeEnergy)
