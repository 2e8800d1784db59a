#include "factor_analysis.hpp"
#include "pair_start.hpp"

#include <algorithm>
#include <harmonium/machine/factors.hpp>
#include <harmonium/machine/pairing.hpp>
#include <harmonium/toolkit/bipartite_model.hpp>
#include <harmonium/toolkit/inference.hpp>

using namespace harmonium;

class RestrictedMachine final : public BipartiteModel {
  public:
    static constexpr auto name = "rbm";
    static constexpr auto summary = "A restricted Boltzmann machine, with labels if asked";
    static constexpr std::array options{
        Option::flag("labels", false, "add a softmax group for the classes"),
        Option::flag("allow_unbounded", false, "train even where Z can be infinite"),
        Option::plugin("visible", Kind::unit, "bernoulli", "the units that hold the data"),
        Option::plugin("hidden", Kind::unit, "bernoulli", "the hidden units"),
        Option::integer("factors", 0, "Gaussian hidden units beside the others, for linear correlations")
            .at_least(0)
            .at_most(256),
        Option::real("init.weights", automatic,
                     "the first weights' standard deviation; by default 20 over their number, from 0.01 to 0.3")
            .at_least(0)
            .at_most(1e12),
        Option::real("init.tau", 0.1, "the first mixture weight of a hidden unit over Gaussian units").above(0),
        Option::real("init.pairs", 0,
                     "the share of the hidden units that may start on two columns that clearly go together")
            .at_least(0)
            .at_most(1),
        gap_sweeps_option,
    };

    explicit RestrictedMachine(const Context& context) : BipartiteModel(context), options_(context.options) {}

    Abilities plugin_abilities() const override {
        return {.weights = true, .masks = true, .groups = true, .passes = true};
    }

    void build(const DataShape& shape) override {
        const int units =
            options_.has("hidden.units") ? options_.integer("hidden.units") : std::clamp(shape.width, 16, 500);
        std::vector<Group> visible = data_groups(shape, options_);
        if (shape.classes > 0) {
            visible.push_back({"label", "softmax", host().create<Unit>("softmax"), shape.classes});
        }
        std::vector<Group> hidden{
            {"hidden", options_.text("hidden"), host().create_part<Unit>(options_, "hidden"), units}};
        if (const int factors = options_.integer("factors"); factors > 0) {
            hidden.push_back({std::string(factors_role), "gaussian",
                              host().create<Unit>("gaussian", {{"sigma_rate", "0"}}), factors});
        }
        // Among many weights some leave the saddle at zero soon, and a few would stay there long.
        const double weights = static_cast<double>(Layer(visible).size()) * std::max(units, 1);
        spread_ = options_.has("init.weights") ? options_.real("init.weights")
                                               : std::clamp(std::round(2000 / weights) / 100, 0.01, 0.3);
        build_machine(std::move(visible), std::move(hidden), {spread_, options_.real("init.tau")});
    }

    Result initialize(const TrainingData& data, Random random) override {
        Result result = BipartiteModel::initialize(data, random);
        if (const auto most = static_cast<int>(options_.real("init.pairs") * hidden_units()); most > 0) {
            start_at_pairs(machine(), data.split, most, random.branch("pairs"));
        }
        if (factors_of(machine()) != nullptr) {
            start_as_factor_analysis(machine(), data.split);
        }
        return result;
    }

    Settings settled_options() const override {
        return {{"hidden.units", text(hidden_units())}, {"init.weights", text(spread_)}};
    }

    std::string shape_text() const override {
        const Rbm& rbm = machine();
        return text(data_text(), rbm.labels() != nullptr ? text(" and ", rbm.labels()->size, " classes") : "", " x ",
                    hidden_units(), " ", options_.text("hidden"),
                    factors_of(rbm) != nullptr ? text(" and ", factors_of(rbm)->size, " factors") : "");
    }

    void require_trainable() const override {
        if (const auto pair = unbounded_pair(machine()); pair && !options_.flag("allow_unbounded")) {
            throw options_.error(machine().hidden().groups().front().unit->support().bounded() ? "factors" : "hidden",
                                 *pair,
                                 " are both unbounded, so Z is infinite once the weights grow, and the "
                                 "model is then no distribution; use bounded units on one side, or set ",
                                 options_.path("allow_unbounded"), " true");
        }
    }

    Rows transform(const Rows& rows) const override {
        const Split split{"the rows", rows};
        BatchLoader loader(machine().backend(), split);
        return hidden_means(machine(), loader);
    }

  private:
    int hidden_units() const { return machine().hidden().groups().front().size; }

    Options options_;
    double spread_ = 0;
};

HARMONIUM_PLUGIN(RestrictedMachine)
