#include <algorithm>
#include <cmath>
#include <harmonium/abilities/rate_control.hpp>
#include <harmonium/abilities/review.hpp>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/schedule.hpp>
#include <numeric>

using namespace harmonium;

namespace {

struct AddLogarithms {
    View<double> sums;
    ConstMatrix values;
    HM_FN void operator()(int /*row*/, int col) const { sums[col] += math::log(values[col]); }
};

/// One element turns all log-weights into weights that sum to 1.
struct NormalizeWeights {
    Matrix weights;
    View<const double> log_weights;

    HM_FN void operator()(int /*row*/, int /*col*/) const {
        double peak = log_weights[0];
        for (int chain = 1; chain < weights.cols; ++chain) {
            peak = log_weights[chain] > peak ? log_weights[chain] : peak;
        }
        float sum = 0;
        for (int chain = 0; chain < weights.cols; ++chain) {
            weights[chain] = math::exp(static_cast<float>(log_weights[chain] - peak));
            sum += weights[chain];
        }
        for (int chain = 0; chain < weights.cols; ++chain) {
            weights[chain] /= sum;
        }
    }
};

std::array<double, 2> row_sums(const Array<double>& two_rows) {
    const std::vector<double> values = two_rows.to_host();
    const auto middle = values.begin() + two_rows.cols();
    return {std::accumulate(values.begin(), middle, 0.0), std::accumulate(middle, values.end(), 0.0)};
}

/// A learning rate that tunes itself (Cho, Raiko, Ilin 2011). It stands in for a config's objective, to which it hands
/// each update on. With θ' the end of the last step from θ, it asks whether a longer step would have raised
///
///     -mean over the next batch of F_θ'(x)  -  log mean over that step's samples of exp(F_θ(x) - F_θ'(x))
///
/// and multiplies or divides the rate by 1.01. It takes the derivative along the step, since 1% of a small step is
/// lost to rounding. That score cannot see chains that run away, so a gradient whose squared length is three times
/// the usual one halves the rate. A schedule multiplies the tuned rate, and each step is judged as if it had not.
class AdaptiveRate final : public Estimator, public Objective {
  public:
    /// The tuning starts at the config's rate, and stays at or under `max_rate`. Throws an InputError if the
    /// training has no samples to judge a step by.
    static const AdaptiveRate& install(TrainingConfig& config, float max_rate);

    /// The tuned rate, before any schedule.
    float rate() const { return rate_; }

    Abilities plugin_abilities() const override { return estimator_->plugin_abilities(); }
    bool uses_sampler() const override { return true; }
    void start(const Rbm& rbm) override;
    /// It waits for the device.
    void gradient(Update& update, Parameters& out) override;
    void state(State& state) override;

  private:
    /// The last step and its samples, with room to try it again.
    struct Trial {
        Trial(const Rbm& like, int chains);

        Rbm rbm;
        Parameters origin;
        Parameters step;
        /// The objective's at the origin, and then the score's at the step's end.
        Parameters gradient;
        Batch data;
        Batch samples;
        /// F of each sample at the origin, plus the logarithm of any weight of its own.
        Array<double> log_weights;
        Array<float> weights;
        /// The derivative along the step at its start and at its end, by the rows of the three arrays of parameters.
        Array<double> slopes;
        FreeEnergyGradient sums;
    };

    AdaptiveRate(TrainingConfig& config, float max_rate);
    /// Gives the factor for the rate.
    float judge_last_step(const Update& update);
    void remember(const Update& update, const Parameters& gradient);

