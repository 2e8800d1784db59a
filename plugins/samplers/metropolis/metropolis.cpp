#include <cmath>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/variable.hpp>
#include <harmonium/sampler.hpp>

using namespace harmonium;

// Every proposal is symmetric, and depends on its own variable alone, so a step draws them all at once.

/// Any of the `count` values but the present one, with equal odds.
HM_FN int another(int present, int count, float uniform) {
    const int next = present + 1 + static_cast<int>(uniform * static_cast<float>(count - 1));
    return next < count ? next : next - count;
}

struct ProposeValue {
    static constexpr Draws draws{.uniforms = 1};
    Matrix out;
    ConstMatrix states;
    Support support;

    HM_FN void operator()(int row, int col, Noise noise) const {
        const float spacing = (support.high - support.low) / static_cast<float>(support.values - 1);
        const auto present = static_cast<int>(((states(row, col) - support.low) / spacing * 2 + 1) / 2);
        out(row, col) = support.low + spacing * static_cast<float>(another(present, support.values, noise.uniform()));
    }
};

struct ProposeClass {
    static constexpr Draws draws{.uniforms = 1};
    Matrix out;
    ConstMatrix states;
    int classes;

    HM_FN void operator()(int row, int variable, Noise noise) const {
        int present = 0;
        for (int k = 0; k < classes; ++k) {
            present = states(row, variable * classes + k) > 0 ? k : present;
        }
        const int chosen = another(present, classes, noise.uniform());
        for (int k = 0; k < classes; ++k) {
            out(row, variable * classes + k) = math::select(k == chosen, 1, 0);
        }
    }
};

/// A step up or down by a whole number: most often 1, and at times tens, as large counts need. One that would leave
/// the support is not taken.
struct ProposeCount {
    static constexpr Draws draws{.normals = 1};
    Matrix out;
    ConstMatrix states;
    float spread;
    float low;

    HM_FN void operator()(int row, int col, Noise noise) const {
        const float size = math::exp(math::min(spread / 2 * math::abs(noise.normal()), 14));
        const auto step = static_cast<float>(static_cast<int>(size));
        const float x = states(row, col) + math::select(noise.normal() < 0, -step, step);
        out(row, col) = math::select(x < low, states(row, col), x);
    }
};

/// A normal step, reflected once at the ends of the support. One that is still outside stays where it is.
struct ProposeStep {
    static constexpr Draws draws{.normals = 1};
    Matrix out;
    ConstMatrix states;
    ConstMatrix scales;
    float spread;
    Support support;

    HM_FN void operator()(int row, int col, Noise noise) const {
        const float free = states(row, col) + spread * scales[col] * noise.normal();
        const float x = math::select(free < support.low, 2 * support.low - free,
                                     math::select(free > support.high, 2 * support.high - free, free));
        out(row, col) =
            math::select(x < support.low, states(row, col), math::select(x > support.high, states(row, col), x));
    }
};

/// A clamped unit proposes to stay as it is.
struct KeepClamped {
    Matrix proposed;
    ConstMatrix states;
    ConstMatrix clamped;
    HM_FN void operator()(int row, int col) const {
        proposed(row, col) = math::select(clamped(row, col) != 0, states(row, col), proposed(row, col));
    }
};

/// The hidden inputs with one variable changed: I + (t(x') - t(x)) W.
struct ShiftInputs {
    Matrix out;
    ConstMatrix inputs;
    ConstMatrix before;
    ConstMatrix after;
    ConstMatrix weights;

    HM_FN float start(int row, int col) const { return inputs(row, col); }
    HM_FN float step(float input, int row, int col, int k) const {
        return input + (after(row, k) - before(row, k)) * weights(k, col);
    }
    HM_FN void finish(float input, int row, int col) const { out(row, col) = input; }
};

/// Accepts with min(1, exp(F(x) - F(x'))), where -F = Σ f + Σ A, unless the chain sits this proposal out.
struct Decide {
    static constexpr Draws draws{.uniforms = 1};
    View<int> accepted;
    View<double> partitions;
    View<const double> proposed_partitions;
    View<const double> weight_gains;
    Matrix acceptance;
    float share;
    float laziness;

    HM_FN void operator()(int /*row*/, int chain, Noise noise) const {
        const double log_odds = weight_gains[chain] + proposed_partitions[chain] - partitions[chain];
        const float probability = math::min(math::exp(static_cast<float>(log_odds)), 1);
        const bool moves = noise.uniform() < (1 - laziness) * probability;
        accepted[chain] = moves ? 1 : 0;
        partitions[chain] = moves ? proposed_partitions[chain] : partitions[chain];
        acceptance[chain] += share * probability;
    }
};

struct TakeAccepted {
    Matrix present;
    ConstMatrix proposed;
    View<const int> accepted;
    HM_FN void operator()(int row, int col) const {
        present(row, col) = math::select(accepted[row] != 0, proposed(row, col), present(row, col));
    }
};

class Metropolis final : public Sampler, public Quantities {
  public:
    static constexpr auto name = "metropolis";
    static constexpr auto summary =
        "Metropolis-Hastings on the free energy; a step proposes a change of each unit in turn";
    static constexpr std::array options{
        Option::real("spread", 2.4, "a continuous unit's step, in σ or in the spread of its whole interval")
            .above(0)
            .at_most(1e6),
        Option::real("laziness", 0.1, "the share of proposals sat out; with none, an indifferent unit only alternates")
            .at_least(0)
            .below(1),
    };

    explicit Metropolis(const Context& context)
        : steps_(context.options.integer("steps")), spread_(static_cast<float>(context.options.real("spread"))),
          laziness_(static_cast<float>(context.options.real("laziness"))), backend_(context.host.backend()) {}

