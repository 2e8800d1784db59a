#include "reservoir.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/abilities/review.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/anchors.hpp>
#include <harmonium/sampler.hpp>
#include <harmonium/toolkit/inference.hpp>
#include <utility>

using namespace harmonium;

/// Only the model's own chains are simulated. They swap with a reservoir of samples of the last rung, and when those
/// swaps grow rare, the model becomes the next rung. A population that has followed the rungs from the first on
/// supplies the reservoir, and no swap touches it.
class Ptt final : public Sampler, public UpdateReview, public Quantities {
  public:
    static constexpr auto name = "ptt";
    static constexpr auto summary =
        "Parallel trajectory tempering: swaps with earlier models of the run, which are saved as a ladder";
    static constexpr std::array options{
        Option::integer("chains", 100, "samples for each update").at_least(1),
        Option::integer("reservoir", automatic,
                        "samples of the last rung; by default ten for each chain, and at least 1000")
            .at_least(2),
        Option::real("acceptance", 0.3,
                     "the swap rate under which the model becomes a rung; under a third of it, the model goes back")
            .above(0)
            .below(1),
        Option::integer("rung_steps", 20, "the sweeps that take the reservoir to a new rung; a near one gets fewer")
            .at_least(1),
        Option::real("recovery", 0.1, "the share of a halving of the rate that each new rung gives back")
            .at_least(0)
            .at_most(1),
        Option::integer("anchor_steps", 200, "the sweeps that weigh far modes anew, from inside each; 0 is never")
            .at_least(0),
        Option::integer("rungs", automatic, "the most rungs that are kept; by default what fits 32 MiB, from 8 to 64")
            .at_least(2),
    };

    explicit Ptt(const Context& context)
        : options_(context.options), steps_(options_.integer("steps")), rung_steps_(options_.integer("rung_steps")),
          anchor_steps_(options_.integer("anchor_steps")), target_(options_.real("acceptance")),
          recovery_(options_.real("recovery")), chains_(context.host.backend()) {}

    void start(const Rbm& rbm, int chains, Random& random) override {
        chains_.start(rbm, chains, random);
        make_population(rbm, std::max(chains, smallest_reservoir));
    }

