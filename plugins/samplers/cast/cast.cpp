#include <algorithm>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/sampler.hpp>

using namespace harmonium;

/// Each fast chain's β, from its level.
struct AssignBetas {
    Matrix betas;
    View<const int> levels;
    ConstMatrix ladder;
    HM_FN void operator()(int /*row*/, int chain) const { betas[chain] = ladder[levels[chain]]; }
};

/// One level up or down, with equal odds. A move off the ladder stays where it is.
struct Propose {
    static constexpr Draws draws{.uniforms = 1};
    View<int> proposals;
    View<const int> levels;
    int count;

    HM_FN void operator()(int /*row*/, int chain, Noise noise) const {
        const int level = levels[chain] + (noise.uniform() < 0.5F ? -1 : 1);
        proposals[chain] = level >= 0 && level < count ? level : levels[chain];
    }
};

/// Accepts with min(1, exp(F_k(x) - F_k'(x)) g_k / g_k').
struct Move {
    static constexpr Draws draws{.uniforms = 1};
    View<int> levels;
    View<const int> proposals;
    View<const double> energy_drops;
    View<const double> log_weights;

    HM_FN void operator()(int /*row*/, int chain, Noise noise) const {
        const double log_odds = energy_drops[chain] + log_weights[levels[chain]] - log_weights[proposals[chain]];
        levels[chain] = noise.uniform() < math::exp(static_cast<float>(log_odds)) ? proposals[chain] : levels[chain];
    }
};

/// log g_k grows by log(1 + γ · the share of the fast chains at level k).
struct Adapt {
    View<double> log_weights;
    Matrix occupancy;
    View<const int> levels;
    float adaptation;
    float weight;

    HM_FN static int start(int /*row*/, int /*level*/) { return 0; }
    HM_FN int step(int count, int /*row*/, int level, int chain) const {
        return count + (levels[chain] == level ? 1 : 0);
    }
    HM_FN void finish(int count, int /*row*/, int level) const {
        const float share = static_cast<float>(count) / static_cast<float>(levels.cols);
        log_weights[level] += math::log1p(adaptation * share);
        occupancy[level] += weight * (share - occupancy[level]);
    }
};

/// Each fast chain at β = 1 trades states with its slow partner.
struct Exchange {
    Matrix slow;
    Matrix fast;
    View<const int> levels;

    HM_FN void operator()(int chain, int unit) const {
        const float from_slow = slow(chain, unit);
        const float from_fast = fast(chain, unit);
        slow(chain, unit) = math::select(levels[chain] == 0, from_fast, from_slow);
        fast(chain, unit) = math::select(levels[chain] == 0, from_slow, from_fast);
    }
};

class Cast final : public Sampler, public Quantities {
  public:
    static constexpr auto name = "cast";
    static constexpr auto summary = "Coupled adaptive simulated tempering (Salakhutdinov 2010)";
    static constexpr std::array options{
        Option::integer("temperatures", 20, "the levels of the fast chains' ladder, evenly spaced in β").at_least(2),
        Option::real("min_beta", 0.9, "the hottest level's β").at_least(0).below(1),
        Option::real("adaptation", 1, "γ: how fast a crowded level turns chains away").at_least(0).at_most(1e30),
        Option::integer("swap_every", 50, "the steps between exchanges of fast and slow chains").at_least(1),
        Tempering::option("matched"),
    };

    explicit Cast(const Context& context)
        : steps_(context.options.integer("steps")), swap_every_(context.options.integer("swap_every")),
          adaptation_(static_cast<float>(context.options.real("adaptation"))), backend_(context.host.backend()),
          tempering_(context) {
        ladder_.assign(evenly_spaced(1, static_cast<float>(context.options.real("min_beta")),
                                     context.options.integer("temperatures")));
    }

