#include "tools/choose/search.hpp"

#include "engine/model/conditional.hpp"
#include "engine/model/inference.hpp"
#include "engine/model/stage_file.hpp"
#include "engine/run/run.hpp"
#include "tools/verdict/judge.hpp"

#include <algorithm>
#include <harmonium/core/stopwatch.hpp>
#include <harmonium/tuner.hpp>
#include <numeric>

namespace harmonium {
namespace {

/// Keeps a trial's words from the user, who can still stop it.
class Hush final : public RunObserver {
  public:
    Hush(Session& session, std::function<bool()> is_late)
        : session_(session), usual_(session.observer()), is_late_(std::move(is_late)) {
        session.observe(this);
    }
    Hush(const Hush&) = delete;
    Hush& operator=(const Hush&) = delete;
    ~Hush() override { session_.observe(&usual_); }

    bool should_stop() override { return usual_.should_stop() || is_late_(); }

  private:
    Session& session_;
    RunObserver& usual_;
    std::function<bool()> is_late_;
};

/// Keeps its training as it is where the rate begins to fall, and at the end.
class TrialRun final : public Run {
  public:
    using Run::Run;

    std::optional<HeadStart> trunk;
    std::optional<HeadStart> end;

  private:
    void train(int index, Trainer& trainer) override {
        if (const std::int64_t steady = trainer.steady_updates(); steady > trainer.moment().update) {
            trainer.advance([&] { return trainer.moment().update == steady || session_.observer().should_stop(); });
            trunk = head_start_of(trainer);
        }
        Run::train(index, trainer);
        end = head_start_of(trainer);
    }
};

Problem task_of(const Setup& setup) {
    const Split& split = setup.parts.front().split;
    const Stage& stage = setup.model.stages.front();
    const Conditional* conditional = conditional_of(*stage.model);
    const Layer& visible = (conditional != nullptr ? conditional->modelled() : *machine_of(*stage.model)).visible();
    const auto covariates = static_cast<int>(stage.given.size());
    Problem task{.rows = split.rows.count(),
                 .weight = split.weights.empty() ? split.rows.count()
                                                 : std::accumulate(split.weights.begin(), split.weights.end(), 0.0),
                 .units = visible.size(),
                 .columns = stage.width - covariates,
                 .covariates = covariates};
    for (const Group& group : visible.groups()) {
        task.reals += group.unit->support().all_reals() ? group.size : 0;
        task.ordinals += takes_bins(*group.unit) ? group.columns() : 0;
    }
    if (split.rows.has_gaps()) {
        split.rows.for_each_block([&](int /*first*/, ConstMatrix block) {
            task.missing += static_cast<double>(
                std::count_if(block.data, block.data + block.size(), [](float value) { return std::isnan(value); }));
        });
        task.missing /= 1.0 * task.rows * stage.width;
    }
    return task;
}

/// The keys that matter to a reader, by their last names.
std::string description(const Settings& settings, int epochs) {
    std::vector<std::string> words{text(epochs, " epochs")};
    for (const auto& [key, value] : settings) {
        const std::string name = key.substr(key.rfind('.') + 1);
        if (key == "model.hidden.units") {
            words.insert(words.begin(), value + " hidden units");
        } else if (value != "0" && !key.starts_with("train.schedule") && key != "train.optimizer" &&
                   name != "average") {
            words.push_back(std::isalpha(static_cast<unsigned char>(value.front())) != 0 ? value
                                                                                         : text(name, " ", value));
        }
    }
    return joined(words);
}

class Search final : public Trials {
  public:
    Search(Session& session, Node config, Setup& setup)
        : session_(session), given_(std::move(config)), setup_(setup), task_(task_of(setup)),
          stops_early_(setup.plan.layers.front().train.early_stopping.has_value()) {
        if (const Options& train = setup.plan.layers.front().train.options; train.has("seconds")) {
            seconds_ = train.real("seconds");
        }
    }

    const Problem& task() const override { return task_; }

    std::optional<std::string> given(std::string_view key) const override {
        const Node node = given_.at(key);
        const std::string& value = main_option(node, "type").value;
        return value.empty() && !(key == "train.early_stopping" && stops_early_) ? std::nullopt : std::optional(value);
    }

    Settings within_given(Settings recipe) const override {
        const Settings whole = recipe;
        std::erase_if(recipe, [&](const auto& setting) {
            const std::string& key = setting.first;
            const auto plugin = whole.find(key.substr(0, key.rfind('.')));
            const bool is_replaced =
                plugin != whole.end() && given(plugin->first).value_or(plugin->second) != plugin->second;
            const bool is_plugin = std::isalpha(static_cast<unsigned char>(setting.second.front())) != 0;
            return is_replaced || given(key) || (!is_plugin && !given_.at(key).empty());
        });
        return recipe;
    }

    double time_spent() const override { return watch_.seconds() / seconds_; }

    Trial run(const Settings& recipe, int epochs, double error, double most_work) override {
        Trial trial{within_given(recipe), epochs};
        TrialRecord record{description(trial.settings, epochs), trial.settings, epochs};
        try {
            train_and_judge(trial, record,
                            {.samples = 100, .most_work = std::max(most_work, light_work), .error = error});
        } catch (const RunError& failure) {
            record.remark = failure.what();
        } catch (const InputError& failure) {
            record.remark = failure.what();
        }
        session_.notice(text("tried ", record.description, ": ", record.outcome()));
        records_.push_back(std::move(record));
        return trial;
    }

