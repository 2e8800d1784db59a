#include <harmonium/abilities/conditional.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/inference.hpp>
#include <harmonium/model.hpp>
#include <harmonium/sampler.hpp>
#include <harmonium/toolkit/deep.hpp>

using namespace harmonium;

class Likelihood final : public Estimator, public Objective, public Measure, public UsesInference, public ModelMeasure {
  public:
    static constexpr auto name = "likelihood";
    static constexpr auto summary =
        "The log-likelihood, in nats: its gradient by a sampler's chains, its value by the inference";

    explicit Likelihood(const Context& context) : host_(context.host) {}

    bool uses_sampler() const override { return true; }
    bool only_gathers() const override { return true; }
    Abilities plugin_abilities() const override {
        return {.weights = true, .masks = true, .groups = true, .depth = true, .passes = true, .wiring = true};
    }

    void gradient(Update& update, Parameters& out) override {
        const Phase model = update.sampler->advance(update.rbm, &update.data, update.random);
        update.statistics.gather(update, model, out, 1, false);
    }

    Better better() const override { return Better::higher; }
    bool is_log_likelihood() const override { return true; }
    void prepare(const Rbm& /*rbm*/, Random& /*random*/) override { log_z_.reset(); }
    void use(const Rbm& /*rbm*/, const Particles& particles, Random& /*random*/) override { log_z_ = particles.log_z; }

    void require_measurable(const Rbm& rbm, const Split& split) const override {
        require_finite_partition(rbm);
        require_summable(rbm);
        require_on_support(rbm, split);
    }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& random) override {
        if (!log_z_) {
            require_measurable(rbm, rows.split());
            log_z_ = infer_by_default(host_, rbm, rows.split(), {}, random).log_z;
        }
        Result result = marginal_log_likelihood(rbm, rows, log_z_->value, &host_);
        result.numbers["stderr"] = log_z_->error;
        if (!std::isnan(log_z_->pareto_k)) {
            result.numbers["pareto_k"] = log_z_->pareto_k;
        }
        if (!log_z_->settled()) {
            result.warnings.push_back(log_z_->warning());
        }
        return result;
    }

    void require_model(const Model& model) const override {
        if (dynamic_cast<const Conditional*>(&model) == nullptr) {
            throw InputError(model.plugin_name(), " is no RBM; measure it with exact",
                             dynamic_cast<const Variational*>(&model) != nullptr ? " or bound" : "");
        }
    }

    Result measure_model(const Model& model, BatchLoader& rows, Random& /*random*/) override {
        Result result{
            .numbers = {{"value", rows.mean(dynamic_cast<const Conditional&>(model).log_probabilities(rows))}}};
        if (rows.unsettled_rows > 0) {
            result.warnings.push_back(text("log Z has not settled for ", rows.unsettled_rows, " of ", rows.count(),
                                           " rows, so their likelihood may be too high"));
        }
        return result;
    }

  private:
    Host& host_;
    std::optional<Estimate> log_z_;
};

HARMONIUM_PLUGIN(Likelihood)
