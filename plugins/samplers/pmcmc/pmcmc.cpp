#include "own_push.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>

using namespace harmonium;

/// The entries of the vector of diagnostics, each a mean over about the last hundred updates.
enum Figure : std::uint8_t { effective_size, lowest_effective_size, weight_power };

/// One element turns all log-weights into running sums of weights, and draws the shift of a systematic comb. If fewer
/// than `least_size()` chains would be effective, it first raises the weights to the power that leaves so many.
struct Accumulate {
    static constexpr Draws draws{.uniforms = 1};
    View<double> weights;
    Matrix shift;
    Matrix figures;
    float recent_weight;
    float least_share;
    pmcmc::Agreement agreement;

    /// Momentum β repeats much of a step in the next ones, and so weighs the same chains down again and again. Their
    /// log-weights' variance adds up (1 + β) / (1 - β) times as fast, so that much less may be lost in each update.
    HM_FN float least_size() const {
        const float beta = math::sqrt(math::max(1 - static_cast<float>(agreement.fresh()), 0));
        const float lost = (1 - least_share) * (least_share > 0 ? (1 - beta) / (1 + beta) : 1);
        return (1 - lost) * static_cast<float>(weights.cols);
    }

    HM_FN double weight(int chain, double peak, float power) const {
        return math::exp(power * static_cast<float>(weights[chain] - peak));
    }

    HM_FN float size_at(double peak, float power) const {
        double sum = 0;
        double squares = 0;
        for (int chain = 0; chain < weights.cols; ++chain) {
            const double own = weight(chain, peak, power);
            sum += own;
            squares += own * own;
        }
        return static_cast<float>(sum * sum / squares);
    }

    HM_FN float flattening_power(double peak, float least) const {
        float power = 0;
        for (int bit = 1; bit <= 12; ++bit) {
            const float higher = power + 1 / static_cast<float>(1 << bit);
            power = size_at(peak, higher) >= least ? higher : power;
        }
        return power;
    }

    HM_FN void operator()(int /*row*/, int /*col*/, Noise noise) const {
        double peak = weights[0];
        for (int chain = 1; chain < weights.cols; ++chain) {
            peak = weights[chain] > peak ? weights[chain] : peak;
        }
        const float size = size_at(peak, 1);
        const float least = least_size();
        const float power = size < least ? flattening_power(peak, least) : 1;
        double sum = 0;
        for (int chain = 0; chain < weights.cols; ++chain) {
            sum += weight(chain, peak, power);
            weights[chain] = sum;
        }
        shift[0] = noise.uniform();
        figures[effective_size] += recent_weight * (size - figures[effective_size]);
        // The first few updates are no stretch of the run, and flattening makes them harmless.
        if (least_share == 0 || recent_weight < 0.02F) {
            figures[lowest_effective_size] = math::min(figures[effective_size], figures[lowest_effective_size]);
        }
        figures[weight_power] += recent_weight * (power - figures[weight_power]);
    }
};

/// A new chain descends from the first old one whose running sum reaches its point.
struct DrawAncestors {
    static constexpr Draws draws{.uniforms = 1};
    View<int> ancestors;
    View<const double> sums;
    ConstMatrix shift;
    bool systematic;

    HM_FN void operator()(int /*row*/, int chain, Noise noise) const {
        const double share = systematic ? (chain + static_cast<double>(shift[0])) / sums.cols : noise.uniform();
        const double point = share * sums[sums.cols - 1];
        int low = 0;
        for (int high = sums.cols - 1; low < high;) {
            const int middle = low + (high - low) / 2;
            if (sums[middle] < point) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        ancestors[chain] = low;
    }
};

class Pmcmc final : public Sampler, public StepReader, public Quantities {
  public:
    static constexpr auto name = "pmcmc";
    static constexpr auto summary = "A particle filter over tempered chains; above T = 1 it trains too sharp a model";
    static constexpr double usual_share = 0.9;
    static constexpr std::array options{
        Option::real("max_temperature", 1.1, "the chains' temperatures are evenly spaced from 1 to this")
            .at_least(1)
            .at_most(1e30),
        Option::choice("weights", "held_out", "model tempered held_out",
                       "weigh a chain by the change of the model's free energy, of that at its own temperature, or of "
                       "the model's without the chain's own push on the parameters"),
        Option::real("effective_share", usual_share,
                     "held_out flattens the weights until this share of the chains is effective")
            .at_least(0)
            .at_most(1),
        Option::choice("resampling", "systematic", "multinomial systematic",
                       "independent draws, or an evenly spaced comb, which loses fewer chains"),
        Tempering::option("uniform"),
    };

