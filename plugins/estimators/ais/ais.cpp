#include <harmonium/estimator.hpp>
#include <harmonium/inference/annealing.hpp>
#include <harmonium/toolkit/deep.hpp>

using namespace harmonium;

class Ais final : public Estimator, public Measure {
  public:
    static constexpr auto name = "ais";
    static constexpr auto summary =
        "The log-likelihood, in nats, by annealed importance sampling; it tends to overstate";
    static constexpr std::array options{
        Option::integer("chains", 100, "the independent chains").at_least(2),
        Annealing::steps_option,
        Annealing::schedule_option,
        Annealing::base_option,
    };

    explicit Ais(const Context& context)
        : host_(context.host), annealing_(context, name), chains_(context.options.integer("chains")),
          needs_rows_(context.options.text("base") == "clusters") {}

    Better better() const override { return Better::higher; }
    bool is_log_likelihood() const override { return true; }
    Tendency tendency() const override { return Tendency::overstates; }
    Abilities plugin_abilities() const override {
        return {.weights = true, .masks = true, .groups = true, .depth = true, .wiring = true};
    }

    void require_applicable(const Rbm& rbm, const Split& split) const override {
        require_finite_partition(rbm);
        require_summable(rbm);
        require_on_support(rbm, split);
        Annealing::require_room(rbm, chains_);
    }

    void prepare(const Rbm& rbm, Random& random) override {
        estimate_ = needs_rows_ ? std::nullopt : std::optional(annealing_.estimate_log_z(rbm, {}, chains_, random));
    }

    /// The first split shows the clusters, and all share its log Z.
    Result measure(const Rbm& rbm, BatchLoader& rows, Random& random) override {
        if (!estimate_) {
            estimate_ = annealing_.estimate_log_z(rbm, rows.split(), chains_, random);
        }
        Result result = *estimate_;
        result.merge(marginal_log_likelihood(rbm, rows, estimate_->numbers.at("log_z"), &host_));
        return result;
    }

  private:
    Host& host_;
    Annealing annealing_;
    int chains_;
    bool needs_rows_;
    std::optional<Result> estimate_;
};

HARMONIUM_PLUGIN(Ais)
