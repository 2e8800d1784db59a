#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference.hpp>
#include <harmonium/inference/legs.hpp>
#include <harmonium/inference/population.hpp>

namespace harmonium::annealing {
namespace {

constexpr int first_steps = 50;
constexpr int chains_in_leg = 16;
/// What a step of a batch costs beside its chains.
constexpr double step_overhead = 1e6;

/// A leg of chains anneals from each base. The legs grow longer until the estimate has settled, and then they get more
/// chains until it is as precise as is wanted.
class Settling {
  public:
    Settling(Host& host, const Target& target, Precision wanted, double error, Random& random)
        : host_(host), rbm_(target.rbm), wanted_(wanted), error_(wanted.error > 0 ? wanted.error : error),
          slack_(std::clamp(std::sqrt(error_ / error), 1.0, 2.0)), random_(random),
          bases_(target, affordable_clusters(), random), shares_(bases_.count(), 1.0 / bases_.count()),
          floor_(find_floor(target.hints)) {}

    Particles run() {
        std::optional<Pooled> shorter;
        for (;; steps_ *= 2) {
            legs_ = std::make_unique<Legs>(rbm_, bases_, Path{.steps = steps_, .progress = progress()}, shares_);
            Pooled found = add_chains(legs_->each(chains_in_leg));
            const double first_cost = cost_of(legs_->each(chains_in_leg));
            doubt_ = doubt_about(found, shorter, 1);
            if (doubt_.empty()) {
                found = refine(std::move(found));
                // The legs that looked best may have looked so by chance.
                doubt_ = has_heavy_tail(found) ? "a few chains carry the weight" : doubt_about(found, shorter, 1.5);
            }
            if (doubt_.empty()) {
                return particles_of(found);
            }
            // The last length needs work to spare for more chains.
            if (shorter && 5 * first_cost > wanted_.most_work - work_) {
                found = refine(std::move(found));
                doubt_ = doubt_about(found, shorter, 2);
                return particles_of(found);
            }
            choose_legs(found);
            add_legs(found);
            shorter = std::move(found);
        }
    }

  private:
    int affordable_clusters() const {
        constexpr double fewest_sweeps = 10.0 * first_steps * chains_in_leg;
        return static_cast<int>(std::clamp(wanted_.most_work / sweep_cost(rbm_) / fewest_sweeps, 2.0, 8.0));
    }

    /// States that are distinct cannot outweigh Z.
    double find_floor(const Rows& hints) {
        const Rows& seeds = hints.count() > 0 ? hints : bases_.seeds();
        return log_z_floor(rbm_, batch_of(rbm_, seeds).visible, random_);
    }

    std::function<void(int)> progress() const {
        return [this, task = text("annealing in ", steps_, " steps")](int done) { host_.progress(task, done, steps_); };
    }

    double cost_of(const std::vector<int>& sizes) const {
        double cost = 0;
        for (const int size : sizes) {
            cost += size > 0 ? size * legs_->cost_of_chain() + steps_ * step_overhead : 0;
        }
        return cost;
    }

    Pooled add_chains(const std::vector<int>& sizes) {
        work_ += cost_of(sizes);
        return legs_->add(sizes, random_);
    }

    bool is_under_floor(const Pooled& found) const { return floor_ > found.log_z + 3 * found.error + 0.05; }

    /// `slack` multiplies the variance that the log-weights may have.
    std::string doubt_about(const Pooled& found, const std::optional<Pooled>& shorter, double slack) const {
        if (found.scatters(slack * slack_)) {
            return "the chains' log-weights scatter too widely";
        }
        if (is_under_floor(found)) {
            return "the states near the rows alone outweigh the chains' Z";
        }
        if (!shorter || found.log_z - shorter->log_z > 2 * std::hypot(found.error, shorter->error) + error_ / 2) {
            return "log Z still rose when the steps were doubled";
        }
        return {};
    }

    /// Short chains tell too little to drop a mode by.
    void choose_legs(const Pooled& found) {
        const std::vector<double> advised = found.next_shares();
        for (int leg = 0; leg < bases_.count(); ++leg) {
            const bool stays = steps_ < 4 * first_steps || (wanted_.every_mode && bases_.is_hinted(leg));
            shares_[leg] = std::max(advised[leg], stays ? 1e-6 : 0);
        }
    }

