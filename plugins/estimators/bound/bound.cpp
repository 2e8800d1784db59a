#include <harmonium/inference/annealing.hpp>
#include <harmonium/machine/enumeration.hpp>
#include <harmonium/model.hpp>
#include <harmonium/toolkit/deep.hpp>

using namespace harmonium;

class Bound final : public Estimator, public Measure, public ModelMeasure {
  public:
    static constexpr auto name = "bound";
    static constexpr auto summary =
        "The mean-field lower bound on the log-likelihood, in nats; log Z is annealed unless it is cheap to enumerate";
    static constexpr std::array options{
        Option::integer("chains", 100, "the independent chains for log Z").at_least(2),
        Annealing::steps_option,
        Annealing::schedule_option,
        Annealing::base_option,
    };

    explicit Bound(const Context& context)
        : annealing_(context, name), chains_(context.options.integer("chains")),
          steps_(context.options.integer("steps")) {}

    Better better() const override { return Better::higher; }
    bool is_log_likelihood() const override { return true; }
    Abilities plugin_abilities() const override {
        return {.weights = true, .masks = true, .groups = true, .depth = true};
    }

    void require_applicable(const Rbm& rbm, const Split& split) const override {
        require_finite_partition(rbm);
        require_on_support(rbm, split);
        Annealing::require_room(rbm, chains_);
    }

    void prepare(const Rbm& /*rbm*/, Random& /*random*/) override { log_z_ = {}; }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& random) override {
        constexpr int cheap_bits = 20;
        if (log_z_.numbers.empty()) {
            log_z_ = std::min(log2_state_count(rbm.visible()), log2_state_count(rbm.hidden())) <= cheap_bits
                         ? Result{.numbers = {{"log_z", enumerated_log_z(rbm)}}}
                         : annealing_.estimate_log_z(rbm, rows.split(), chains_, random);
        }
        Result result = normalised(rows.mean(mean_field_bounds(rbm, rows, settled_mean_field_steps)));
        note_approximate_gaps(result, rows);
        return result;
    }

    void require_model(const Model& model) const override {
        if (dynamic_cast<const Variational*>(&model) == nullptr) {
            throw InputError(model.plugin_name(), " gives no variational bound; measure it with exact");
        }
    }

    void prepare_model(const Model& model, Random& random) override {
        log_z_ = dynamic_cast<const Variational&>(model).estimate_log_z(chains_, steps_, random);
    }

    Result measure_model(const Model& model, BatchLoader& rows, Random& /*random*/) override {
        return normalised(rows.mean(
            row_values(rows, std::bind_front(&Variational::log_bound, &dynamic_cast<const Variational&>(model)))));
    }

  private:
    Result normalised(double bound) const {
        Result result = log_z_;
        result.numbers["value"] = bound - log_z_.numbers.at("log_z");
        return result;
    }

    Annealing annealing_;
    int chains_;
    int steps_;
    Result log_z_;
};

HARMONIUM_PLUGIN(Bound)
