#include <algorithm>
#include <cmath>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/sampler.hpp>

using namespace harmonium;

struct Differs {
    ConstMatrix first;
    ConstMatrix second;
    HM_FN float operator()(int row, int col) const { return math::select(first(row, col) != second(row, col), 1, 0); }
};

/// Unbiased contrastive divergence (Qiu, Zhang, Wang 2020). Two chains start at one data row, and x runs one sweep
/// ahead of y. Both take the same random numbers, so that they meet at some τ, x_τ = y_(τ-1), and then stay together.
/// With k = `steps`, the model phase of a statistic s is
///
///     s(x_k) + Σ over t = k + 1 .. τ - 1 of (s(x_t) - s(y_(t-1)))
///
/// whose mean is the model's own. Cut off at t = `max_steps`, its mean is that of cd with so many sweeps.
class Coupled final : public Sampler, public Quantities {
  public:
    static constexpr auto name = "coupled";
    static constexpr auto summary =
        "Unbiased contrastive divergence: pairs of chains from the batch run until they meet";
    static constexpr std::array options{
        Option::integer("max_steps", 100, "the cap on the sweeps of a pair that has not met").at_least(2),
    };

    explicit Coupled(const Context& context)
        : steps_(context.options.integer("steps")), max_steps_(context.options.integer("max_steps")),
          backend_(context.host.backend()) {
        if (max_steps_ <= steps_) {
            throw context.options.error("max_steps", "no pair could meet within ", max_steps_,
                                        " sweeps, since the first ", steps_, " are only `steps`; raise it");
        }
    }

    void start(const Rbm& rbm, int chains, Random& random) override {
        free_.start(rbm, chains, random);
        for (Batch* batch : {&ahead_, &behind_, &spare_, &samples_}) {
            *batch = Batch(rbm, chains);
        }
        room_ = chains;
    }

    /// Without data to start from, or with clamped units, its chains are plain Gibbs chains.
    Phase advance(const Rbm& rbm, const Batch* data, Random& random) override {
        if (data == nullptr || free_.masked()) {
            for (int step = 0; step < steps_; ++step) {
                free_.sweep(rbm, random);
            }
            return {rbm, free_};
        }
        restart_at(*data);
        rbm.sweep(ahead_, random);
        for (int step = 1; step < steps_; ++step) {
            sweep_both(rbm, random);
        }
        signs_.clear();
        keep(rbm, ahead_, 1);
        double sweeps = static_cast<double>(steps_) * free_.rows();
        for (int step = steps_; step < max_steps_ && ahead_.rows() > 0; ++step) {
            sweeps += ahead_.rows();
            sweep_both(rbm, random);
            drop_met_pairs();
            keep(rbm, ahead_, 1);
            keep(rbm, behind_, -1);
        }
        count(ahead_.rows(), sweeps);
        // A batch's weights have the mean 1.
        const float size = static_cast<float>(signs_.size()) / static_cast<float>(free_.rows());
        std::ranges::transform(signs_, signs_.begin(), [size](float sign) { return sign * size; });
        samples_.weights.assign(signs_);
        return {rbm, samples_};
    }

    void clamp(const Rbm& rbm, const Batch& given, Random& random) override { free_.clamp(rbm, given, random); }

    Result diagnostics() const override {
        const double pairs = static_cast<double>(recent_.count()) * free_.rows();
        Result result{.numbers = {{"capped_share", capped_share_},
                                  {"capped_pairs", static_cast<double>(capped_pairs_)},
                                  {"meeting_sweeps", meeting_sweeps_}}};
        if (capped_share_ > 0.01) {
            result.warnings.push_back(
                text("coupled: ", std::lround(100 * capped_share_), "% of the last pairs, and ", capped_pairs_,
                     " of all ", std::llround(pairs), ", had not met after ", max_steps_,
                     " sweeps, so the gradient is biased and noisy; raise steps and max_steps, add weight_decay, "
                     "or use pcd"));
        }
        return result;
    }

