#include <harmonium/abilities/quantities.hpp>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/two_valued.hpp>
#include <harmonium/sampler.hpp>

using namespace harmonium;

// Each visible unit stands for one move: to flip it or, if it is one-hot, to turn it on. With g = -dF/dx, the move
// gains about d = g · (x' - x) in log p, and is proposed with odds of exp(d / 2).

/// Any odds leave the chain exact, so they are bounded, which keeps every move open and their sum finite.
HM_FN float odds_of(float gain) { return math::exp(math::min(math::max(gain / 2, -30), 30)); }

struct FlipOdds {
    Matrix odds;
    ConstMatrix states;
    ConstMatrix inputs;
    ConstMatrix biases;
    TwoValued unit;

    HM_FN void operator()(int row, int col) const {
        const float rise = unit.log_odds(biases[col] + inputs(row, col));
        odds(row, col) = odds_of(math::select(states(row, col) > unit.low, -rise, rise));
    }
};

struct ClassOdds {
    Matrix odds;
    ConstMatrix states;
    ConstMatrix inputs;
    ConstMatrix biases;
    int classes;

    HM_FN void operator()(int row, int variable) const {
        const int first = variable * classes;
        float present = 0;
        for (int col = first; col < first + classes; ++col) {
            present += states(row, col) * (biases[col] + inputs(row, col));
        }
        for (int col = first; col < first + classes; ++col) {
            odds(row, col) = (1 - states(row, col)) * odds_of(biases[col] + inputs(row, col) - present);
        }
    }
};

struct BarClamped {
    Matrix odds;
    ConstMatrix clamped;
    HM_FN void operator()(int row, int col) const { odds(row, col) *= 1 - clamped(row, col); }
};

struct Odds {
    ConstMatrix odds;
    HM_FN float operator()(int row, int col) const { return odds(row, col); }
};

/// Draws a move and makes it. It notes that unit, and the one whose move leads back.
struct Propose {
    static constexpr Draws draws{.uniforms = 1};
    static constexpr int none = -1;
    Matrix states;
    View<int> moves;
    ConstMatrix odds;
    View<const double> totals;
    /// Of a one-hot unit, the first of its variable; of any other, `none`.
    View<const int> firsts;
    /// Of a two-valued unit, the sum of its values.
    ConstMatrix ends;

    HM_FN void operator()(int /*row*/, int chain, Noise noise) const {
        int unit = none;
        double left = noise.uniform() * totals[chain];
        for (int col = 0; col < odds.cols && left > 0; ++col) {
            unit = odds(chain, col) > 0 ? col : unit;
            left -= odds(chain, col);
        }
        int back = unit;
        if (unit != none && firsts[unit] == none) {
            states(chain, unit) = ends[unit] - states(chain, unit);
        } else if (unit != none) {
            for (back = firsts[unit]; back + 1 < states.cols && states(chain, back) == 0;) {
                ++back;
            }
            states(chain, back) = 0;
            states(chain, unit) = 1;
        }
        moves(0, chain) = unit;
        moves(1, chain) = back;
    }
};

/// A state's moves, with their sum, and its free energy.
struct Outlook {
    Matrix odds;
    View<double> totals;
    View<double> energies;

    HM_FN float log_chance(int chain, int unit) const {
        return math::log(odds(chain, unit) / static_cast<float>(totals[chain]));
    }
};

/// Accepts with min(1, exp(F(x) - F(x')) q(x | x') / q(x' | x)).
struct Decide {
    static constexpr Draws draws{.uniforms = 1};
    View<int> accepted;
    View<const int> moves;
    Outlook present;
    Outlook proposed;
    Matrix acceptance;
    float weight;

