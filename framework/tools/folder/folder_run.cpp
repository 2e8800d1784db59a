#include "tools/folder/folder_run.hpp"
#include "tools/report/figures.hpp"

#include "engine/io/files.hpp"
#include "engine/model/model_file.hpp"
#include "engine/model/stage_file.hpp"
#include "engine/run/checkpoint.hpp"
#include "engine/run/record.hpp"
#include "engine/run/run.hpp"
#include "tools/folder/folder.hpp"
#include "tools/report/pictures.hpp"
#include "tools/report/run_report.hpp"
#include "tools/verdict/judge.hpp"

namespace harmonium {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr auto trials_note = "trials";

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// A checkpoint that is not written yet.
struct Snapshot {
    Archive archive;
    Moment moment;
};

class FolderRun final : public Run {
  public:
    FolderRun(Session& session, Setup& setup, fs::path folder, Existing existing)
        : Run(session, setup), plan_(setup.plan), model_(setup.model), folder_(std::move(folder)),
          config_(plan_.resolved()), lock_(folder_) {
        folder::require_free(folder_, existing);
        require_inputs_elsewhere();
        if (existing == Existing::resume && fs::exists(folder_ / folder::checkpoint)) {
            saved_ = read_checkpoint(session, folder_ / folder::checkpoint, config_, setup.data_fingerprint);
            restore_preprocessors(session, setup, *saved_);
            State::restoring(saved_->tensors).field(current_layer_entry, resumed_);
            setup.trials = parsed_note<std::vector<TrialRecord>>(*saved_, trials_note, "[]");
        } else if (existing == Existing::resume && fs::exists(folder_ / folder::model)) {
            throw InputError(folder_.string(),
                             ": there is a model but no checkpoint to resume from; start from the model "
                             "with model.from and another --out, or anew with --force");
        }
        if (existing != Existing::replace) {
            folder::require_own_files(folder_);
        }
        for (const fs::path& inner : {folder_ / folder::pictures, folder_ / figures_folder}) {
            if (is_taken(inner) && !fs::is_directory(inner)) {
                throw InputError(inner.string(), " is in the way of the run's folder of that name; move it away");
            }
        }
        if (existing == Existing::resume && !saved_) {
            session.notice(text(folder_.string(), " holds no checkpoint, so the run starts from the beginning"));
        }
        if (!lock_.warning().empty()) {
            session.warn(lock_.warning());
        }
    }

    Summary train_and_report() {
        try {
            execute();
            const Rows samples = pass_verdict(session_, setup_, summary_);
            if (model_.inferred || !model_.warnings.empty()) {
                write_safetensors(folder_ / folder::model, to_archive(model_));
            }
            draw_pictures(session_, model_, folder_ / folder::pictures, plan_.seed, &setup_.parts,
                          samples.count() > 0 ? &samples : nullptr, summary_.measurements);
            summary_.total_seconds = seconds_so_far();
            write_file(folder_ / folder::summary, summary_.json());
            write_run_report(session_, folder_);
            return summary_;
        } catch (...) {
            rethrow_between("", what_is_kept_);
        }
    }

  private:
    /// Even --force does not go so far, since the run could then be neither resumed nor repeated.
    void require_inputs_elsewhere() const {
        if (const Node* input = folder::input_among_files(config_, folder_)) {
            throw input->error("this run would replace ",
                               input->key == "from" ? "the model that it starts from" : "its own input", ", ",
                               input->value, "; choose another folder with --out");
        }
    }

    /// The first change to the folder. Everything that could refuse the run comes before it, and the earlier
    /// results go only once a checkpoint has taken their place.
    void open_folder(int layer, Trainer& trainer) {
        folder::remove_leftovers(folder_);
        save(snapshot(layer, trainer), folder::holds_run(folder_));
        is_open_ = true;
        write_file(folder_ / folder::metrics, metrics_.csv());
        write_file(folder_ / folder::config, to_info(config_));
        folder::remove_results(folder_);
    }

    Snapshot snapshot(int layer, Trainer& trainer) {
        Snapshot taken{to_archive(model_, layer + 1), trainer.moment()};
        if (!setup_.trials.empty()) {
            taken.archive.metadata[trials_note] = json_text(Json(setup_.trials), -1);
        }
        State state = State::saving(taken.archive.tensors);
        state.field(current_layer_entry, layer);
        training_state(state, trainer);
        return taken;
    }

    /// The curves go first, since a checkpoint may refer to them.
    void save(Snapshot taken, bool durable = true) {
        const fs::path file = folder_ / folder::checkpoint;
        if (is_open_) {
            WholeFile curves(folder_ / folder::metrics);
            curves.write(metrics_.csv());
            curves.commit(durable);
        }
        write_checkpoint(file, std::move(taken.archive), config_, setup_.data_fingerprint, durable);
        last_checkpoint_ = Clock::now();
        const Moment& moment = taken.moment;
        what_is_kept_ = moment.update > 0 || !plan_.layers.front().train.iterates()
                            ? text(". The last good model is in ", file.string())
                            : text(". Nothing of this training is saved: ", file.string(), " holds its start");
        if (moment.update > 0) {
            what_is_kept_ +=
                text(", from update ", moment.update, moment.layer.empty() ? "" : " of the layer ", moment.layer);
        }
    }

