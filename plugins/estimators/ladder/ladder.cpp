#include <cmath>
#include <harmonium/estimator.hpp>
#include <harmonium/inference/population.hpp>
#include <harmonium/toolkit/deep.hpp>

using namespace harmonium;

class Ladder final : public Estimator, public Measure {
  public:
    static constexpr auto name = "ladder";
    static constexpr auto summary =
        "The log-likelihood, in nats, by Bennett's method along the models that the sampler ptt has saved";
    static constexpr std::array options{
        Option::integer("chains", 200, "the chains that climb the ladder together").at_least(2),
        Option::integer("steps", 500, "the sweeps from the first rung to the model; at least one for each rung")
            .at_least(1),
    };

    explicit Ladder(const Context& context)
        : host_(context.host), chains_(context.options.integer("chains")), steps_(context.options.integer("steps")) {}

    Better better() const override { return Better::higher; }
    bool is_log_likelihood() const override { return true; }
    Abilities plugin_abilities() const override {
        return {.weights = true, .masks = true, .groups = true, .depth = true, .wiring = true};
    }

    void require_applicable(const Rbm& rbm, const Split& split) const override {
        require_finite_partition(rbm);
        require_summable(rbm);
        require_on_support(rbm, split);
        Population::require_room(rbm, chains_);
    }

    void prepare(const Rbm& rbm, Random& random) override {
        SavedRungs ladder = ladder_to(rbm);
        Population population(rbm, chains_, Population::Ratio::bennett);
        population.climb(ladder, steps_, random, [this](int done) { host_.progress(name, done, steps_); });
        const double error = std::sqrt(population.variance());
        estimate_ = {.numbers = {{"log_z", population.log_z()},
                                 {"stderr", error},
                                 {"rungs", static_cast<double>(ladder.rungs.size() - 1)},
                                 {"length", ladder.length()},
                                 {"effective_families", population.fewest_families()}}};
        if (const bool has_mixed = error <= 1 && population.fewest_families() >= 4; !has_mixed) {
            estimate_.warnings.push_back(
                text("the chains of ladder have not mixed: an effective ", tenths(population.fewest_families()), " of ",
                     chains_, " took over from the rest, and the standard error is ", tenths(error),
                     " nats, so the estimate may be too high by more than that; use more steps and chains"));
        }
        if (!rbm.rungs) {
            estimate_.warnings.emplace_back(
                "this model has no saved ladder, so ladder took the straight way from independent units, which can "
                "miss a far mode; measure with likelihood, or train with the sampler ptt");
        }
    }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& random) override {
        Result result = estimate_;
        const double log_z = estimate_.numbers.at("log_z");
        result.merge(marginal_log_likelihood(rbm, rows, log_z, &host_));
        if (const double excess = floor_near(rbm, rows, random) - log_z;
            excess > 0.1 + 4 * estimate_.numbers.at("stderr")) {
            result.warnings.push_back(
                text("the chains of ladder have missed a mode: states near these rows alone "
                     "outweigh its Z, so the estimate is too high by ",
                     tenths(excess), " nats or more; use more steps and chains, or train with ptt at a lower rate"));
        }
        return result;
    }

  private:
    static double tenths(double value) { return std::round(value * 10) / 10; }

    /// From as many of the rows as there are chains, evenly spaced.
    double floor_near(const Rbm& rbm, const BatchLoader& rows, Random& random) const {
        std::vector<int> chosen = evenly_spaced(chains_, rows.count());
        for (int& row : chosen) {
            row = rows.order()[row];
        }
        const Split few = rows.split().select(chosen);
        Batch batch(rbm, 0);
        BatchLoader(rbm.backend(), few).load(rbm, 0, few.rows.count(), batch);
        return log_z_floor(rbm, batch.visible, random);
    }

    Host& host_;
    int chains_;
    int steps_;
    Result estimate_;
};

HARMONIUM_PLUGIN(Ladder)
