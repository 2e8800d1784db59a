#include "engine/run/trainer.hpp"
#include "engine/run/trainable.hpp"

#include "engine/io/tables.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/core/stopwatch.hpp>
#include <numeric>
#include <utility>

namespace harmonium {
namespace {

Download<double> squared_weight_norms(const Rbm& rbm) {
    const ConstMatrix weights = rbm.weight_blocks().front().part(rbm.parameters.weights.view());
    Array<float> filters(rbm.backend(), weights.cols, weights.rows);
    Array<double> squares(rbm.backend(), filters.rows());
    transpose(rbm.backend(), filters, weights);
    dot_rows(rbm.backend(), {squares}, filters, filters);
    return squares.queue_to_host();
}

double mean_root(std::vector<double> values) {
    std::ranges::transform(values, values.begin(), [](double square) { return std::sqrt(square); });
    return values.empty() ? 0 : mean_of(values);
}

/// Null if there are no weights, or the model takes them. Whole weights are met exactly unless they are very large.
std::unique_ptr<Part> copies_for(Session& session, const Model& model, const Split& split) {
    if (split.weights.empty() || model.plugin_abilities().weights) {
        return nullptr;
    }
    const double total = std::accumulate(split.weights.begin(), split.weights.end(), 0.0);
    const double most = std::max(1e5, 4.0 * split.rows.count());
    const bool is_exact =
        total <= most && std::ranges::all_of(split.weights, [](float weight) { return weight == std::floor(weight); });
    const int count = static_cast<int>(is_exact ? total : std::min({most, 16.0 * split.rows.count(), 2e9}));
    if (!is_exact) {
        session.notice(text(model.plugin_name(), " takes no weights, so it trains on ", count,
                            " copies of the rows, in proportion to them"));
    }
    return std::make_unique<Part>("train", split.by_weight(count));
}

/// Keeps plugins' own progress out of an update, which must not be interrupted halfway.
class UpdateScope {
  public:
    explicit UpdateScope(Session& session) : session_(session) { session_.in_update = true; }
    UpdateScope(const UpdateScope&) = delete;
    UpdateScope& operator=(const UpdateScope&) = delete;
    ~UpdateScope() { session_.in_update = false; }

