#pragma once

#include <functional>
#include <harmonium/machine/rbm.hpp>
#include <harmonium/machine/rows.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace harmonium {

/// Rows in a model's space, with their classes.
struct Split {
    /// Where they come from, for messages.
    std::string origin;
    Rows rows;
    /// Each row's class, counted from 0; or empty.
    std::vector<int> classes{};
    /// How many times each row counts; or empty, if each counts once.
    std::vector<float> weights{};
    /// False for a model that has not learned p(x). Its p(y | x) is then averaged over draws for the gaps, from the
    /// columns' own distributions.
    bool sums_gaps_out = true;
    /// For each row, the rising visible units that its missing one-hot variables are known not to be; or empty.
    std::vector<std::vector<int>> ruled_out{};

    /// The rows with these indices, with their classes and weights.
    Split select(std::span<const int> indices) const;
    /// `count` rows without weights, in their order, each as often as its share of the weight calls for.
    Split by_weight(int count) const;
    /// Up to `count` rows without weights, by lot, so that no period in the rows' order can bias them.
    Split drawn(int count, Random& random) const;
};

/// What a plugin must be able to do for this model and these rows.
Abilities abilities_for(const Rbm& rbm, const Split& split);

/// Appends the data's columns of visible states, with the likeliest index for each variable that is held as one.
void append_data(Rows& rows, const Rbm& rbm, ConstMatrix visible);

/// `count` evenly spaced indices below `total`, in order; all of them if `count` is 0 or larger than that.
std::vector<int> evenly_spaced(int count, int total);

struct Particles;
struct Precision;
struct Target;

/// How hard the gaps of each row are summed out; see gaps.hpp.
struct GapEffort {
    /// The standard error that is wanted for a row's log-weight. Its states are then worth 1 / precision² samples.
    double precision = 0.3;
    /// Up to this many states are listed even where drawing some would reach the precision sooner.
    double most_states = 1 << 11;
    /// The sweeps of single chains that a row's annealing may take.
    double most_sweeps = 4000;
    /// The sweeps that draw a row's gaps where one filling serves.
    int steps = 60;
    /// States of all visible units that show the machine's modes, such as its particles; or none.
    Rows hints{};
    /// Where the copies of this effort keep the starts that one of them has found, if all serve one machine; or null.
    std::shared_ptr<std::optional<std::vector<Rows>>> starts{};
    /// Takes over a row that has not settled, if there is one. All rows share `most_work` multiply-adds for that.
    std::function<Particles(const Target&, Precision, Random&)> infer{};
    double most_work = 0;
    /// Through which the user can interrupt it; or null.
    Host* host = nullptr;
};

/// Brings a split's rows into minibatches. They stay on the device if they fit, and are streamed otherwise.
class BatchLoader {
  public:
    /// The split must outlive the loader.
    BatchLoader(Backend& backend, const Split& split);

    const Split& split() const { return split_; }
    int count() const { return static_cast<int>(host_order_.size()); }
    const std::vector<int>& order() const { return host_order_; }
    int class_at(int position) const { return split_.classes[host_order_[position]]; }
    /// The mean of a value for each position, by the rows' weights.
    double mean(std::span<const double> values) const;
    /// How many rows of equal weight would give a mean as precise.
    double effective_count() const;

    /// From now on, position p stands for row order[p]. At first all rows are in their own order, and
    /// whoever changes that on a borrowed loader restores it.
    void reorder(std::vector<int> order);

    /// Fills `out`, in the back end's memory, with the rows from position `first` on, as they are stored.
    void gather(int first, Matrix out);

    /// Makes `batch` the `rows` rows from position `first` on, with their weights, and updates its inputs. Label
    /// units are set from the classes, or all off where there are none or `with_labels` is false. In a deep machine
    /// these units are clamped, and those of the upper layers are 0. If the split has gaps, all other cells are
    /// clamped, and each gap holds its mean under the base.
    void load(const Rbm& rbm, int first, int rows, Batch& batch, bool with_labels = true);

    /// Loads the first `rows` positions, a few hundred at a time, or fewer if they are wide; 0 stands for all of them.
    void for_each_batch(const Rbm& rbm, const std::function<void(int first, Batch& batch)>& visit, int rows = 0,
                        bool with_labels = true);

    GapEffort gap_effort;
    /// For how many rows the last summing out of gaps did not settle.
    int unsettled_rows = 0;

  private:
    class Sparse;

    void stream(int first, Matrix out);
    void load_data(const Rbm& rbm, int first, Batch& batch);
    void load_weights(int first, Batch& batch);
    void mark_gaps(const Rbm& rbm, Batch& batch);

    const Split& split_;
    std::vector<int> host_order_;
    std::vector<float> staging_;
    Array<int> order_;
    Array<int> classes_;
    Array<float> levels_;
    Array<float> weights_;
    double mean_weight_ = 1;
    /// A batch's columns, on their way to several groups.
    Array<float> columns_;
    /// What a gap holds, and the units' scales.
    Array<float> stand_ins_;
    Array<std::uint8_t> own_codes_;
    Array<float> own_values_;
    View<const std::uint8_t> codes_;
    ConstMatrix values_;
    std::shared_ptr<const Sparse> sparse_;
    bool streamed_ = false;
};

} // namespace harmonium
