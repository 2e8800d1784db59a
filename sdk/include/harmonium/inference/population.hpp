#pragma once

#include <functional>
#include <harmonium/core/plugin.hpp>
#include <harmonium/machine/rungs.hpp>
#include <harmonium/machine/two_valued.hpp>
#include <span>

/// Samples and log Z along a ladder. Everything here waits for the device.
namespace harmonium {

/// Weighted chains that follow a changing model (population annealing). A step from θ to θ' adds F_θ(x) - F_θ'(x) to
/// each chain's log-weight, resamples if under half of the chains are then effective, and sweeps at θ'. So the weights
/// carry the shares of modes between which no chain can move. The chains rest in the smaller layer, with the larger
/// summed out of F, which takes most of the noise out of the weights. If its units have two values, each sweep also
/// tries a few flips on that F. They reach modes one unit away, from which the larger layer's state bars a sweep.
class Population {
  public:
    /// How log Z follows a step: by the mean of the new weights or, for one more product, by Bennett's method.
    enum class Ratio : std::uint8_t { forward, bennett };

    Population(const Rbm& rbm, int count, Ratio ratio = Ratio::forward);
    /// Throws an InputError unless that many chains fit the memory.
    static void require_room(const Rbm& rbm, double count);

    /// Starts anew on the first rung and walks to the last, in about that many steps and with at least one for each
    /// rung. It measures the ladder's lengths anew.
    void climb(SavedRungs& ladder, int steps, Random& random, const std::function<void(int done)>& progress = {});
    /// Starts anew from a ladder's anchors, and anneals to this model in that many steps. It changes nothing and
    /// returns false if there are none, or if under 2% of the chains would be effective. Each anchor's chains are then
    /// resampled among themselves, so that a mode keeps them however light it gets.
    bool start_at_anchors(const Rbm& rbm, const SavedRungs& ladder, int steps, Random& random,
                          const std::function<void(int done)>& progress = {});
    /// Goes on along the straight line to these parameters, and gives that line's length.
    double walk(const Parameters& to, int steps, Random& random, const std::function<void()>& after_step = {});
    /// Fills a batch with states that are drawn by their weights, in random order and with their `inputs`.
    void draw(Batch& out, Random& random);

    /// The model that the chains stand for.
    const Rbm& model() const { return reached_; }
    int count() const { return states_.rows(); }
    double log_z() const { return log_z_; }
    /// The weight of each anchor's chains; a single 1 after a climb.
    std::vector<double> shares() const;
    /// The variance of `log_z`, from how unevenly the weight has spread over the chains' families.
    double variance() const;
    /// The least effective number of families since the last `climb` began. It is 1 if one chain has taken over.
    double fewest_families() const;

    void state(State& state);

  private:
    void begin(const Parameters& independent, Random& random);
    void aim_at(const Parameters& parameters);
    double step(Random& random);
    void try_flip(TwoValued unit, Random& random);
    std::vector<double> energies_of(Batch& batch, const Rbm& rbm);

    bool is_uneven() const;
    void resample(Random& random);
    /// The chains of one anchor, or all.
    std::span<const double> stratum(int index) const;
    double effective_families() const;
    void found_families();

    Ratio ratio_;
    Rbm reached_;
    /// Whether the layers are exchanged in all that follows.
    bool transposed_;
    Rbm model_;
    Rbm next_;
    std::optional<TwoValued> two_valued_;
    /// The ends of the line that it walks.
    Parameters origin_;
    Parameters goal_;
    Batch states_;
    Batch spare_;
    Array<double> sums_;
    Array<int> picks_;
    /// F of each state under `model_`.
    std::vector<double> energies_;
    /// They sum to 1.
    std::vector<double> weights_;
    /// Each chain's ancestor when the families were founded.
    std::vector<int> families_;
    int strata_ = 1;
    double log_z_ = 0;
    /// That of the stretches before the present families.
    double earlier_variance_ = 0;
    double fewest_families_ = 0;
};

/// Samples of one of two models, with F_1 - F_0 of each, and with weights that sum to 1.
struct EnergyGaps {
    std::span<const double> gaps;
    std::span<const double> weights;
};

/// log Z_1 - log Z_0 by Bennett's acceptance ratio (1976), from as many samples of model 0 as of model 1.
double bennett(EnergyGaps of_first, EnergyGaps of_second);

/// A number that log Z cannot lie under: the total weight of the distinct states of the smaller discrete layer that
/// chains from these rows visit in a few sweeps; or -infinity if no layer is discrete. An estimate under it has missed
/// a mode.
double log_z_floor(const Rbm& rbm, ConstMatrix visible, Random& random);

} // namespace harmonium