    void start_reviews(const Rbm& rbm) override {
        const double size = options_.has("reservoir") ? options_.integer("reservoir")
                                                      : std::max<double>(10.0 * chains_.rows(), smallest_reservoir);
        if (size < chains_.rows()) {
            throw options_.error("reservoir", "each of the ", chains_.rows(), " chains needs a row of it; raise this");
        }
        make_population(rbm, size);
        reservoir_ = std::make_unique<ptt::Reservoir>(rbm, population_->count(), chains_.rows());
        const double fitting = (32 << 20) / (sizeof(float) * (rbm.visible().size() + 2.0) * (rbm.hidden().size() + 2));
        most_rungs_ =
            options_.has("rungs") ? options_.integer("rungs") : static_cast<int>(std::clamp(fitting, 8.0, 64.0));
    }

    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        if (ladder_->rungs.empty()) {
            *ladder_ = ladder_to(rbm);
            if (anchor_steps_ == 0 || !rbm.rungs ||
                !population_->start_at_anchors(rbm, *rbm.rungs, 2 * anchor_steps_, random)) {
                // The first climb finds how long the ladder is.
                climb(random);
                if (climbing_steps() > 2 * fewest_climbing_steps) {
                    climb(random);
                }
            }
            redraw(random);
        }
        // Swaps and the ladder need the true model's inputs, which one sweep does not pay for.
        const bool is_rounded = steps_ > 1 && rbm.is_discrete();
        in_pass(rbm.backend(), rbm.fixed_pass(is_rounded ? Pass::for_samples : 0), [&] {
            for (int step = 0; step < steps_; ++step) {
                chains_.sweep(rbm, random);
            }
        });
        if (is_rounded) {
            rbm.update_inputs(chains_);
        }
        if (reservoir_) {
            reservoir_->note_chains(rbm, chains_);
        }
        return {rbm, chains_};
    }

    bool review(Rbm& rbm, const Batch& data, float schedule, Random& random) override {
        rbm.rungs = ladder_;
        reservoir_->swap(rbm, population_->model(), chains_, random);
        if (++age_ < next_look_) {
            return true;
        }
        const bool saw_last = next_look_ <= steady_age;
        next_look_ = age_ + std::min(1 + 2 * age_ / steady_age, longest_unseen);
        const int due_age = is_starved_ != 0 ? starved_age : longest_age;
        acceptance_ = reservoir_->acceptance();
        if (acceptance_ >= target_ && age_ < due_age) {
            rejections_in_a_row_ = age_ > 2 ? 0 : rejections_in_a_row_;
            return true;
        }
        const bool is_sudden = age_ <= (rejections_in_a_row_ > 0 ? 2 : 1);
        if (!(acceptance_ >= target_ / 3) || is_sudden) {
            // After updates that nobody saw, the fall may have been gradual.
            go_back(rbm, saw_last || rejections_in_a_row_ > 0, random);
            return false;
        }
        return add_rung(rbm, data, schedule, random);
    }

    float rate_factor() const override { return static_cast<float>(std::exp2(-slowdown_)); }

    std::string quantity(std::string_view figure) const override {
        return figure == "swap_rate"       ? "accepted swaps (fraction)"
               : figure == "ladder_length" ? "length of the ladder (nats)"
               : figure == "rate_factor"   ? "learning rate (share of the set one)"
                                           : text(figure, " (count so far)");
    }

    Result diagnostics() const override {
        Result result{.numbers = {{"swap_rate", acceptance_},
                                  {"rungs", rungs_made_},
                                  {"weighings", weighings_},
                                  {"ladder_length", ladder_->length()},
                                  {"rejections", rejections_},
                                  {"halvings", halvings_},
                                  {"rate_factor", rate_factor()},
                                  {"lost_modes", lost_modes_}}};
        if (lost_modes_ > 0) {
            result.warnings.push_back(
                text("ptt lost a mode of the model ", lost_modes_, lost_modes_ > 1 ? " times" : " time",
                     ": states near the training rows outweighed its whole estimate of Z. It went "
                     "back and halved the rate, which cost updates; ",
                     cure()));
        } else if (deepest_ >= many_halvings) {
            result.warnings.push_back(text("ptt halved the learning rate ", halvings_,
                                           " times, since its swaps failed, so training may have stalled; ", cure()));
        }
        return result;
    }

    void clamp(const Rbm& /*rbm*/, const Batch& /*given*/, Random& /*random*/) override {
        throw InputError("ptt cannot honour clamped units, since its chains trade states with each other; choose pt");
    }

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true, .wiring = true}; }
    bool reads_direction() const override { return false; }

    void state(State& state) override {
        state.field("chains", chains_);
        state.field("population", *population_);
        if (reservoir_) {
            state.field("reservoir", *reservoir_);
        }
        State rungs = state.child("ladder");
        ladder_->state(rungs, population_->model());
        state.field("age", age_);
        state.field("next_look", next_look_);
        state.field("acceptance", acceptance_);
        state.field("rungs_made", rungs_made_);
        state.field("rejections", rejections_);
        state.field("halvings", halvings_);
        state.field("slowdown", slowdown_);
        state.field("deepest", deepest_);
        state.field("rejections_in_a_row", rejections_in_a_row_);
        state.field("lost_modes", lost_modes_);
        state.field("weighings", weighings_);
        state.field("is_starved", is_starved_);
        state.field("failed_weighings", failed_weighings_);
        state.field("walked", walked_);
        state.field("weighed_at", weighed_at_);
    }

  private:
    static constexpr int smallest_reservoir = 1000;
    static constexpr int fewest_climbing_steps = 100;
    /// A look at the acceptance waits for the device. Looks thin out as a rung ages.
    static constexpr int steady_age = 16;
    static constexpr int longest_unseen = 16;
    /// Acceptance cannot see a mode that no chain visits, so a rung, with its test for that, is due at this age.
    static constexpr int longest_age = 200;
    /// Nor can it see a light mode regain its weight, which training would then overdo.
    static constexpr int starved_age = 8;
    static constexpr float last_chance = 0.02F;
    static constexpr int many_halvings = 10;
    static constexpr int most_rejections_in_a_row = 30;

    void make_population(const Rbm& rbm, double size) {
        Population::require_room(rbm, size);
        population_ = std::make_unique<Population>(rbm, static_cast<int>(size));
    }

    int climbing_steps() const {
        return static_cast<int>(std::fmin(std::fmax(rung_steps_ * ladder_->length(), fewest_climbing_steps), 1e4));
    }
    void climb(Random& random) { population_->climb(*ladder_, climbing_steps(), random); }

    /// Starts the chains and the reservoir from the last rung's samples.
    void redraw(Random& random) {
        population_->draw(chains_, random);
        population_->model().draw_hidden(chains_, random);
        if (reservoir_) {
            begin_rung(random);
        }
    }

    void begin_rung(Random& random) {
        reservoir_->fill(*population_, random);
        age_ = 0;
        next_look_ = 1;
    }

    /// The population's errors add up as it walks, and training would give the modes the shares that make up for
    /// them. Weighing the modes anew counts most while the rate falls, and is still high enough to mend the shares.
    bool is_weighing_due(float schedule) const {
        const double longest_walk = weighings_ == 0 ? 4 : 16;
        return walked_ > (is_late(schedule) ? 0.5 : std::ldexp(longest_walk, failed_weighings_));
    }

    /// At the first rung after a quarter of the rate is left, an eighth, and so on.
    bool is_late(float schedule) const { return schedule <= weighed_at_ / 2 && schedule > last_chance; }

    /// The batch's rows show a mode that the population has lost, and its own samples one that the data lack.
    void weigh_modes(const Rbm& rbm, const Batch& data, float schedule, Random& random) {
        constexpr int samples = 1000;
        Batch states(rbm, samples);
        population_->draw(states, random);
        Rows rows = to_rows(rbm.backend(), states.visible);
        to_rows(rbm.backend(), data.visible).for_each_block([&](int /*first*/, ConstMatrix block) {
            rows.append(block);
        });
        std::vector<Array<float>> earlier = std::exchange(ladder_->anchors, find_anchors(rbm, rows, random));
        if (population_->start_at_anchors(rbm, *ladder_, anchor_steps_ * (is_late(schedule) ? 2 : 1), random)) {
            ++weighings_;
            failed_weighings_ = 0;
        } else {
            failed_weighings_ += ladder_->anchors.empty() ? 0 : 1;
            ladder_->anchors = std::move(earlier);
        }
        walked_ = 0;
        weighed_at_ = is_late(schedule) ? schedule : weighed_at_;
    }

    /// Whether some anchor has 5% of the batch, and under a fifth of that share of the model.
    bool has_starved_mode(const Rbm& rbm, const Batch& data) const {
        const std::vector<double> own = population_->shares();
        if (own.size() != ladder_->anchors.size()) {
            return false;
        }
        const std::vector<double> wanted = anchor_shares(rbm, ladder_->anchors, data);
        return !std::ranges::equal(own, wanted, [](double has, double due) { return due < 0.05 || has > due / 5; });
    }

    bool add_rung(Rbm& rbm, const Batch& data, float schedule, Random& random) {
        const double share = std::clamp((1 - acceptance_) / (1 - target_), 0.25, 1.0);
        const double length =
            population_->walk(rbm.parameters, static_cast<int>(std::ceil(share * rung_steps_)), random);
        walked_ += length;
        const double floor = log_z_floor(rbm, data.visible, random);
        const auto has_lost_mode = [&] {
            return !(floor <= population_->log_z() + 1 + 4 * std::sqrt(population_->variance()));
        };
        if (anchor_steps_ > 0 && (is_weighing_due(schedule) || has_lost_mode())) {
            weigh_modes(rbm, data, schedule, random);
        }
        if (has_lost_mode()) {
            // The mode was lost before it grew heavy enough to show.
            ++lost_modes_;
            const auto count = std::ssize(ladder_->rungs);
            ladder_->rungs.erase(ladder_->rungs.begin() + std::max<std::ptrdiff_t>(3 * count / 4, 2),
                                 ladder_->rungs.end());
            climb(random);
            go_back(rbm, true, random);
            return false;
        }
        ladder_->add(rbm, length);
        ladder_->thin(most_rungs_);
        is_starved_ = has_starved_mode(rbm, data) ? 1 : 0;
        ++rungs_made_;
        // A model is hardest to follow where its modes part, and may go faster afterwards.
        slowdown_ = std::max(slowdown_ - recovery_ * (age_ < longest_age ? 1 : 4), 0.0);
        rejections_in_a_row_ = 0;
        begin_rung(random);
        return true;
    }

    void go_back(Rbm& rbm, bool halve, Random& random) {
        if (++rejections_in_a_row_ > most_rejections_in_a_row) {
            throw RunError("ptt took back ", most_rejections_in_a_row,
                           " updates in a row, at half the rate each time, and still cannot follow the model; lower "
                           "the optimizer's rate, or choose another sampler");
        }
        ++rejections_;
        halvings_ += halve ? 1 : 0;
        slowdown_ += halve ? 1 : 0;
        deepest_ = std::max(deepest_, slowdown_);
        acceptance_ = 1;
        rbm.parameters.assign(population_->model().parameters);
        redraw(random);
    }

    std::string cure() const {
        return text("start with 1/", std::exp2(std::ceil(deepest_)), " of the optimizer's rate, or raise ",
                    options_.path("chains"), " and ", options_.path("steps"));
    }

    Options options_;
    int steps_;
    int rung_steps_;
    int anchor_steps_;
    double target_;
    double recovery_;
    int most_rungs_ = 0;
    Chains chains_;
    /// Empty until the first samples are asked for.
    std::shared_ptr<SavedRungs> ladder_ = std::make_shared<SavedRungs>();
    std::unique_ptr<Population> population_;
    /// Null unless the model trains.
    std::unique_ptr<ptt::Reservoir> reservoir_;
    /// Updates since the last rung.
    int age_ = 0;
    int next_look_ = 1;
    double acceptance_ = 1;
    int rungs_made_ = 0;
    int rejections_ = 0;
    int halvings_ = 0;
    /// The halvings that have not been given back, and the most there have been.
    double slowdown_ = 0;
    double deepest_ = 0;
    int rejections_in_a_row_ = 0;
    int lost_modes_ = 0;
    int weighings_ = 0;
    int is_starved_ = 0;
    /// In a row. Each doubles the way to the next.
    int failed_weighings_ = 0;
    /// The length since the last weighing, and the schedule when it had last halved.
    double walked_ = 0;
    float weighed_at_ = 0.5F;
};

HARMONIUM_PLUGIN(Ptt)
