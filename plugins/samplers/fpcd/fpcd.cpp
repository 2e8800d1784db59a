#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/sampler.hpp>
#include <optional>

using namespace harmonium;

/// θ_fast = decay θ_fast + rate · gradient, and the chains' θ + θ_fast in the same pass over memory.
/// Fast weights grow with a learned σ², so that their share of the hidden inputs x W / σ² stays balanced
/// against the fast hidden biases even if x is far from 0.
struct FastStep {
    Matrix fast;
    Matrix sum;
    ConstMatrix slow;
    ConstMatrix gradient;
    ConstMatrix old_scales;
    ConstMatrix new_scales;
    float decay;
    float rate;

    HM_FN void operator()(int row, int col) const {
        const float value =
            math::square(new_scales[row] / old_scales[row]) * (decay * fast(row, col) + rate * gradient(row, col));
        fast(row, col) = value;
        sum(row, col) = slow(row, col) + value;
    }
};

class Fpcd final : public Sampler {
  public:
    static constexpr auto name = "fpcd";
    static constexpr auto summary =
        "Persistent chains that fast weights drive out of their modes (Tieleman, Hinton 2009)";
    static constexpr std::array options{
        Option::real("fast_rate", automatic,
                     "the fast weights' rate; by default the optimizer's first, times 1 - fast_decay under unbounded "
                     "hidden units")
            .at_least(0)
            .at_most(1e30),
        Option::real("fast_decay", 0.95, "the share of the fast weights that an update keeps").at_least(0).below(1),
    };

    explicit Fpcd(const Context& context)
        : steps_(context.options.integer("steps")), decay_(static_cast<float>(context.options.real("fast_decay"))),
          fast_(context.host.backend()), scales_(context.host.backend()), chains_(context.host.backend()) {
        if (context.options.has("fast_rate")) {
            rate_ = static_cast<float>(context.options.real("fast_rate"));
        }
    }

    void start(const Rbm& rbm, int chains, Random& random) override {
        fast_ = Parameters(rbm);
        scales_.resize(2, rbm.visible().size());
        model_ = std::make_unique<Rbm>(rbm.clone());
        chains_.start(rbm, chains, random);
    }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        if (!model_is_current_) {
            model_->parameters.combine(1, rbm.parameters, 1, fast_);
        }
        model_is_current_ = false;
        for (int step = 0; step < steps_; ++step) {
            chains_.sweep(*model_, random);
        }
        return {*model_, chains_};
    }

    void after_update(const Step& step, Random& /*random*/) override {
        const Rbm& rbm = step.rbm;
        Parameters& sum = model_->parameters;
        // Fast weights add up to 1 / (1 - decay) steps, and nothing limits what unbounded units make of those.
        const float rate = rate_.value_or(step.initial_rate * (rbm.hidden().bounded() ? 1 : 1 - decay_));
        const auto follow = [&](Array<float> Parameters::* field, ConstMatrix before, ConstMatrix after) {
            for_each(rbm.backend(), {before.cols, (sum.*field).cols()},
                     FastStep{fast_.*field, sum.*field, rbm.parameters.*field, step.gradient.*field, before, after,
                              decay_, rate});
        };
        const Matrix old_scales = scales_.view().row(0);
        const Matrix new_scales = scales_.view().row(1);
        rbm.visible().scale(sum.visible, old_scales);
        rbm.visible().scale(rbm.parameters.visible, new_scales);
        follow(&Parameters::weights, old_scales, new_scales);
        // Of the units' own parameters only the first row, the biases, has a fast part: a σ could turn negative.
        const ConstMatrix unchanged = new_scales.col_range(0, 1);
        for (const auto field : {&Parameters::visible, &Parameters::hidden}) {
            copy(rbm.backend(), sum.*field, rbm.parameters.*field);
            follow(field, unchanged, unchanged);
        }
        model_is_current_ = true;
    }

    void clamp(const Rbm& rbm, const Batch& given, Random& random) override { chains_.clamp(rbm, given, random); }

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true}; }

    void state(State& state) override {
        state.field("chains", chains_);
        state.field("fast", fast_);
        model_is_current_ = model_is_current_ && !state.is_restoring();
    }

  private:
    int steps_;
    float decay_;
    std::optional<float> rate_;
    Parameters fast_;
    /// The visible units' scales before and after an update.
    Array<float> scales_;
    /// θ + θ_fast
    std::unique_ptr<Rbm> model_;
    bool model_is_current_ = false;
    Chains chains_;
};

HARMONIUM_PLUGIN(Fpcd)
