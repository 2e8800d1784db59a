#include "engine/run/run.hpp"

#include "engine/model/inference.hpp"
#include "engine/model/stage_file.hpp"

#include <algorithm>
#include <harmonium/inference/balance.hpp>
#include <harmonium/inference/narrow_modes.hpp>
#include <harmonium/penalty.hpp>
#include <utility>

namespace harmonium {

const Summary& Run::execute() {
    Stack& stack = setup_.model;
    Parts upper;
    for (int index = 0; index < std::ssize(stack.stages); ++index) {
        try {
            if (index > 0) {
                upper = parts_for(stack, index, index == 1 ? setup_.parts : upper, setup_.plan.seed);
            }
            Parts& parts = index == 0 ? setup_.parts : upper;
            if (!restore_finished(index)) {
                train_stage(index, parts);
            }
            if (index + 1 == std::ssize(stack.stages)) {
                balance(setup_.plan.layers[index], parts);
                setup_.best_trial.reset();
                after_training();
            }
            evaluate(index, parts);
        } catch (const Interrupted&) {
            if (setup_.best_trial && begun_ > 0) {
                restore_stage(stack.stages.front(), *setup_.best_trial, 0);
                after_training();
            }
            stack.classes.resize(begun_ == std::ssize(stack.stages) ? stack.classes.size() : 0);
            stack.stages.erase(stack.stages.begin() + begun_, stack.stages.end());
            throw;
        }
    }
    add_noise_gaps(summary_.measurements);
    describe();
    summary_.total_seconds = seconds_so_far();
    return summary_;
}

double Run::seconds_so_far() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

HeadStart Run::head_start_of(Trainer& trainer) {
    HeadStart start{{}, metrics_};
    write_stage(start.archive, setup_.model.stages.front(), 0);
    State::saving(start.archive.tensors).field("training", trainer);
    return start;
}

void Run::train(int /*index*/, Trainer& trainer) {
    try {
        trainer.advance([this] { return session_.observer().should_stop(); });
    } catch (const Interrupted&) {
        trainer.require_finite();
    }
    if (!trainer.finished()) {
        trainer.conclude();
        throw Interrupted();
    }
}

void Run::train_stage(int index, Parts& parts) {
    const LayerPlan& layer = setup_.plan.layers[index];
    Stage& stage = setup_.model.stages[index];
    const Random random(setup_.plan.seed, layer.train.iterates() ? text("layer ", index) : "baseline");
    Trainer trainer(session_, layer, stage, parts, setup_.mixing, random, metrics_);
    begun_ = index + 1;
    for (const std::string& warning : trainer.fit().warnings) {
        session_.warn(warning);
    }
    if (const std::optional<HeadStart> start = std::exchange(setup_.head_start, std::nullopt)) {
        restore_stage(stage, start->archive, 0);
        State::restoring(start->archive.tensors).field("training", trainer);
        metrics_ = start->metrics;
    }
    train(index, trainer);
    trainer.conclude();
    summary_.training_seconds += trainer.moment().seconds;
    summary_.updates += trainer.moment().update;
    if (index + 1 == std::ssize(setup_.model.stages)) {
        note_findings(layer, stage, trainer);
    }
}

void Run::note_findings(const LayerPlan& layer, const Stage& stage, const Trainer& trainer) {
    const auto says_something = [](const Result& result) { return !result.numbers.empty() || !result.series.empty(); };
    if (!layer.train.iterates() || says_something(trainer.fit())) {
        summary_.findings["fit"][stage.choice.name()] = trainer.fit();
    }
    if (const Result found = stage.model->training_diagnostics(); says_something(found)) {
        summary_.findings["sampler"][trainer.sampler_name()] = found;
        for (const std::string& warning : found.warnings) {
            session_.warn(warning);
        }
    }
    if (const Result tuned = trainer.schedule_diagnostics(); says_something(tuned)) {
        summary_.findings["schedule"][layer.train.schedule.name()] = tuned;
        for (const std::string& warning : tuned.warnings) {
            session_.warn(warning);
        }
    }
    if (const std::optional<int> best = trainer.best_epoch(); best && layer.train.early_stopping) {
        summary_.findings["early_stopping"][layer.train.early_stopping->text("by")].numbers = {
            {"best_epoch", *best}, {"last_epoch", trainer.moment().epoch}};
    }
}

// The checkpoint stays as training has left it, so a run that goes on from there gives the same bytes.
void Run::balance(const LayerPlan& layer, const Parts& parts) {
    const Options& options = layer.train.options;
    Model& model = *setup_.model.stages.back().model;
    if (!layer.train.iterates() || !options.flag("balance") || options.integer("epochs") == 0 ||
        !has_inference(model) || options.text("freeze").find("bias") != std::string::npos || !setup_.model.knows_rows) {
        return;
    }
    Rbm& rbm = *machine_of(model);
    Random random(setup_.plan.seed, "balance");
    const auto held_out = std::ranges::find(parts, "validation", &Part::name);
    const Rows rows = hints_from(rbm, parts.front().split, random);
    Target target{rbm, rows};
    constexpr double most_sweeps = 2e7;
    const double fine_work =
        std::min(setup_.plan.inference.options.real("max_work") / 5, most_sweeps * sweep_cost(rbm));
    int round = 0;
    const auto next_particles = [&](bool is_rough) {
        const Precision precision{.samples = std::min(rows.count(), is_rough ? 100 : 700),
                                  .most_work = trial_ ? trial_->most_work / 2 : fine_work / (is_rough ? 8 : 1),
                                  .every_mode = true,
                                  .error = is_rough ? 0.25 : 0};
        Particles found = infer(session_, setup_.plan.inference, target, precision, random.branch(text(round++)));
        // The next round then begins with a leg in any heavy mode that this one has come upon.
        target.hints = with_some_of(found, std::move(target.hints));
        return found;
    };
    // A penalty on the hidden units' activity has put their biases where they are.
    const bool holds_hidden = std::ranges::any_of(layer.train.penalties, [&](const Choice& choice) {
        const auto penalty = session_.make<Penalty>(choice);
        return penalty->is_active() && penalty->is_of_rows();
    });
    using enum Balancing::Effort;
    const Rows judges = hints_from(rbm, (held_out != parts.end() ? *held_out : parts.front()).split, random);
    const Result found = balance_modes(rbm, rows, judges, next_particles, {trial_ ? hasty : thorough, holds_hidden});
    if (!found.numbers.empty()) {
        summary_.findings["balance"]["modes"] = found;
    }
    if (trial_ || !setup_.plan.verdict || setup_.model.stages.size() > 1) {
        return;
    }
    // The verdict's particles have five times the work, and the model keeps them for it unless it moves again.
    const auto of_verdict = [&](bool /*is_rough*/) {
        return particles_of(session_, setup_.model, &parts.front().split, setup_.plan.seed);
    };
    // The particles that confirm a step may come upon a mode that all before them have missed.
    constexpr int most_checks = 3;
    for (int check = 1; check <= most_checks; ++check) {
        const Result again = balance_modes(rbm, rows, judges, of_verdict, {checking, holds_hidden});
        if (again.numbers.empty()) {
            break;
        }
        summary_.findings["balance"][check == 1 ? "again" : text("again_", check)] = again;
        // A step that such a mode has undone gains exactly 0. One that just gains little would do so again.
        if (const double gain = again.numbers.at("gain"); gain != 0 && gain < 0.1) {
            break;
        }
    }
}

void Run::evaluate(int index, Parts& parts) {
    std::vector<Part*> all;
    for (Part& part : parts) {
        all.push_back(&part);
    }
    const Stage& stage = setup_.model.stages[index];
    Measures measures(session_, setup_.plan.measures_of(index), &setup_.model, setup_.plan.seed);
    std::ranges::move(measures.measure(*stage.model, stage.name, all, Random(setup_.plan.seed, "evaluate")),
                      std::back_inserter(summary_.measurements));
}

void Run::describe() {
    std::vector<std::string> counts;
    for (const Part& part : setup_.parts) {
        counts.push_back(text(part.split.rows.count(), " ", part.name));
    }
    summary_.about = {{"model", setup_.model.description()},
                      {"rows", joined(counts)},
                      {"preprocess", setup_.model.preprocess.description()},
                      {"backend", session_.backend().description()},
                      {"version", HARMONIUM_VERSION}};
    summary_.classes = setup_.model.classes;
    summary_.trials = setup_.trials;
}

} // namespace harmonium