    std::unique_ptr<Estimator> estimator_;
    Objective& objective_;
    int chains_;
    float max_rate_;
    float rate_;
    /// The share of the tuned rate that the last step took.
    float share_ = 0;
    /// What the last gradient's variance is in proportion to, and a running mean of its squared length over that.
    float noise_ = 0;
    double usual_steepness_ = 0;
    std::unique_ptr<Trial> trial_;
};

const AdaptiveRate& AdaptiveRate::install(TrainingConfig& config, float max_rate) {
    const auto* objective = dynamic_cast<const Objective*>(config.estimator.get());
    if (objective == nullptr || !objective->uses_sampler() || !config.sampler || !config.optimizer) {
        throw InputError("an adaptive rate judges each step by a sampler's chains, and ",
                         objective != nullptr ? config.estimator->plugin_name() : "this model",
                         " trains without a sampler; use a linear schedule");
    }
    if (config.sampler->weighs_samples()) {
        throw InputError("an adaptive rate cannot reweigh the samples of ", config.sampler->plugin_name(),
                         ", which have weights of their own; use a linear schedule, or another sampler");
    }
    if (dynamic_cast<const UpdateReview*>(config.sampler.get()) != nullptr) {
        throw InputError("an adaptive rate cannot judge steps that ", config.sampler->plugin_name(),
                         " may take back, and that sampler lowers the rate itself; use a linear schedule");
    }
    if (!(config.rate > 0)) {
        throw InputError("an adaptive rate cannot grow from 0; start it at a rate such as 0.01");
    }
    std::unique_ptr<AdaptiveRate> own(new AdaptiveRate(config, max_rate));
    filter_rate(config, [&tuner = *own, first = config.rate](float rate) {
        tuner.share_ = rate / first;
        return tuner.share_ * tuner.rate_;
    });
    const AdaptiveRate& installed = *own;
    config.estimator = std::move(own);
    return installed;
}

AdaptiveRate::AdaptiveRate(TrainingConfig& config, float max_rate)
    : estimator_(std::move(config.estimator)), objective_(dynamic_cast<Objective&>(*estimator_)),
      chains_(config.chains), max_rate_(max_rate), rate_(std::min(config.rate, max_rate)) {
    detail::named(this, estimator_->plugin_name());
}

AdaptiveRate::Trial::Trial(const Rbm& like, int chains)
    : rbm(like.clone()), origin(like), step(like), gradient(like), data(like, 0), samples(like, chains),
      log_weights(like.backend(), chains), weights(like.backend(), chains),
      slopes(like.backend(), 2, origin.weights.rows() + origin.visible.rows() + origin.hidden.rows()),
      sums(like.backend()) {
    fill(like.backend(), samples.visible, 0);
    fill(like.backend(), log_weights, 0);
}

void AdaptiveRate::start(const Rbm& rbm) {
    objective_.start(rbm);
    trial_ = std::make_unique<Trial>(rbm, chains_);
}

void AdaptiveRate::gradient(Update& update, Parameters& out) {
    // A smaller share of a step is too much rounding to scale up.
    constexpr float least_share = 0.01F;
    constexpr float least_rate = 1e-12F;
    if (share_ >= least_share && noise_ > 0) {
        rate_ = std::min(std::max(rate_ * judge_last_step(update), least_rate), max_rate_);
    }
    objective_.gradient(update, out);
    remember(update, out);
}

float AdaptiveRate::judge_last_step(const Update& update) {
    Backend& backend = update.rbm.backend();
    Trial& trial = *trial_;
    trial.step.combine(1, update.rbm.parameters, -1, trial.origin);
    const auto find_slopes = [&](int end) {
        int first = 0;
        for (const auto part : {&Parameters::weights, &Parameters::visible, &Parameters::hidden}) {
            const ConstMatrix step = trial.step.*part;
            dot_rows(backend, {trial.slopes.view().row(end).col_range(first, step.rows)}, step, trial.gradient.*part);
            first += step.rows;
        }
    };
    find_slopes(0);
    trial.rbm.parameters.combine(1, trial.origin, 1 / share_, trial.step);
    trial.data.resize(update.data.rows());
    copy(backend, trial.data.visible, update.data.visible);
    trial.data.weigh_like(update.data);
    for (Batch* batch : {&trial.data, &trial.samples}) {
        trial.rbm.update_inputs(*batch);
        trial.rbm.update_means(*batch);
    }
    trial.rbm.free_energy(trial.samples, {.out = trial.log_weights, .scale = -1, .add = true});
    for_each(backend, {1, 1, chains_}, NormalizeWeights{trial.weights, trial.log_weights});
    trial.sums.sum(trial.gradient, {{{trial.rbm, trial.data}, 1 / static_cast<float>(trial.data.rows())},
                                    {{trial.rbm, trial.samples}, -1, trial.weights}});
    find_slopes(1);
    const auto [at_start, at_end] = row_sums(trial.slopes);
    // The slope at the start is the rate times the gradient's squared length, in the step's own metric.
    const double steepness = at_start / (share_ * rate_ * noise_);
    // A step that gains under a nat is too short to blame, however the noise has fallen.
    const bool runs_away = at_start > 1 && usual_steepness_ > 0 && steepness > 3 * usual_steepness_;
    usual_steepness_ += (usual_steepness_ > 0 ? 0.05 : 1) * (steepness - usual_steepness_);
    constexpr float growth = 1.01F;
    return runs_away ? 0.5F : at_end >= 0 ? growth : 1 / growth;
}

void AdaptiveRate::remember(const Update& update, const Parameters& gradient) {
    if (update.samples == nullptr || update.samples->rows() != chains_) {
        throw RunError("an adaptive rate needs one sample for each chain, which ", plugin_name(), " and ",
                       update.sampler->plugin_name(), " have not gathered; use a linear schedule");
    }
    Backend& backend = update.rbm.backend();
    Trial& trial = *trial_;
    trial.origin.assign(update.rbm.parameters);
    trial.gradient.assign(gradient);
    // A short or heavy batch has a longer step by its nature, which must not pass for chains that run away.
    noise_ = update.data.mass * (1 / static_cast<float>(update.data.rows()) + 1 / static_cast<float>(chains_));
    // The samples' own inputs may come from other parameters, such as fast weights.
    copy(backend, trial.samples.visible, update.samples->visible);
    update.rbm.update_inputs(trial.samples);
    update.rbm.free_energy(trial.samples, {trial.log_weights});
    if (update.samples->weighted()) {
        for_each(backend, {1, chains_}, AddLogarithms{trial.log_weights, update.samples->weights});
    }
}

void AdaptiveRate::state(State& state) {
    estimator_->state(state);
    State own = state.child("adaptive");
    own.field("rate", rate_);
    own.field("share", share_);
    own.field("noise", noise_);
    own.field("usual_steepness", usual_steepness_);
    own.field("origin", trial_->origin);
    own.field("gradient", trial_->gradient);
    own.field("samples", trial_->samples.visible);
    own.field("log_weights", trial_->log_weights);
}

} // namespace

class Adaptive final : public Schedule {
  public:
    static constexpr auto name = "adaptive";
    static constexpr auto summary = "The rate tunes itself (Cho, Raiko, Ilin 2011), and falls evenly from there";
    static constexpr std::array options{
        Option::real("max_rate", 1, "the cap on the tuned rate").above(0).at_most(1e30),
    };

    explicit Adaptive(const Context& context) : max_rate_(static_cast<float>(context.options.real("max_rate"))) {}

    double share(double left) const override { return left; }
    void install(TrainingConfig& config) override { tuner_ = &AdaptiveRate::install(config, max_rate_); }

    Result diagnostics() const override {
        if (tuner_ == nullptr) {
            return {};
        }
        Result result{.numbers = {{"rate", tuner_->rate()}}};
        if (tuner_->rate() < 1e-6F) {
            result.warnings.push_back(text("the adaptive rate has fallen to ", tuner_->rate(),
                                           ", at which nothing is learned. It judges by the likelihood alone, so with "
                                           "penalties or a hybrid objective use a linear schedule"));
        }
        return result;
    }

  private:
    float max_rate_;
    /// The model owns it.
    const AdaptiveRate* tuner_ = nullptr;
};

HARMONIUM_PLUGIN(Adaptive)
