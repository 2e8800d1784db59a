#pragma once

#include <functional>
#include <harmonium/core/result.hpp>
#include <harmonium/machine/batch_loader.hpp>
#include <optional>
#include <vector>

/// Rows with gaps. Given the cells that are present, a row's other units are a smaller machine of their own.
namespace harmonium {

/// Draws the units of a loaded batch that are not clamped, given the others, in that many sweeps.
void draw_gaps(const Rbm& rbm, Batch& batch, int sweeps, Random& random);

/// Some states from each of a machine's modes, as one set for each. They are found at first need, from the effort's
/// hints and from quenched chains, and depend on no row.
class ModeStarts {
  public:
    ModeStarts(const Rbm& rbm, const GapEffort& effort)
        : rbm_(rbm), effort_(effort), sets_(effort.starts ? effort.starts : std::make_shared<Sets>()) {}
    const std::vector<Rows>& sets();

  private:
    using Sets = std::optional<std::vector<Rows>>;

    const Rbm& rbm_;
    const GapEffort& effort_;
    std::shared_ptr<Sets> sets_;
};

/// The distribution of the units that one row leaves free. Where those or the hidden ones have few states it lists
/// them, and it integrates over a single real value or count. Otherwise it starts chains in every mode, and weighs
/// draws near them or anneals from there, with random numbers that depend on the row alone. Its answers wait for the
/// device. Where it lists the states its making does not, so the rows that are made before one is asked share a wait.
class RowPosterior {
  public:
    /// `free` lists visible units in rising order, with whole one-hot variables. The batch's `inputs` are up to date.
    /// Rows of one machine can share their `starts`. Free one-hot units that are `ruled_out` stay off. With
    /// `queues_means`, listed states' `means` come with the same wait.
    RowPosterior(const Rbm& rbm, const Batch& batch, int row, std::vector<int> free, const GapEffort& effort,
                 ModeStarts* starts = nullptr, std::span<const int> ruled_out = {}, bool queues_means = false);

    bool is_exact() const { return is_exact_; }
    /// Whether it is exact, or as precise as the effort asks.
    bool is_settled() const { return is_settled_; }
    const std::vector<int>& units() const { return units_; }
    /// log Σ exp(-F) over the free units. An estimate tends to be low.
    double log_weight() const { return offset_.get().front() + distribution().log_z; }
    /// About how many floats it holds in the back end's memory.
    std::int64_t footprint() const;

    /// The mean of each free unit, and of each hidden one.
    std::vector<double> means() const { return means_of(true); }
    std::vector<double> hidden_means() const { return means_of(false); }
    /// The probabilities of these rising values, which stand for all that it takes, for free unit number `index`; or
    /// that of its atom. It must not be one-hot, where `means` tells them.
    std::vector<double> probabilities(int index, const std::vector<float>& values) const;
    /// `count` draws of the free units, as dense rows.
    std::vector<float> draw(int count, Random& random) const;

  private:
    using Visitor = std::function<void(Batch& states, std::span<const double> probabilities)>;

    struct Distribution {
        double log_z = 0;
        /// Of the listed states; their exponentials sum to 1.
        std::vector<double> log_probabilities;
    };

    /// The units' scales, and the weighted sums of their statistics over each block of states.
    struct Sums {
        Download<float> scales;
        std::vector<Download<float>> blocks{};
    };

    RowPosterior(const Rbm& rbm, const Batch& whole, std::vector<int> free, const GapEffort& effort, ModeStarts* starts,
                 std::span<const int> ruled_out, bool queues_means);

    Download<double> clamp(const Rbm& rbm, const Batch& whole);
    void rule_out(std::span<const int> units);
    void list_all(bool queues_means = false);
    const Distribution& distribution() const;
    void adopt(Batch states, std::vector<double> log_weights, double log_z);
    void adopt_draws(Batch states, std::vector<double> log_weights, double log_z, Random& random);
    void estimate(const GapEffort& effort, ModeStarts& starts, Random random);
    void for_each_block(bool needs_inputs, const Visitor& visit) const;
    Sums start_sums(bool is_listed) const;
    void add_block(Sums& sums, bool is_listed, Batch& states, ConstMatrix weights) const;
    std::vector<double> means_of(bool free_units) const;

    std::vector<int> units_;
    /// Its visible side is the one whose states are listed: the free units or, if `by_hidden_`, the hidden ones.
    Rbm machine_;
    bool by_hidden_ = false;
    bool is_exact_ = true;
    bool is_settled_ = true;
    Download<double> offset_;
    /// Without them, all states are listed, and written anew at need.
    mutable std::optional<Batch> states_;
    /// The log-weights of the listed states, until `distribution` has made that of them.
    mutable std::vector<Download<double>> listed_;
    mutable Distribution distribution_;
    /// For the free units' means, with the likeliest state's weight as 1.
    std::optional<Sums> queued_sums_;
};

/// Which units of a row with gaps are free, beside the gaps and a deep machine's upper layers.
enum class Label : bool { free, held };

/// The visible units of a data row's gaps; and if there are any, the label's if it is free, and the upper layers'.
std::vector<int> free_units(const Rbm& rbm, std::span<const float> row, Label label);

/// Visits each position of a loader whose row has a gap, with its posterior. With Label::held it visits such a
/// row once for each class, in their order. `asks_means` saves a device a wait for each row whose `means` are asked.
void for_each_posterior(const Rbm& rbm, BatchLoader& rows, Label label,
                        const std::function<void(int position, const RowPosterior& posterior)>& visit,
                        bool asks_means = false);

/// Adds a warning if the gaps of some of a loader's rows did not settle when they were last summed out.
void note_approximate_gaps(Result& result, const BatchLoader& rows);

} // namespace harmonium