    void start(const Rbm& rbm, int chains, Random& random) override {
        for (const Group& group : rbm.visible().groups()) {
            if (!has_plain_support(*group.unit)) {
                throw InputError("metropolis has no proposal that stays among the values of ", group.type,
                                 " units; choose pcd or pt");
            }
        }
        chains_ = Batch(rbm, chains);
        proposed_ = Batch(rbm, chains);
        rbm.draw_base(chains_, random);
        scales_.resize(rbm.visible().size());
        for (Array<double>* sums : {&partitions_, &proposed_partitions_, &weight_gains_}) {
            sums->resize(chains);
        }
        accepted_.resize(chains);
        acceptance_.assign(std::vector<float>(chains));
    }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        rbm.update_inputs(chains_);
        for (int step = 0; step < steps_; ++step) {
            const int variables = propose(rbm, random);
            const float weight = recent_.next_weight();
            combine(backend_, acceptance_, 1 - weight, acceptance_, 0, acceptance_);
            rbm.hidden().log_partition(rbm.hidden_at(), chains_.inputs, {partitions_});
            for (const Group& group : rbm.visible().groups()) {
                const int block = group.unit->block(group.size);
                for (int first = group.first; first < group.first + group.size; first += block) {
                    try_variable(rbm, *group.unit, first, block, weight / static_cast<float>(variables), random);
                }
            }
            // Renews t(x), and drops the rounding errors that the inputs have gathered.
            rbm.update_inputs(chains_);
        }
        return {rbm, chains_};
    }

    void clamp(const Rbm& /*rbm*/, const Batch& given, Random& /*random*/) override { chains_.clamp(given); }

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true}; }
    bool reads_direction() const override { return false; }
    std::string quantity(std::string_view /*figure*/) const override { return "accepted proposals (fraction)"; }

    Result diagnostics() const override { return {.numbers = {{"acceptance_rate", row_means(acceptance_)[0]}}}; }

    void state(State& state) override {
        state.field("visible", chains_.visible);
        state.field("acceptance", acceptance_);
        state.field("steps", recent_);
    }

  private:
    /// Fills `proposed_` with a new value for every variable, and counts the variables.
    int propose(const Rbm& rbm, Random& random) {
        rbm.visible().scale(rbm.parameters.visible, scales_);
        int variables = 0;
        for (const Group& group : rbm.visible().groups()) {
            const Support support = group.unit->support();
            const Matrix out = group.part(proposed_.visible.view());
            const ConstMatrix states = group.part(chains_.visible.view());
            const int block = group.unit->block(group.size);
            const Extent extent{out.rows, group.size / block, block};
            if (support.one_hot) {
                for_each(backend_, extent, random, ProposeClass{out, states, block});
            } else if (support.whole) {
                for_each(backend_, extent, random, ProposeCount{out, states, spread_, support.low});
            } else if (support.values > 0) {
                for_each(backend_, extent, random, ProposeValue{out, states, support});
            } else {
                const float width = support.bounded() ? (support.high - support.low) / std::sqrt(12.0F) : 1;
                for_each(backend_, extent, random,
                         ProposeStep{out, states, group.part(scales_.view()), spread_ * width, support});
            }
            variables += extent.cols;
        }
        if (chains_.masked()) {
            for_each(backend_, extent_of(chains_.visible.view()),
                     KeepClamped{proposed_.visible, chains_.visible, chains_.clamped});
        }
        if (!rbm.visible().bias_only()) {
            rbm.visible().statistic(rbm.parameters.visible, proposed_.visible, proposed_.statistic);
        }
        return variables;
    }

    /// One Metropolis test in every chain, of the variable in the `block` units from `first` on.
    void try_variable(const Rbm& rbm, const Unit& unit, int first, int block, float share, Random& random) {
        const auto part = [&](auto whole) { return whole.col_range(first, block); };
        const Matrix present = part(chains_.visible.view());
        const ConstMatrix proposed = part(proposed_.visible.view());
        const UnitSetting setting{part(rbm.parameters.visible.view())};
        unit.log_weight(setting, proposed, {weight_gains_});
        unit.log_weight(setting, present, {.out = weight_gains_, .scale = -1, .add = true});

        fold(backend_, {present.rows, rbm.hidden().size(), block},
             ShiftInputs{proposed_.inputs, chains_.inputs, part(chains_.coupled()), part(proposed_.coupled()),
                         rbm.parameters.weights.view().row_range(first, block)});
        rbm.hidden().log_partition(rbm.hidden_at(), proposed_.inputs, {proposed_partitions_});

        for_each(backend_, {1, present.rows}, random,
                 Decide{accepted_, partitions_, proposed_partitions_, weight_gains_, acceptance_, share, laziness_});
        for_each(backend_, extent_of(present), TakeAccepted{present, proposed, accepted_});
        for_each(backend_, extent_of(chains_.inputs.view()), TakeAccepted{chains_.inputs, proposed_.inputs, accepted_});
    }

    int steps_;
    float spread_;
    float laziness_;
    Backend& backend_;
    RecentSteps recent_;
    Batch chains_{backend_};
    Batch proposed_{backend_};
    Array<float> scales_{backend_};
    /// Σ A(I) of each chain, as it is and as proposed; and f(x') - f(x).
    Array<double> partitions_{backend_};
    Array<double> proposed_partitions_{backend_};
    Array<double> weight_gains_{backend_};
    Array<int> accepted_{backend_};
    Array<float> acceptance_{backend_};
};

HARMONIUM_PLUGIN(Metropolis)