    explicit Pmcmc(const Context& context)
        : options_(context.options), steps_(context.options.integer("steps")),
          max_temperature_(static_cast<float>(context.options.real("max_temperature"))),
          tempered_weights_(context.options.text("weights") == "tempered"),
          held_out_(context.options.text("weights") == "held_out"),
          least_share_(held_out_ ? static_cast<float>(context.options.real("effective_share")) : 0),
          systematic_(context.options.text("resampling") == "systematic"), host_(context.host),
          backend_(context.host.backend()), tempering_(context) {
        if (!held_out_ && options_.real("effective_share") != usual_share) {
            context.host.notice(text(options_.path("effective_share"), " applies only with weights held_out"));
        }
    }

    void start(const Rbm& rbm, int chains, Random& random) override {
        if (own_push_ != nullptr && rbm.wiring() != nullptr) {
            host_.notice(text("tied weights do not show a chain's own push, so pmcmc does not resample; set ",
                              options_.path("weights"), " to model"));
            resamples_ = false;
        }
        chains_ = Batch(rbm, chains);
        resampled_ = Batch(rbm, chains);
        rbm.draw_base(chains_, random);
        std::vector<float> betas = evenly_spaced(1, max_temperature_, chains);
        for (float& beta : betas) {
            beta = 1 / beta;
        }
        betas_.assign(betas);
        weights_.resize(chains);
        ancestors_.resize(chains);
        figures_.assign(std::vector{static_cast<float>(chains), static_cast<float>(chains), 1.0F});
    }

    void join(TrainingConfig& config) override {
        if (!held_out_) {
            return;
        }
        auto* gradient = dynamic_cast<OffsetGradient*>(config.statistics.get());
        const auto* coordinates = dynamic_cast<const Coordinates*>(config.statistics.get());
        if (gradient == nullptr || coordinates == nullptr) {
            host_.notice(
                text("the statistics ", config.statistics->plugin_name(),
                     " do not show a chain's own push on the parameters, so pmcmc does not resample; make them "
                     "an OffsetGradient, or set ",
                     options_.path("weights"), " to model"));
            resamples_ = false;
            return;
        }
        auto push = std::make_unique<pmcmc::OwnPush>(backend_, std::move(config.optimizer), *gradient, *coordinates);
        own_push_ = push.get();
        config.optimizer = std::move(push);
    }

    void gathered(const Update& update, float weight) override { gradient_weight_ = weight * update.data.mass; }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        const InverseTemperature beta = tempering_.at(rbm, betas_);
        for (int step = 0; step < steps_; ++step) {
            rbm.sweep(chains_, random, beta);
        }
        rbm.free_energy(chains_, {weights_}, tempered_weights_ ? beta : InverseTemperature());
        return {rbm, chains_};
    }

