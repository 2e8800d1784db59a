#include <algorithm>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/sampler.hpp>
#include <numeric>

using namespace harmonium;

/// States stay in their rows and trade temperatures, so that a swap moves a few numbers and no state.
struct Ladders {
    View<int> rows;    ///< rungs x ladders: the row that is on each rung
    ConstMatrix rungs; ///< each rung's β
};

/// Gives each row the β of its rung or, with a parity of 0 or 1, that of its partner in the even or odd pairs.
struct AssignBetas {
    static constexpr int own = -1;
    Ladders ladders;
    int parity;
    Matrix betas;

    HM_FN void operator()(int rung, int ladder) const {
        const int partner = ((rung + parity) ^ 1) - parity;
        const bool paired = parity != own && partner >= 0 && partner < ladders.rungs.cols;
        betas[ladders.rows(rung, ladder)] = ladders.rungs[paired ? partner : rung];
    }
};

/// Accepts with min(1, exp(F_a(x_a) + F_b(x_b) - F_b(x_a) - F_a(x_b))).
struct Swap {
    static constexpr Draws draws{.uniforms = 1};
    View<int> rows;
    int parity;
    View<double> energies;
    View<const double> proposed;
    Matrix rates;
    float weight;

    HM_FN void operator()(int pair, int ladder, Noise noise) const {
        const int rung = 2 * pair + parity;
        const int a = rows(rung, ladder);
        const int b = rows(rung + 1, ladder);
        const auto log_odds = static_cast<float>(energies[a] + energies[b] - proposed[a] - proposed[b]);
        const bool accepted = noise.uniform() < math::exp(log_odds);
        if (accepted) {
            rows(rung, ladder) = b;
            rows(rung + 1, ladder) = a;
            energies[a] = proposed[a];
            energies[b] = proposed[b];
        }
        rates(rung, ladder) += weight * (math::select(accepted, 1, 0) - rates(rung, ladder));
    }
};

/// A round trip takes a state from β = 1 to the hottest rung and back.
struct CountTrips {
    static constexpr int not_begun = 0;
    static constexpr int heating = 1;
    static constexpr int cooling = 2;
    View<const int> rows;
    View<int> legs;
    View<int> trips;

    HM_FN void operator()(int /*row*/, int ladder) const {
        int& coldest = legs[rows(0, ladder)];
        int& hottest = legs[rows(rows.rows - 1, ladder)];
        trips[ladder] += coldest == cooling ? 1 : 0;
        coldest = heating;
        hottest = hottest == not_begun ? not_begun : cooling;
    }
};

class Pt final : public Sampler, public Quantities {
  public:
    static constexpr auto name = "pt";
    static constexpr auto summary = "Parallel tempering: ladders of chains that swap states (Desjardins et al. 2010)";
    static constexpr std::array options{
        Option::integer("temperatures", 10, "the rungs of each ladder, evenly spaced in β").at_least(2),
        Option::real("min_beta", 0, "the hottest rung's β").at_least(0).below(1),
        Tempering::option("matched"),
    };

    explicit Pt(const Context& context)
        : options_(context.options), steps_(options_.integer("steps")), backend_(context.host.backend()),
          tempering_(context) {}

