#pragma once

#include "engine/run/measures.hpp"
#include "engine/run/metrics.hpp"
#include "engine/run/plan.hpp"

#include <functional>
#include <harmonium/schedule.hpp>
#include <harmonium/toolkit/detail/controls.hpp>

namespace harmonium {

/// The one training loop, for any model: shuffling, the schedule, monitors, early stopping and averaging.
class Trainer {
  public:
    /// Gives the stage its first parameters, unless they come from a file. A model that fits itself is then done.
    Trainer(Session& session, const LayerPlan& plan, Stage& stage, Parts& parts, std::span<const double> mixing,
            const Random& random, Metrics& metrics);

    /// Whether the last update has been made and monitored.
    bool finished() const;

    /// Trains until it is finished or `pause` says so, which is asked after each update and each monitoring.
    /// After a return the parameters are finite. After that, or an Interrupted, `state` is whole.
    void advance(const std::function<bool()>& pause);

    /// Throws a RunError if training has diverged.
    void require_finite();

    /// Puts in the best parameters or the averaged ones, if it keeps either, and readies the model for its measures.
    void conclude();

    const Moment& moment() const { return moment_; }
    /// How many updates come before the rate falls or the mean begins, so that any longer run makes the same ones.
    std::int64_t steady_updates() const;
    /// What the model has said of its start, or of its whole fit.
    const Result& fit() const { return fit_; }
    /// Whose account the model's training_diagnostics are.
    std::string sampler_name() const { return (plan_.uses("sampler") ? plan_.sampler : stage_.choice).name(); }
    /// The epoch whose parameters early stopping has kept, if any.
    std::optional<int> best_epoch() const;
    Result schedule_diagnostics() const { return schedule_->diagnostics(); }
    void state(State& state);

  private:
    double progress() const;
    bool out_of_updates() const;
    /// Returns whether `pause` stopped it.
    bool run_epoch(const std::function<bool()>& pause);

    BatchLoader& training_rows() { return training_.loader(session_.backend()); }
    /// The same, or else this epoch's own draw of them.
    BatchLoader& rows_of_epoch();
    /// How many updates come before those of `train.average`, in a run that is not timed.
    std::int64_t unaveraged_updates() const;
    float rate_share() const;
    void add_to_means();
    void means_state(State& state);
    bool is_monitored() const;
    void monitor();
    void judge(const Measurement& measurement);

    Session& session_;
    const TrainPlan& plan_;
    Stage& stage_;
    Parts& parts_;
    Random random_;
    Metrics& metrics_;
    Model& model_;
    /// In the place of weights, for a model that takes none.
    std::unique_ptr<Part> copies_;
    Part& training_;
    /// Of rows that are drawn anew for every epoch: the last draw, and its epoch.
    std::optional<Part> redrawn_;
    int redrawn_epoch_ = 0;
    /// The model owns it; or null.
    std::unique_ptr<Schedule> schedule_ = session_.make<Schedule>(plan_.schedule);
    Measures monitors_;
    Result fit_;
    int rows_;
    int batch_rows_;
    std::int64_t total_updates_;
    /// 0 unless the run is timed.
    double time_allowed_;

    Moment moment_;
    /// The position in the epoch's order.
    int row_ = 0;
    std::int64_t monitored_update_ = 0;
    /// Whether the parameters have been looked at since the last update.
    bool is_known_finite_ = false;

    /// A copy of each learned parameter, under early stopping.
    std::vector<Array<float>> best_;
    double best_score_ = 0;
    int best_epoch_ = -1;
    int since_best_ = 0;

    /// The share of the run that is averaged and, unless that is 0, a mean of each learned parameter.
    double averaged_share_ = plan_.options.real("average");
    std::vector<RunningMean> means_;
};

} // namespace harmonium