    /// Adds bases where the estimate has shown that it lacks them: near the rows, or where a chain has found weight
    /// that the rest of its leg has not.
    void add_legs(const Pooled& found) {
        constexpr double surprise = 3;
        constexpr double least_share = 0.03;
        if (steps_ < 4 * first_steps) {
            return;
        }
        if (is_under_floor(found)) {
            const Batch seeds = batch_of(rbm_, bases_.seeds());
            Array<double> weights(rbm_.backend(), seeds.rows());
            rbm_.free_energy(seeds, {.out = weights, .scale = -1});
            add_leg(bases_.seeds().select(resample(weights.to_host(), 1, random_)), 0.5);
        }
        std::vector<int> chains = evenly_spaced(0, legs_->states.count());
        std::erase_if(chains, [&](int chain) {
            const auto [leg, log_weight] = legs_->ends[chain];
            return log_weight < found.legs[leg].median + surprise ||
                   found.log_weights[chain] - found.log_z < std::log(least_share);
        });
        std::ranges::stable_sort(chains, std::greater(), [&](int chain) { return found.log_weights[chain]; });
        for (const int chain : std::span(chains).first(std::min<std::size_t>(chains.size(), 2))) {
            add_leg(legs_->states.select(std::array{chain}), std::exp(found.log_weights[chain] - found.log_z) / 2);
        }
    }

    void add_leg(const Rows& states, double share) {
        if (std::ssize(shares_) - std::ranges::count(shares_, 0) < most_legs) {
            bases_.add(states, random_);
            shares_.push_back(share);
        }
    }

    /// By what factor the chains are too few.
    double lack_of(const Pooled& found) const {
        return std::max(math::square(found.error / (margin * error_)),
                        wanted_.samples / effective_count(found.log_weights));
    }

    /// Log-weights that scatter by 1 need under three chains for each effective one. Far more call for longer chains.
    bool has_heavy_tail(const Pooled& found) const {
        const double wanted = std::max<double>(wanted_.samples, 1 / math::square(margin * error_));
        return lack_of(found) > 1 && static_cast<double>(legs_->ends.size()) > 8 * wanted;
    }

    /// Adds chains to the legs by their shares of the weight, as far as the work allows.
    Pooled refine(Pooled found) {
        for (;;) {
            const double lack = lack_of(found);
            const auto count = static_cast<double>(legs_->ends.size());
            const double affordable = (wanted_.most_work - work_ - cost_of(legs_->each(1))) / legs_->cost_of_chain();
            const double room = std::max(5e8 / legs_->states.width(), 4.0 * wanted_.samples) - count;
            const double more = std::min({count * std::clamp(1.1 * lack - 1, 0.5, 3.0), affordable, room});
            const std::vector<int> sizes = found.share_out(more);
            if (lack <= 1 || has_heavy_tail(found) || more < chains_in_leg || std::ranges::max(sizes) == 0) {
                return found;
            }
            found = add_chains(sizes);
        }
    }

    Particles particles_of(const Pooled& found) {
        // The scatter says nothing of the light modes that the legs were free to neglect.
        const double error = std::max(found.error, error_ / 3);
        Estimate log_z{.value = std::max(found.log_z, floor_), .error = error, .method = "annealing"};
        log_z.pareto_k = pareto_k(found.log_weights);
        if (!doubt_.empty()) {
            log_z.shortfall = from_above() - log_z.value;
        } else if (found.error > error_) {
            doubt_ = text("its standard error is ", std::round(100 * found.error) / 100);
        }
        log_z.doubt = doubt_.empty() ? "" : text("annealing has not settled in ", steps_, " steps, since ", doubt_);
        return {std::move(legs_->states), found.log_weights, log_z};
    }

    /// Annealing back from samples of the model errs on the high side, and the rows come nearest to such samples.
    double from_above() {
        const Rows& seeds = bases_.seeds();
        const Batch chains = batch_of(rbm_, seeds.select(evenly_spaced(2 * chains_in_leg, seeds.count())));
        return mean_of(legs_->anneal_back(chains, random_));
    }

    static constexpr int most_legs = 24;
    /// An error is itself estimated, and an estimate must hold even where that one is low.
    static constexpr double margin = 0.6;

    Host& host_;
    const Rbm& rbm_;
    Precision wanted_;
    double error_;
    /// A rough estimate may also scatter more.
    double slack_;
    Random& random_;
    Bases bases_;
    /// Of the bases, at the next length.
    std::vector<double> shares_;
    double floor_;
    int steps_ = first_steps;
    double work_ = 0;
    /// Of the present length.
    std::unique_ptr<Legs> legs_;
    std::string doubt_;
};

class Annealing final : public Inference {
  public:
    static constexpr auto name = "annealing";
    static constexpr auto summary = "Annealed importance sampling from every cluster, lengthened until it has settled";

    explicit Annealing(const Context& context) : host_(context.host), options_(context.options) {}

    Abilities plugin_abilities() const override { return {.wiring = true}; }

    std::optional<double> suits(const Target& target) const override {
        constexpr double usual_sweeps = 1e6;
        return usual_sweeps * sweep_cost(target.rbm);
    }

    Particles run(const Target& target, Precision precision, Random& random) override {
        precision.most_work = std::min(precision.most_work, options_.real("max_work"));
        return Settling(host_, target, precision, options_.real("precision"), random).run();
    }

  private:
    Host& host_;
    Options options_;
};

} // namespace
} // namespace harmonium::annealing

HARMONIUM_PLUGIN(harmonium::annealing::Annealing)