    std::string quantity(std::string_view figure) const override {
        return figure == "capped_share"     ? "pairs that hit the cap (fraction)"
               : figure == "capped_pairs"   ? "pairs that hit the cap (count so far)"
               : figure == "meeting_sweeps" ? "time until a pair meets (sweeps)"
                                            : "";
    }

    /// Where the chains start does not change their mean, so the rows' weights play no part.
    Abilities plugin_abilities() const override { return {.weights = true, .wiring = true}; }
    bool weighs_samples() const override { return true; }
    bool reads_direction() const override { return false; }

    void state(State& state) override {
        state.field("chains", free_);
        state.field("updates", recent_);
        state.field("capped_pairs", capped_pairs_);
        state.field("capped_share", capped_share_);
        state.field("meeting_sweeps", meeting_sweeps_);
    }

  private:
    /// With more chains than rows, the rows repeat.
    void restart_at(const Batch& data) {
        for (Batch* chains : {&ahead_, &behind_}) {
            chains->resize(free_.rows());
            for (int first = 0; first < chains->rows(); first += data.rows()) {
                chains->copy_rows(first, data, 0, std::min(data.rows(), chains->rows() - first));
            }
        }
    }

    void sweep_both(const Rbm& rbm, Random& random) {
        Random same = random;
        rbm.sweep(behind_, same);
        rbm.sweep(ahead_, random);
    }

    /// It waits for the device.
    void drop_met_pairs() {
        differences_.resize(ahead_.rows());
        sum_rows(backend_, extent_of(ahead_.visible.view()), {differences_}, Differs{ahead_.visible, behind_.visible});
        const std::vector<double> differences = differences_.to_host();
        std::vector<int> apart = evenly_spaced(0, ahead_.rows());
        if (std::erase_if(apart, [&](int pair) { return differences[pair] == 0; }) == 0) {
            return;
        }
        apart_.assign(apart);
        for (Batch* chains : {&ahead_, &behind_}) {
            spare_.resize(apart_.cols());
            spare_.select(*chains, apart_);
            std::swap(*chains, spare_);
        }
    }

    /// Adds rows to the samples, whose room doubles when it is full.
    void keep(const Rbm& rbm, const Batch& chains, float sign) {
        const int kept = static_cast<int>(signs_.size());
        if (kept + chains.rows() > room_) {
            room_ *= 2;
            require_memory(2.0 * room_ * (rbm.visible().size() + 2 * rbm.hidden().size()) * sizeof(float),
                           text("keeping ", room_, " states of chains that have not met"));
            Batch larger(rbm, room_);
            larger.copy_rows(0, samples_, 0, kept);
            samples_ = std::move(larger);
        }
        samples_.resize(kept + chains.rows());
        samples_.copy_rows(kept, chains, 0, chains.rows());
        signs_.resize(samples_.rows(), sign);
    }

    void count(int capped, double sweeps) {
        const double weight = recent_.next_weight();
        capped_pairs_ += capped;
        capped_share_ += weight * (static_cast<double>(capped) / free_.rows() - capped_share_);
        meeting_sweeps_ += weight * (sweeps / free_.rows() - meeting_sweeps_);
    }

    int steps_;
    int max_steps_;
    Backend& backend_;
    Chains free_{backend_};
    /// x and y of the pairs that have not met.
    Batch ahead_{backend_};
    Batch behind_{backend_};
    Batch spare_{backend_};
    Array<double> differences_{backend_};
    Array<int> apart_{backend_};
    /// Every state in the sum, and whether it is added or subtracted.
    Batch samples_{backend_};
    std::vector<float> signs_;
    int room_ = 0;

    RecentSteps recent_;
    std::int64_t capped_pairs_ = 0;
    double capped_share_ = 0;
    double meeting_sweeps_ = 0;
};

HARMONIUM_PLUGIN(Coupled)
