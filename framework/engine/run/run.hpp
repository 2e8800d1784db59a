#pragma once

#include "engine/run/setup.hpp"
#include "engine/run/summary.hpp"
#include "engine/run/trainer.hpp"

#include <chrono>

namespace harmonium {

/// Trains and measures a prepared run, stage by stage and in memory. A derived class may keep it somewhere.
class Run {
  public:
    /// A `trial` balances its modes roughly, within that work.
    Run(Session& session, Setup& setup, std::optional<Precision> trial = {})
        : session_(session), setup_(setup), trial_(trial) {}
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    virtual ~Run() = default;

    /// Throws Interrupted if the session's observer stops it. The stack then keeps the stages that have
    /// begun, as far as they had come.
    const Summary& execute();

  protected:
    /// Returns whether the stage was finished earlier, and is now restored.
    virtual bool restore_finished(int /*index*/) { return false; }
    /// Brings the trainer to its end.
    virtual void train(int index, Trainer& trainer);
    /// Called before the top stage is measured.
    virtual void after_training() {}
    double seconds_so_far() const;
    HeadStart head_start_of(Trainer& trainer);

    Session& session_;
    Setup& setup_;
    Metrics metrics_;
    Summary summary_;

  private:
    void train_stage(int index, Parts& parts);
    void note_findings(const LayerPlan& layer, const Stage& stage, const Trainer& trainer);
    void balance(const LayerPlan& layer, const Parts& parts);
    void evaluate(int index, Parts& parts);
    void describe();

    std::optional<Precision> trial_;
    /// How many stages have parameters of their own.
    int begun_ = 0;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

} // namespace harmonium
