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
        : host_(host), rbm_(target.rbm), wanted_(wanted), error_(error), random_(random),
          bases_(target, affordable_clusters(), random), legs_(bases_.count(), chains_in_leg),
          floor_(find_floor(target.hints)) {}

    Particles run() {
        std::optional<Pooled> shorter;
        for (;; steps_ *= 2) {
            const auto show = [this, task = text("annealing in ", steps_, " steps")](int done) {
                host_.progress(task, done, steps_);
            };
            chains_ = std::make_unique<Legs>(Legs{rbm_, bases_, {.steps = steps_, .progress = show}});
            Pooled found = add_chains(legs_);
            doubt_ = doubt_about(found, shorter, 1);
            if (doubt_.empty()) {
                found = refine(std::move(found));
                // The legs that looked best may have looked so by chance.
                doubt_ = has_heavy_tail(found) ? "a few chains carry the weight" : doubt_about(found, shorter, 1.5);
            }
            if (doubt_.empty()) {
                return particles_of(found);
            }
            choose_legs(found);
            // The last length needs work to spare for more chains.
            if (shorter && 5 * cost_of(legs_) > wanted_.most_work - work_) {
                found = refine(std::move(found));
                doubt_ = doubt_about(found, shorter, 2);
                return particles_of(found);
            }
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

    double cost_of(const std::vector<int>& sizes) const {
        double cost = 0;
        for (const int size : sizes) {
            cost += size > 0 ? steps_ * (size * sweep_cost(rbm_) + step_overhead) : 0;
        }
        return cost;
    }

    Pooled add_chains(const std::vector<int>& sizes) {
        work_ += cost_of(sizes);
        return chains_->add(sizes, random_);
    }

    double log_promise(const Pooled& found, int region) const {
        const bool is_wanted =
            wanted_.every_mode && bases_.is_hinted(region) && std::isfinite(found.regions[region].log_mass);
        return is_wanted ? 0 : found.log_promise(region);
    }

    /// The plain mean of all weights is unbiased too. If it is far higher, a chain has found a mode without a base.
    bool has_outlier(const Pooled& found) const {
        const double heaviest = std::ranges::max(chains_->ends, {}, &ChainEnd::log_weight).log_weight;
        return heaviest - std::log(static_cast<double>(chains_->ends.size())) > found.log_z + 1;
    }

    bool is_under_floor(const Pooled& found) const { return floor_ > found.log_z + 3 * found.error + 0.05; }

    /// `slack` multiplies the variance that the log-weights may have.
    std::string doubt_about(const Pooled& found, const std::optional<Pooled>& shorter, double slack) const {
        for (int region = 0; region < std::ssize(found.regions); ++region) {
            if (found.scatters(region, log_promise(found, region), slack)) {
                return text("the chains' log-weights scatter by ",
                            std::round(10 * std::sqrt(found.regions[region].scatter)) / 10);
            }
        }
        if (is_under_floor(found)) {
            return "the states near the rows alone outweigh the chains' Z";
        }
        if (has_outlier(found) && added_legs_ < most_added_legs) {
            return "one chain outweighs all others";
        }
        if (!shorter || found.log_z - shorter->log_z > 2 * std::hypot(found.error, shorter->error) + error_ / 2) {
            return "log Z still rose when the steps were doubled";
        }
        return {};
    }

    /// Keeps the legs that count in a region that may matter.
    void choose_legs(const Pooled& found) {
        std::ranges::fill(legs_, 0);
        for (int region = 0; region < std::ssize(found.regions); ++region) {
            // Short chains tell too little to drop a mode by.
            if (steps_ < 4 * first_steps || log_promise(found, region) > std::log(1e-4)) {
                for (int leg = 0; leg < std::ssize(legs_); ++leg) {
                    legs_[leg] = found.serves(leg, region) ? chains_in_leg : legs_[leg];
                }
            }
        }
    }

    /// Adds a base where the estimate has shown that it lacks one.
    void add_legs(const Pooled& found) {
        if (added_legs_ == most_added_legs || steps_ < 4 * first_steps) {
            return;
        }
        if (has_outlier(found)) {
            const auto heaviest =
                std::ranges::max_element(chains_->ends, {}, &ChainEnd::log_weight) - chains_->ends.begin();
            bases_.add(chains_->states.select(std::array{static_cast<int>(heaviest)}), random_);
        } else if (is_under_floor(found)) {
            const Batch seeds = batch_of(rbm_, bases_.seeds());
            Array<double> weights(rbm_.backend(), seeds.rows());
            rbm_.free_energy(seeds, {.out = weights, .scale = -1});
            bases_.add(bases_.seeds().select(resample(weights.to_host(), 1, random_)), random_);
        } else {
            return;
        }
        ++added_legs_;
        legs_.push_back(chains_in_leg);
    }

    /// By what factor the chains are too few.
    double lack_of(const Pooled& found) const {
        return std::max(math::square(found.error / (margin * error_)),
                        wanted_.samples / effective_count(found.log_weights));
    }

    /// Log-weights that scatter by 1 need under three chains for each effective one. Far more call for longer chains.
    bool has_heavy_tail(const Pooled& found) const {
        const double wanted = std::max<double>(wanted_.samples, 1 / math::square(margin * error_));
        return lack_of(found) > 1 && static_cast<double>(chains_->ends.size()) > 8 * wanted;
    }

    /// Adds chains to the legs by their shares of the weight, as far as the work allows.
    Pooled refine(Pooled found) {
        for (;;) {
            const double lack = lack_of(found);
            const auto count = static_cast<double>(chains_->ends.size());
            const double affordable = (wanted_.most_work - work_) / steps_ - step_overhead * bases_.count();
            const double room = std::max(5e8 / chains_->states.width(), 4.0 * wanted_.samples) - count;
            const double more =
                std::min({count * std::clamp(1.1 * lack - 1, 0.5, 3.0), affordable / sweep_cost(rbm_), room});
            const std::vector<int> sizes = found.share_out(more);
            if (lack <= 1 || has_heavy_tail(found) || std::ranges::max(sizes) < chains_in_leg) {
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
        if (doubt_.empty() && found.error > error_) {
            doubt_ = text("its standard error is ", std::round(100 * found.error) / 100);
        }
        if (!doubt_.empty()) {
            log_z.doubt = text("annealing has not settled in ", steps_, " steps, since ", doubt_);
            log_z.shortfall = from_above() - log_z.value;
        }
        return {std::move(chains_->states), found.log_weights, log_z};
    }

    /// Annealing back from samples of the model errs on the high side, and the rows come nearest to such samples.
    double from_above() {
        const Rows& seeds = bases_.seeds();
        Batch chains = batch_of(rbm_, seeds.select(evenly_spaced(2 * chains_in_leg, seeds.count())));
        const auto show = [&](int done) { host_.progress("annealing back", done, steps_); };
        return mean_of(anneal_back(rbm_, {.steps = steps_, .base = &bases_[0], .progress = show}, chains, random_));
    }

    static constexpr int most_added_legs = 6;
    /// An error is itself estimated, and an estimate must hold even where that one is low.
    static constexpr double margin = 0.6;

    Host& host_;
    const Rbm& rbm_;
    Precision wanted_;
    double error_;
    Random& random_;
    Bases bases_;
    /// The chains with which each base starts the next length.
    std::vector<int> legs_;
    double floor_;
    int added_legs_ = 0;
    int steps_ = first_steps;
    double work_ = 0;
    /// Of the present length.
    std::unique_ptr<Legs> chains_;
    std::string doubt_;
};

class Annealing final : public Inference {
  public:
    static constexpr auto name = "annealing";
    static constexpr auto summary = "Annealed importance sampling from every cluster, lengthened until it has settled";

    explicit Annealing(const Context& context) : host_(context.host), options_(context.options) {}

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