    /// Resamples by exp(F_θ(x) - F_θ'(x)). The inputs that this takes also serve the next sweep.
    void after_update(const Step& step, Random& random) override {
        const Rbm& rbm = step.rbm;
        const bool resamples = resamples_ && (own_push_ == nullptr || own_push_->is_ready());
        const bool has_pushed = held_out_ && resamples && gradient_weight_ != 0;
        if (has_pushed) {
            if (own_push_ == nullptr) {
                throw RunError(
                    "pmcmc with weights held_out must know its training; call introduce_sampler on the config");
            }
            own_push_->find_pushes(step, chains_, gradient_weight_);
        }
        rbm.update_inputs(chains_);
        // Clamped chains each have a distribution of their own, so none can stand in for another.
        if (chains_.masked() || !resamples) {
            return;
        }
        rbm.free_energy(chains_, {.out = weights_, .scale = -1, .add = true},
                        tempered_weights_ ? tempering_.at(rbm, betas_) : InverseTemperature());
        if (has_pushed) {
            own_push_->give_back(weights_);
        }
        for_each(backend_, {1, 1, chains_.rows()}, random,
                 Accumulate{weights_, shift_, figures_, recent_.next_weight(), least_share_,
                            own_push_ != nullptr ? own_push_->agreement() : pmcmc::Agreement()});
        for_each(backend_, {1, chains_.rows()}, random, DrawAncestors{ancestors_, weights_, shift_, systematic_});
        resampled_.select(chains_, ancestors_);
        std::swap(chains_, resampled_);
    }

    Result diagnostics() const override {
        const std::vector<float> figures = figures_.to_host();
        Result result{.numbers = {{"effective_sample_size", figures[effective_size]},
                                  {"lowest_effective_sample_size", figures[lowest_effective_size]}}};
        if (held_out_) {
            result.numbers["weight_power"] = figures[weight_power];
        }
        // Flattened weights do no harm until little is left of them.
        if (figures[lowest_effective_size] <
            (least_share_ >= 0.5F ? 0.1F : 0.5F) * static_cast<float>(chains_.rows())) {
            result.warnings.push_back(
                text("the weights of pmcmc have degenerated: for a stretch of the run only ",
                     std::lround(figures[lowest_effective_size]), " of its ", chains_.rows(), " chains were effective",
                     held_out_ ? " before the flattening; lower the rate"
                               : "; set weights held_out and resampling systematic, or lower the rate"));
        }
        return result;
    }

    std::string quantity(std::string_view figure) const override {
        return figure == "weight_power" ? "power that flattens the weights" : "effective sample size (chains)";
    }

    void clamp(const Rbm& rbm, const Batch& given, Random& /*random*/) override {
        chains_.clamp(given);
        rbm.update_inputs(chains_);
    }

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true, .wiring = true}; }
    bool reads_direction() const override { return false; }
    bool biased() const override { return max_temperature_ > 1; }
    bool uses_base() const override { return tempering_.matched(); }

    void state(State& state) override {
        state.field("chains", chains_);
        for (const auto& [entry, figure] :
             {std::pair{"effective_size", effective_size}, std::pair{"lowest_effective_size", lowest_effective_size},
              std::pair{"weight_power", weight_power}}) {
            // A checkpoint of release 0.1 has only the first.
            if (!state.is_restoring() || figure == effective_size || state.has(entry)) {
                state.field(entry, backend_, figures_.view().col_range(figure, 1), {1, 1});
            }
        }
        state.field("updates", recent_);
    }

  private:
    Options options_;
    int steps_;
    float max_temperature_;
    bool tempered_weights_;
    bool held_out_;
    float least_share_;
    bool systematic_;
    Host& host_;
    Backend& backend_;
    Tempering tempering_;
    RecentSteps recent_;
    Batch chains_{backend_};
    Batch resampled_{backend_};
    Array<float> betas_{backend_};
    /// F_θ(x) after a sweep; in `after_update` the log-weights, and then the running sums of the weights.
    Array<double> weights_{backend_};
    Array<int> ancestors_{backend_};
    Array<float> shift_{backend_, 1};
    Array<float> figures_{backend_};

    // What `held_out` knows of the last step.
    pmcmc::OwnPush* own_push_ = nullptr;
    float gradient_weight_ = 0;
    bool resamples_ = true;
};

HARMONIUM_PLUGIN(Pmcmc)