    void training_state(State& state, Trainer& trainer) {
        state.field("training.metrics", metrics_);
        state.field("training.earlier_seconds", summary_.training_seconds);
        state.field("training.earlier_updates", summary_.updates);
        state.field("training", trainer);
    }

    bool restore_finished(int index) override {
        const bool is_finished = saved_ && index < resumed_;
        if (is_finished) {
            restore_stage(model_.stages[index], *saved_, index);
        }
        return is_finished;
    }

    void after_training() override {
        write_safetensors(folder_ / folder::model, to_archive(model_));
        if (folder::holds_own_best(folder_)) {
            fs::remove(folder_ / folder::best);
        }
    }

    void train(int index, Trainer& trainer) override {
        Stage& stage = model_.stages[index];
        const Archive* checkpoint = saved_ && index == resumed_ ? &*saved_ : nullptr;
        if (checkpoint != nullptr) {
            at_place((folder_ / folder::checkpoint).string(), [&] {
                restore_stage(stage, *checkpoint, index);
                State state = State::restoring(checkpoint->tensors);
                training_state(state, trainer);
            });
            if (const fs::path curves = folder_ / folder::metrics;
                !metrics_.recover(fs::exists(curves) ? read_file(curves) : "")) {
                session_.warn(text(curves.string(), " no longer holds the curves so far, so they begin anew here"));
            }
            session_.notice(text("resuming after update ", trainer.moment().update,
                                 stage.name.empty() ? "" : " of the layer ", stage.name));
        }
        if (checkpoint != nullptr || index == 0) {
            open_folder(index, trainer);
        } else {
            save(snapshot(index, trainer));
        }
        train_to_end(index, trainer);
    }

    void train_to_end(int index, Trainer& trainer) {
        constexpr double seconds_between_curves = 2;
        const double interval = plan_.layers[index].train.options.real("checkpoint_seconds");
        std::size_t written = metrics_.csv().size();
        Clock::time_point last_curves = Clock::now();
        // Until a timed checkpoint is due, one is kept in memory whenever the epochs have doubled.
        std::optional<Snapshot> early;
        int next_early_epoch = trainer.moment().epoch + 1;
        const auto is_due = [&] {
            return session_.observer().should_stop() || seconds_since(last_checkpoint_) >= interval;
        };
        const auto pause = [&] {
            if (metrics_.csv().size() > written && seconds_since(last_curves) > seconds_between_curves) {
                write_file(folder_ / folder::metrics, metrics_.csv());
                written = metrics_.csv().size();
                last_curves = Clock::now();
            }
            return is_due() || trainer.moment().epoch >= next_early_epoch;
        };
        while (!trainer.finished()) {
            try {
                advance(trainer, pause);
            } catch (...) {
                salvage(index, trainer, std::move(early));
                throw;
            }
            early.reset();
            if (is_due() || trainer.finished()) {
                save(snapshot(index, trainer));
                next_early_epoch = std::numeric_limits<int>::max();
            } else {
                early = snapshot(index, trainer);
                next_early_epoch = trainer.moment().epoch + std::min(trainer.moment().epoch, 1 << 29);
            }
            if (session_.observer().should_stop() && !early) {
                throw Interrupted();
            }
        }
    }

    void advance(Trainer& trainer, const std::function<bool()>& pause) {
        try {
            trainer.advance(pause);
        } catch (const Interrupted&) {
            session_.console().clear_bar(); // A monitor or an update was cut short, and runs again on a resume.
            trainer.require_finite();
        }
    }

    /// Writes out what a failed training has only in memory.
    void salvage(int index, Trainer& trainer, std::optional<Snapshot> early) {
        session_.console().clear_bar();
        try {
            if (early) {
                save(std::move(*early));
            }
            if (const std::optional<int> epoch = trainer.best_epoch()) {
                trainer.conclude();
                if (is_taken(folder_ / folder::best) && !folder::holds_own_best(folder_)) {
                    throw RunError("the best model so far is not saved, since ", (folder_ / folder::best).string(),
                                   " is in the way; move it and resume");
                }
                Archive archive = to_archive(model_, index + 1);
                archive.metadata[folder::best_note] = text(*epoch);
                write_safetensors(folder_ / folder::best, archive);
                what_is_kept_ = text(". The last good model is in ", (folder_ / folder::best).string(), ", from epoch ",
                                     *epoch, ", which early stopping had found best");
            }
        } catch (const std::exception& error) {
            session_.warn(error.what()); // The failure that led here is the one to end on.
        }
    }

    const Plan& plan_;
    Stack& model_;
    fs::path folder_;
    Node config_;
    FolderLock lock_;
    std::optional<Archive> saved_;
    /// The stage that the checkpoint was in.
    int resumed_ = -1;
    bool is_open_ = false;
    /// The end of a failure's message.
    std::string what_is_kept_;
    Clock::time_point last_checkpoint_ = Clock::now();
};

} // namespace

Summary execute_run(Session& session, Setup& setup, const fs::path& folder, Existing existing) {
    return FolderRun(session, setup, folder, existing).train_and_report();
}

} // namespace harmonium