  private:
    Session& session_;
};

} // namespace

Trainer::Trainer(Session& session, const LayerPlan& plan, Stage& stage, Parts& parts, std::span<const double> mixing,
                 const Random& random, Metrics& metrics)
    : session_(session), plan_(plan.train), stage_(stage), parts_(parts), random_(random), metrics_(metrics),
      model_(*stage.model), copies_(copies_for(session, model_, parts.front().split)),
      training_(copies_ ? *copies_ : parts.front()), monitors_(session, plan_.monitors),
      rows_(training_.split.rows.count()), batch_rows_(std::min(plan_.options.integer("batch"), rows_)),
      total_updates_(plan_.iterates() ? std::int64_t{(rows_ - 1) / batch_rows_ + 1} * plan_.options.integer("epochs")
                                      : 0),
      time_allowed_(plan_.options.has("seconds") ? plan_.options.real("seconds") : 0), moment_{.layer = stage.name} {
    const Stopwatch watch(plan_.options);
    if (!plan.model.options.has("from")) {
        fit_ = model_.initialize({training_.split, mixing}, random);
    }
    if (!plan_.iterates()) {
        moment_.seconds = watch.seconds();
        return;
    }
    model_.start_training(make_training_config(session, plan_, *schedule_), training_rows(), random);
    for (const LearnedParameter& parameter : model_.learned_parameters()) {
        if (plan_.early_stopping) {
            fill(session.backend(),
                 best_.emplace_back(session.backend(), parameter.values->rows(), parameter.values->cols()), 0);
        }
        if (averaged_share_ > 0) {
            means_.emplace_back(*parameter.values);
        }
    }
}

double Trainer::progress() const {
    return time_allowed_ > 0 ? moment_.seconds / time_allowed_
                             : static_cast<double>(moment_.update) / static_cast<double>(total_updates_);
}

bool Trainer::out_of_updates() const {
    const int patience = plan_.early_stopping ? plan_.early_stopping->integer("patience") : 0;
    return (time_allowed_ > 0 ? moment_.seconds >= time_allowed_ : moment_.update >= total_updates_) ||
           (patience > 0 && since_best_ >= patience);
}

bool Trainer::finished() const { return out_of_updates() && monitored_update_ == moment_.update; }

void Trainer::advance(const std::function<bool()>& pause) {
    while (!finished()) {
        if (monitored_update_ < moment_.update && (row_ == 0 || out_of_updates())) {
            monitor();
            monitored_update_ = moment_.update;
            if (pause()) {
                const Stopwatch watch(plan_.options);
                require_finite();
                moment_.seconds += watch.seconds();
                return;
            }
        } else if (run_epoch(pause)) {
            return;
        }
    }
}

bool Trainer::run_epoch(const std::function<bool()>& pause) {
    // A look at the parameters waits for the device, so it is rare.
    constexpr std::int64_t updates_between_looks = 1024;
    Stopwatch watch(plan_.options);
    if (row_ == 0) {
        model_.begin_epoch(training_rows());
    }
    BatchLoader& loader = rows_of_epoch();
    loader.reorder(random_.branch(text("order ", moment_.epoch)).permutation(rows_));
    const std::string task = text("training", stage_.name.empty() ? "" : " ", stage_.name);
    const UpdateScope scope(session_);
    bool paused = false;
    do {
        const int rows = std::min(batch_rows_, rows_ - row_);
        is_known_finite_ = false;
        model_.update({loader, row_, rows, moment_.epoch, rate_share()});
        row_ = (row_ + rows) % rows_;
        moment_.epoch += row_ == 0 ? 1 : 0;
        if (++moment_.update % updates_between_looks == 0) {
            require_finite();
        }
        moment_.seconds += watch.lap();
        add_to_means();
        constexpr double resolution = 1e9;
        session_.observer().on_progress(task, static_cast<std::int64_t>(progress() * resolution),
                                        static_cast<std::int64_t>(resolution));
        paused = pause();
    } while (!paused && row_ != 0 && !out_of_updates());
    // A device goes on into the next epoch, unless someone is about to read its parameters or the time.
    if (session_.backend().shares_host_memory() || paused || out_of_updates() || is_monitored() || time_allowed_ > 0) {
        require_finite();
    }
    moment_.seconds += watch.lap();
    return paused;
}

// A draw depends on the seed and the epoch alone, so a checkpoint need not hold it.
BatchLoader& Trainer::rows_of_epoch() {
    const Part& given = parts_.front();
    if (given.redraw && moment_.epoch != redrawn_epoch_) {
        redrawn_.reset();
        Split split{given.split.origin, given.redraw->draw(random_.branch(text("draw ", moment_.epoch))),
                    given.split.classes, given.split.weights};
        redrawn_.emplace(given.name, copies_ ? split.by_weight(rows_) : std::move(split));
        redrawn_epoch_ = moment_.epoch;
    }
    return redrawn_ ? redrawn_->loader(session_.backend()) : training_rows();
}

float Trainer::rate_share() const {
    const double start = plan_.schedule.options.real("start");
    return static_cast<float>(
        schedule_->share(progress() <= start ? 1 : std::max(0.0, (1 - progress()) / (1 - start))));
}

std::int64_t Trainer::unaveraged_updates() const {
    return total_updates_ -
           std::max<std::int64_t>(1, std::llround(averaged_share_ * static_cast<double>(total_updates_)));
}

std::int64_t Trainer::steady_updates() const {
    const double steady = plan_.schedule.options.real("start") * static_cast<double>(total_updates_);
    return std::min(static_cast<std::int64_t>(steady), unaveraged_updates());
}

void Trainer::add_to_means() {
    if (means_.empty() ||
        (time_allowed_ > 0 ? progress() < 1 - averaged_share_ : moment_.update <= unaveraged_updates())) {
        return;
    }
    auto mean = means_.begin();
    for (const LearnedParameter& parameter : model_.learned_parameters()) {
        mean++->add(*parameter.values);
    }
}

// A run that resumes with more epochs averages from a later update on.
void Trainer::means_state(State& state) {
    if (means_.empty()) {
        return;
    }
    auto mean = means_.begin();
    for (const LearnedParameter& parameter : model_.learned_parameters()) {
        state.child("average").field(parameter.name, *mean++);
    }
    if (!state.is_restoring() || time_allowed_ > 0) {
        return;
    }
    if (moment_.update <= unaveraged_updates()) {
        std::ranges::for_each(means_, &RunningMean::clear);
    } else if (const std::int64_t before = moment_.update - means_.front().count(); before != unaveraged_updates()) {
        session_.notice(text("the average goes on from update ", before + 1,
                             ", where the shorter run began it; an "
                             "unbroken run of this length would begin at ",
                             unaveraged_updates() + 1));
    }
}

void Trainer::require_finite() {
    if (is_known_finite_) {
        return;
    }
    std::vector<const Array<float>*> arrays;
    std::ranges::transform(model_.learned_parameters(), std::back_inserter(arrays), &LearnedParameter::values);
    if (has_diverged(arrays)) {
        throw RunError("training diverged by update ", moment_.update,
                       " (the parameters are not finite, or past 1e18); lower ", plan_.optimizer.options.path("rate"),
                       plan_.uses("clip") ? text(" or set ", plan_.options.path("clip")) : "");
    }
    is_known_finite_ = true;
}

bool Trainer::is_monitored() const {
    const int every = plan_.monitor.integer("every");
    return every != 0 && (moment_.epoch % every == 0 || out_of_updates());
}

void Trainer::monitor() {
    if (!is_monitored()) {
        return;
    }
    if (monitors_.any_log_likelihood()) {
        model_.prepare_measures(Occasion::monitoring, training_rows());
    }
    const Rbm* machine = machine_of(model_);
    // It comes with the monitors' own wait for the device.
    const Download<double> squares =
        machine != nullptr ? squared_weight_norms(*machine) : Download<double>(session_.backend(), {});
    std::vector<Part*> watched;
    for (Part& part : parts_) {
        if (plan_.watches(part.name)) {
            watched.push_back(&part);
        }
    }
    EpochReport report{stage_.name, moment_.epoch, moment_.update, moment_.seconds, out_of_updates()};
    report.line = text(stage_.name, stage_.name.empty() ? "" : ", ", "epoch ", moment_.epoch);
    std::string last_key;
    for (const Measurement& made :
         monitors_.measure(model_, "", watched, random_.branch("monitor"), plan_.monitor.integer("rows"))) {
        metrics_.add(moment_, made.split, made.key, made.result);
        if (const auto value = made.result.numbers.find("value"); value != made.result.numbers.end()) {
            report.values[text(made.split, ".", made.key)] = value->second;
            report.line +=
                text(made.key == last_key ? "," : "   " + made.key + ":", " ", made.split, " ", rounded(value->second));
            last_key = made.key;
        }
        judge(made);
    }
    if (machine != nullptr) {
        metrics_.add(moment_, "model", "weight_norm", {.numbers = {{"value", mean_root(squares.get())}}});
    }
    metrics_.add(moment_, "model", plan_.schedule.name(), schedule_diagnostics());
    metrics_.add(moment_, "sampler", sampler_name(), model_.training_diagnostics());
    session_.observer().on_epoch(report);
}

void Trainer::judge(const Measurement& measurement) {
    if (!plan_.early_stopping || measurement.split != "validation" ||
        measurement.key != plan_.early_stopping->text("by")) {
        return;
    }
    const double score = measurement.result.numbers.at("value") * (measurement.better == Better::lower ? -1 : 1);
    ++since_best_;
    if (std::isfinite(score) && (best_epoch_ < 0 || score > best_score_)) {
        auto kept = best_.begin();
        for (const LearnedParameter& parameter : model_.learned_parameters()) {
            copy(session_.backend(), *kept++, *parameter.values);
        }
        best_score_ = score;
        best_epoch_ = moment_.epoch;
        since_best_ = 0;
    }
}

void Trainer::conclude() {
    if (best_epoch_ >= 0) {
        auto kept = best_.begin();
        for (const LearnedParameter& parameter : model_.learned_parameters()) {
            copy(session_.backend(), *parameter.values, *kept++);
        }
        session_.notice(text("early stopping keeps the model of epoch ", best_epoch_, " of ", moment_.epoch));
    }
    if (!means_.empty() && means_.front().count() > 0) {
        auto mean = means_.begin();
        for (const LearnedParameter& parameter : model_.learned_parameters()) {
            mean++->write(*parameter.values);
        }
        session_.notice(
            text("the model is the mean over the last ", means_.front().count(), " of ", moment_.update, " updates"));
    }
    model_.prepare_measures(Occasion::trained, training_rows());
}

std::optional<int> Trainer::best_epoch() const { return best_epoch_ >= 0 ? std::optional(best_epoch_) : std::nullopt; }

void Trainer::state(State& state) {
    if (!plan_.iterates()) {
        return;
    }
    state.field("epoch", moment_.epoch);
    state.field("update", moment_.update);
    state.field("seconds", moment_.seconds);
    state.field("row", row_);
    state.field("monitored_update", monitored_update_);
    model_.training_state(state);
    if (plan_.early_stopping) {
        auto kept = best_.begin();
        for (const LearnedParameter& parameter : model_.learned_parameters()) {
            state.child("best").field(parameter.name, *kept++);
        }
        state.field("best_score", best_score_);
        state.field("best_epoch", best_epoch_);
        state.field("since_best", since_best_);
    }
    means_state(state);
    if (row_ < 0 || row_ >= rows_) {
        throw InputError("its place in the epoch lies outside the training rows");
    }
}

} // namespace harmonium