    HM_FN void operator()(int /*row*/, int chain, Noise noise) const {
        float probability = 0;
        if (moves(0, chain) != Propose::none) {
            const float log_odds = static_cast<float>(present.energies[chain] - proposed.energies[chain]) +
                                   proposed.log_chance(chain, moves(1, chain)) -
                                   present.log_chance(chain, moves(0, chain));
            probability = math::min(math::exp(log_odds), 1);
        }
        accepted[chain] = noise.uniform() < probability ? 1 : 0;
        if (accepted[chain] != 0) {
            present.totals[chain] = proposed.totals[chain];
            present.energies[chain] = proposed.energies[chain];
        }
        acceptance[chain] += weight * (probability - acceptance[chain]);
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

class Gwg final : public Sampler, public Quantities {
  public:
    static constexpr auto name = "gwg";
    static constexpr auto summary =
        "Gibbs with gradients: the free energy's slope picks the variable to change (Grathwohl et al. 2021)";
    static constexpr std::array options{
        Option::integer("steps", 20, "proposals for each update, each of one variable").at_least(1),
    };

    explicit Gwg(const Context& context) : steps_(context.options.integer("steps")), backend_(context.host.backend()) {}

    void start(const Rbm& rbm, int chains, Random& random) override {
        describe_units(rbm.visible());
        for (Side* side : {&present_, &proposed_}) {
            side->states = Batch(rbm, chains);
            side->odds.resize(chains, rbm.visible().size());
            side->totals.resize(chains);
            side->energies.resize(chains);
        }
        rbm.draw_base(present_.states, random);
        moves_.resize(2, chains);
        accepted_.resize(chains);
        acceptance_.assign(std::vector<float>(chains));
    }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        const Matrix states = present_.states.visible;
        const Matrix proposals = proposed_.states.visible;
        survey(rbm, present_);
        for (int step = 0; step < steps_; ++step) {
            copy(backend_, proposals, states);
            for_each(backend_, {1, states.rows, states.cols}, random,
                     Propose{proposals, moves_, present_.odds, present_.totals, firsts_, ends_});
            survey(rbm, proposed_);
            for_each(
                backend_, {1, states.rows}, random,
                Decide{accepted_, moves_, present_.outlook(), proposed_.outlook(), acceptance_, recent_.next_weight()});
            for_each(backend_, extent_of(states), TakeAccepted{states, proposals, accepted_});
            for_each(backend_, extent_of(states), TakeAccepted{present_.odds, proposed_.odds, accepted_});
        }
        rbm.update_inputs(present_.states);
        return {rbm, present_.states};
    }

    void clamp(const Rbm& /*rbm*/, const Batch& given, Random& /*random*/) override { present_.states.clamp(given); }

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true}; }
    bool reads_direction() const override { return false; }
    std::string quantity(std::string_view /*figure*/) const override { return "accepted proposals (fraction)"; }
    Result diagnostics() const override { return {.numbers = {{"acceptance_rate", row_means(acceptance_)[0]}}}; }

    void state(State& state) override {
        state.field("visible", present_.states.visible);
        state.field("acceptance", acceptance_);
        state.field("steps", recent_);
    }

  private:
    struct Side {
        Batch states;
        Array<float> odds;
        Array<double> totals;
        Array<double> energies;

        explicit Side(Backend& backend) : states(backend), odds(backend), totals(backend), energies(backend) {}
        Outlook outlook() { return {odds, totals, energies}; }
    };

    static bool holds_covariates(const Group& group) { return group.role == "given"; }

    void describe_units(const Layer& layer) {
        std::vector<int> firsts;
        std::vector<float> ends;
        kinds_.clear();
        for (const Group& group : layer.groups()) {
            const Support support = group.unit->support();
            if (!kinds_.emplace_back(two_valued(backend_, group)) && !(support.one_hot && group.unit->bias_only()) &&
                !holds_covariates(group)) {
                throw InputError("gwg changes visible units that take two values or are one-hot, but these are ",
                                 group.type, "; choose pcd, or metropolis for single changes");
            }
            const int block = group.unit->block(group.size);
            for (int unit = 0; unit < group.size; ++unit) {
                firsts.push_back(support.one_hot ? group.first + unit / block * block : Propose::none);
                ends.push_back(support.low + support.high);
            }
        }
        firsts_.assign(firsts);
        ends_.assign(ends);
    }

    /// Works out all of a side from its visible states. The slope of -F is b + W E[t(h) | x].
    void survey(const Rbm& rbm, Side& side) {
        rbm.update_inputs(side.states);
        rbm.update_means(side.states);
        rbm.free_energy(side.states, {side.energies});
        const ConstMatrix all_inputs = rbm.visible_inputs(side.states.means);
        auto two_values = kinds_.begin();
        for (const Group& group : rbm.visible().groups()) {
            const Matrix odds = group.part(side.odds.view());
            const ConstMatrix states = group.part(side.states.visible.view());
            const ConstMatrix inputs = group.part(all_inputs);
            const ConstMatrix biases = group.part(rbm.parameters.visible.view());
            if (const std::optional<TwoValued> unit = *two_values++) {
                for_each(backend_, extent_of(odds), FlipOdds{odds, states, inputs, biases, *unit});
            } else if (holds_covariates(group)) {
                fill(backend_, odds, 0);
            } else {
                const int classes = group.unit->block(group.size);
                for_each(backend_, {odds.rows, odds.cols / classes, classes},
                         ClassOdds{odds, states, inputs, biases, classes});
            }
        }
        if (present_.states.masked()) {
            for_each(backend_, extent_of(side.odds.view()), BarClamped{side.odds, present_.states.clamped});
        }
        sum_rows(backend_, extent_of(side.odds.view()), {side.totals}, Odds{side.odds});
    }

    int steps_;
    Backend& backend_;
    /// For each visible group; empty for one-hot units.
    std::vector<std::optional<TwoValued>> kinds_;
    Array<int> firsts_{backend_};
    Array<float> ends_{backend_};
    Side present_{backend_};
    Side proposed_{backend_};
    Array<int> moves_{backend_};
    Array<int> accepted_{backend_};
    Array<float> acceptance_{backend_};
    RecentSteps recent_;
};

HARMONIUM_PLUGIN(Gwg)
