#include <algorithm>
#include <bit>
#include <cmath>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/inference/annealing.hpp>
#include <harmonium/machine/enumeration.hpp>
#include <harmonium/machine/gaussian.hpp>
#include <numeric>

using namespace harmonium;

/// A Gaussian-binary RBM is a mixture of the Gaussians N(b + W h, σ²), with the weights p(h). A component's
/// order is its number of active hidden units, and the anchor is that of order 0.
class Mixture final : public Estimator, public Measure, public Quantities {
  public:
    static constexpr auto name = "mixture";
    static constexpr auto summary =
        "A Gaussian-binary model as a mixture: the weights of its anchor, first-order components and orders";
    static constexpr std::array options{
        Option::integer("exact_units", 25, "with more hidden units than this, Z comes from annealing, without orders")
            .at_least(0)
            .at_most(30),
        Option::integer("chains", 100, "the annealed chains").at_least(2),
        Annealing::steps_option,
        Annealing::schedule_option,
        Annealing::base_option,
    };

    explicit Mixture(const Context& context)
        : host_(context.host), annealing_(context, name), exact_units_(context.options.integer("exact_units")),
          chains_(context.options.integer("chains")) {}

    Better better() const override { return Better::neither; }
    std::string quantity(std::string_view figure) const override {
        return figure == "value" ? "the anchor's weight (fraction)" : "";
    }

    void require_applicable(const Rbm& rbm, const Split& /*split*/) const override {
        Annealing::require_room(rbm, chains_);
        const Group& hidden = rbm.hidden().groups().front();
        const Support support = hidden.unit->support();
        if (!is_gaussian(rbm.backend(), rbm.data_units()) || support.values != 2 || support.one_hot) {
            throw InputError("mixture needs visible units on all reals and two-valued hidden units, but these are ",
                             rbm.data_units().type, " and ", hidden.type, "; use activity");
        }
    }

    void prepare(const Rbm& rbm, Random& random) override {
        const Rbm by_hidden = rbm.transposed();
        result_ = rbm.hidden().size() <= exact_units_ ? weigh_orders(by_hidden)
                                                      : annealing_.estimate_log_z(rbm, {}, chains_, random);
        std::vector<double> weights = low_order_log_weights(by_hidden);
        result_.numbers["log_anchor"] = weights.back() - result_.numbers.at("log_z");
        normalise(weights, result_.numbers.at("log_z"));
        result_.numbers["value"] = weights.back();
        if (result_.numbers.contains("stderr")) {
            result_.numbers["stderr"] *= weights.back();
        }
        weights.pop_back();
        result_.numbers["first_order"] = std::accumulate(weights.begin(), weights.end(), 0.0);
        result_.series["components"] = weights;
    }

    Result measure(const Rbm& /*rbm*/, BatchLoader& /*rows*/, Random& /*random*/) override { return result_; }

  private:
    static void normalise(std::vector<double>& log_weights, double log_z) {
        for (double& weight : log_weights) {
            weight = std::exp(weight - log_z);
        }
    }

    /// log p(h) + log Z with each unit active alone, and then with none.
    static std::vector<double> low_order_log_weights(const Rbm& by_hidden) {
        const int units = by_hidden.visible().size();
        const Support support = by_hidden.data_units().unit->support();
        std::vector<float> values(static_cast<std::size_t>(units + 1) * units, support.low);
        const Matrix states = view_of(values, units + 1, units);
        for (int unit = 0; unit < units; ++unit) {
            states(unit, unit) = support.high;
        }
        Batch batch(by_hidden, states.rows);
        Array<double> log_weights(by_hidden.backend(), states.rows);
        batch.visible.assign(states);
        by_hidden.update_inputs(batch);
        by_hidden.free_energy(batch, {.out = log_weights, .scale = -1});
        return log_weights.to_host();
    }

    /// The order of a state is the count of ones in its number.
    Result weigh_orders(const Rbm& by_hidden) const {
        VisibleStates states(by_hidden);
        std::vector<double> orders(by_hidden.visible().size() + 1, -HUGE_VAL);
        for (std::int64_t number = 0; number < states.count();) {
            for (const double log_weight : download(by_hidden.backend(), states.load(by_hidden, number))) {
                double& order = orders[std::popcount(static_cast<std::uint64_t>(number++))];
                order = std::max(order, log_weight) + std::log1p(std::exp(-std::abs(order - log_weight)));
            }
            host_.progress(name, number, states.count());
        }
        const double log_z = log_sum_exp(orders);
        normalise(orders, log_z);
        return {.numbers = {{"log_z", log_z}}, .series = {{"orders", orders}}};
    }

    Host& host_;
    Annealing annealing_;
    int exact_units_;
    int chains_;
    Result result_;
};

HARMONIUM_PLUGIN(Mixture)