    bool has_result() const { return best_.has_value(); }

    /// Makes the setup that of the best trial.
    Node conclude() {
        Node config = without_time_limit();
        setup_.head_start.reset();
        if (!best_) {
            config = given_;
            session_.notice("no trial had a likelihood to choose by, so the usual defaults stay");
        } else if (!best_->is_clear && task_.covariates == 0 && !given("model.hidden.units") &&
                   !given("train.epochs")) {
            session_.notice("no trial did clearly better than independent columns, so the model is just those");
            config = config_of({{"model.hidden.units", "0"}}, 0);
        } else {
            TrialRecord& record = records_[best_->number];
            record.is_chosen = true;
            session_.notice(text("chosen after ", records_.size(), " trials: ", record.description));
            config = best_->config;
            setup_.head_start = skips_monitors() ? std::nullopt : std::move(best_->end);
            setup_.best_trial = std::move(best_->model);
        }
        replan(session_, setup_, config);
        setup_.trials = std::move(records_);
        return config;
    }

  private:
    struct Best {
        std::size_t number;
        double gain;
        /// The best of many trials gains a little by chance alone.
        bool is_clear;
        Node config;
        std::optional<HeadStart> end;
        Archive model;
    };
    /// What a longer trial of some settings can go on from.
    struct Trunk {
        double gain;
        int epochs;
        int monitored_every;
        HeadStart start;
    };

    bool has_own_monitors() const { return !given_.at("train.monitor").empty(); }
    /// The user's monitors are for the run alone, unless they stop it.
    bool skips_monitors() const { return has_own_monitors() && !stops_early_; }

    Node without_time_limit() const {
        Node config = given_;
        config.reach("train").erase("seconds");
        return config;
    }

    Node config_of(const Settings& settings, int epochs) const {
        Node config = without_time_limit();
        for (const auto& [key, value] : settings) {
            config.set(key, value, chosen_origin());
        }
        config.set("train.epochs", text(epochs), chosen_origin());
        if (!given("train.balance") && balances_by_default(given_.at("train"))) {
            config.set("train.balance", "true", chosen_origin());
        }
        return config;
    }

    void train_and_judge(Trial& trial, TrialRecord& record, Precision precision) {
        constexpr int first_points = 5;
        const auto trunk = trunks_.find(trial.settings);
        const bool goes_on = trunk != trunks_.end() && trunk->second.epochs < trial.epochs;
        const int every = goes_on ? trunk->second.monitored_every : std::max(trial.epochs / first_points, 1);
        Node config = config_of(trial.settings, trial.epochs);
        if (!has_own_monitors() && !stops_early_) {
            config.set("train.monitor.every", text(every), chosen_origin());
        }
        Node bare = config;
        bare.erase("evaluate");
        bare.reach("evaluate");
        if (skips_monitors()) {
            bare.set("train.monitor.every", "0", chosen_origin());
        }

        const Hush hush(session_, [this] { return has_result() && time_spent() > 1; });
        replan(session_, setup_, bare);
        setup_.head_start = goes_on ? std::optional(trunk->second.start) : std::nullopt;
        TrialRun run(session_, setup_, precision);
        const Summary& summary = run.execute();
        const Judgement found = judge(session_, setup_, summary, precision);
        const Verdict& verdict = found.verdict;
        // A likelihood that has not settled errs on the high side, and its bracket shows that.
        const double value = std::midpoint(verdict.low, verdict.high);
        if (!std::isfinite(value - verdict.independent)) {
            record.remark = "no likelihood";
            return;
        }
        record.value = value;
        record.independent = verdict.independent;
        trial.gain = value - verdict.independent;
        trial.training_gain = found.training_gain;
        if (run.trunk) {
            keep(trial.settings, {trial.gain, trial.epochs, every, std::move(*run.trunk)});
        }
        if (!best_ || trial.gain > best_->gain) {
            best_ = {records_.size(), trial.gain, trial.gain > 2 * found.gain_error, config, std::move(run.end), {}};
            write_stage(best_->model, setup_.model.stages.front(), 0);
        }
    }

    void keep(const Settings& settings, Trunk trunk) {
        constexpr std::size_t most_trunks = 4;
        trunks_.insert_or_assign(settings, std::move(trunk));
        if (trunks_.size() > most_trunks) {
            trunks_.erase(std::ranges::min_element(trunks_, {}, [](const auto& entry) { return entry.second.gain; }));
        }
    }

    Session& session_;
    const Node given_;
    Setup& setup_;
    Problem task_;
    bool stops_early_;
    double seconds_ = HUGE_VAL;
    Stopwatch watch_{setup_.plan.layers.front().train.options};
    std::vector<TrialRecord> records_;
    std::map<Settings, Trunk> trunks_;
    std::optional<Best> best_;
};

} // namespace

Node search_training(Session& session, const Choice& tuner, const Node& config, Setup& setup) {
    Search search(session, config, setup);
    try {
        session.make<Tuner>(tuner)->search(search);
    } catch (const Interrupted&) {
        if (!search.has_result()) {
            throw;
        }
    }
    return search.conclude();
}

} // namespace harmonium