    void start(const Rbm& rbm, int chains, Random& random) override {
        const int rungs = options_.integer("temperatures");
        if (std::int64_t{rungs} * chains > std::numeric_limits<int>::max()) {
            throw options_.error("temperatures", chains, " ladders of ", rungs, " are over 2^31 chains; use fewer");
        }
        const int total = rungs * chains;
        require_memory(64.0 * total, "the ladders of pt");
        std::vector<int> rows(total);
        std::iota(rows.begin(), rows.end(), 0);
        rows_.assign(view_of(rows, rungs, chains));
        rungs_.assign(evenly_spaced(1, static_cast<float>(options_.real("min_beta")), rungs));
        legs_.assign(std::vector<int>(total, CountTrips::not_begun));
        trips_.assign(std::vector<int>(chains));
        swap_rates_.resize(rungs - 1, chains);
        fill(backend_, swap_rates_, 0);
        betas_.resize(total);
        energies_.resize(total);
        proposed_.resize(total);
        samples_ = Batch(rbm, chains);
        assign_betas(AssignBetas::own);
        chains_.start(rbm, total, random, tempering_.at(rbm, betas_));
    }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        const InverseTemperature beta = tempering_.at(rbm, betas_);
        assign_betas(AssignBetas::own);
        for (int step = 0; step < steps_; ++step) {
            rbm.draw_visible(chains_, random, beta);
            rbm.free_energy(chains_, {energies_}, beta);
            const float weight = recent_.next_weight();
            for (const int parity : {0, 1}) {
                assign_betas(parity);
                rbm.free_energy(chains_, {proposed_}, beta);
                for_each(backend_, {(rows_.rows() - parity) / 2, rows_.cols()}, random,
                         Swap{rows_, parity, energies_, proposed_, swap_rates_, weight});
                for_each(backend_, {1, rows_.cols()}, CountTrips{rows_, legs_, trips_});
            }
            assign_betas(AssignBetas::own);
            rbm.draw_hidden(chains_, random, beta);
        }
        samples_.select(chains_, rows_.view().row(0));
        return {rbm, samples_};
    }

    std::string quantity(std::string_view figure) const override {
        return figure == "round_trips"        ? "round trips (per ladder, so far)"
               : figure == "swap_rates.index" ? "pair of rungs, from β = 1 down"
                                              : "accepted swaps (fraction)";
    }

    Result diagnostics() const override {
        const std::vector<double> rates = row_means(swap_rates_);
        const std::vector<int> trips = trips_.to_host();
        const double lowest = std::ranges::min(rates);
        Result result{.numbers = {{"swap_rate", std::accumulate(rates.begin(), rates.end(), 0.0) / swap_rates_.rows()},
                                  {"lowest_swap_rate", lowest},
                                  {"round_trips", std::accumulate(trips.begin(), trips.end(), 0.0) / trips_.cols()}},
                      .series = {{"swap_rates", rates}}};
        if (lowest < 0.01 && recent_.count() >= 100) {
            result.warnings.push_back(text("two neighbouring rungs of pt swap less than once in 100 tries, so the hot "
                                           "ones hardly help; raise ",
                                           options_.path("temperatures")));
        }
        return result;
    }

    /// A state never leaves its ladder, whose rows are a whole number of `chains` apart.
    void clamp(const Rbm& rbm, const Batch& given, Random& random) override {
        chains_.clamp(rbm, given, random, tempering_.at(rbm, betas_));
    }

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true, .wiring = true}; }
    bool reads_direction() const override { return false; }
    bool uses_base() const override { return tempering_.matched(); }

    void state(State& state) override {
        state.field("chains", chains_);
        state.field("rows", rows_);
        state.field("legs", legs_);
        state.field("trips", trips_);
        state.field("swap_rates", swap_rates_);
        state.field("steps", recent_);
        const auto outside = [this](int row) { return row < 0 || row >= chains_.rows(); };
        if (state.is_restoring() && std::ranges::any_of(rows_.to_host(), outside)) {
            throw InputError("the saved ladders of pt name chains that do not exist, so the file is damaged");
        }
    }

  private:
    void assign_betas(int parity) {
        for_each(backend_, extent_of(rows_.view()), AssignBetas{{rows_, rungs_}, parity, betas_});
    }

    Options options_;
    int steps_;
    Backend& backend_;
    Tempering tempering_;
    RecentSteps recent_;
    Chains chains_{backend_};
    Batch samples_{backend_};
    Array<float> rungs_{backend_};
    Array<int> rows_{backend_};
    Array<float> betas_{backend_};
    Array<double> energies_{backend_};
    Array<double> proposed_{backend_};
    Array<float> swap_rates_{backend_};
    Array<int> legs_{backend_};
    Array<int> trips_{backend_};
};

HARMONIUM_PLUGIN(Pt)