    void start(const Rbm& rbm, int chains, Random& random) override {
        slow_.start(rbm, chains, random);
        fast_.start(rbm, chains, random);
        levels_.assign(std::vector<int>(chains));
        proposals_.resize(chains);
        betas_.resize(chains);
        energy_drops_.resize(chains);
        log_weights_.resize(ladder_.cols());
        occupancy_.resize(ladder_.cols());
        fill(backend_, log_weights_, 0);
        fill(backend_, occupancy_, 0);
    }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        const InverseTemperature beta = tempering_.at(rbm, betas_);
        for (int step = 0; step < steps_; ++step) {
            slow_.sweep(rbm, random);
            advance_fast(rbm, beta, random);
            // On a clock: exchanging whenever a chain arrives at β = 1 would favour states that look hot.
            if (recent_.count() % swap_every_ == 0) {
                for_each(backend_, extent_of(slow_.hidden.view()), Exchange{slow_.hidden, fast_.hidden, levels_});
            }
        }
        return {rbm, slow_};
    }

    std::string quantity(std::string_view figure) const override {
        return figure == "occupancy.index" ? "level, from β = 1 down" : "partners on the level (fraction)";
    }

    Result diagnostics() const override {
        const std::vector<float> shares = occupancy_.to_host();
        return {.numbers = {{"coldest_occupancy", shares.front()},
                            {"hottest_occupancy", shares.back()},
                            {"lowest_occupancy", std::ranges::min(shares)}},
                .series = {{"occupancy", {shares.begin(), shares.end()}}}};
    }

    void clamp(const Rbm& rbm, const Batch& given, Random& random) override {
        slow_.clamp(rbm, given, random);
        fast_.clamp(rbm, given, random);
    }

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true, .wiring = true}; }
    bool reads_direction() const override { return false; }
    bool uses_base() const override { return tempering_.matched(); }

    void state(State& state) override {
        state.field("slow", slow_);
        state.field("fast", fast_);
        state.field("levels", levels_);
        state.field("log_weights", log_weights_);
        state.field("occupancy", occupancy_);
        state.field("steps", recent_);
        const auto off_ladder = [this](int level) { return level < 0 || level >= ladder_.cols(); };
        if (state.is_restoring() && std::ranges::any_of(levels_.to_host(), off_ladder)) {
            throw InputError("the saved levels of cast are off its ladder, so the file is damaged");
        }
    }

  private:
    /// A sweep, with the change of level between its halves. `beta` reads `betas_`.
    void advance_fast(const Rbm& rbm, InverseTemperature beta, Random& random) {
        const Extent chains{1, fast_.rows()};
        for_each(backend_, chains, AssignBetas{betas_, levels_, ladder_});
        rbm.draw_visible(fast_, random, beta);
        rbm.free_energy(fast_, {energy_drops_}, beta);

        for_each(backend_, chains, random, Propose{proposals_, levels_, ladder_.cols()});
        for_each(backend_, chains, AssignBetas{betas_, proposals_, ladder_});
        rbm.free_energy(fast_, {.out = energy_drops_, .scale = -1, .add = true}, beta);
        for_each(backend_, chains, random, Move{levels_, proposals_, energy_drops_, log_weights_});
        fold(backend_, {1, ladder_.cols(), fast_.rows()},
             Adapt{log_weights_, occupancy_, levels_, adaptation_, recent_.next_weight()});

        for_each(backend_, chains, AssignBetas{betas_, levels_, ladder_});
        rbm.draw_hidden(fast_, random, beta);
    }

    int steps_;
    int swap_every_;
    float adaptation_;
    Backend& backend_;
    Tempering tempering_;
    RecentSteps recent_;
    Chains slow_{backend_};
    Chains fast_{backend_};
    Array<float> ladder_{backend_};
    Array<int> levels_{backend_};
    Array<int> proposals_{backend_};
    Array<float> betas_{backend_};
    Array<double> energy_drops_{backend_};
    Array<double> log_weights_{backend_};
    Array<float> occupancy_{backend_};
};

HARMONIUM_PLUGIN(Cast)
