#pragma once

#include "target.hpp"

#include <harmonium/toolkit/detail/learner.hpp>

namespace harmonium::test {

/// The names of all plugins of a kind, so that a new one joins the suite by being built.
std::vector<std::string> plugin_names(Kind kind);

/// Settings that keep a plugin's `steps` and `chains` small, where its defaults are large.
Settings brief_settings(Session& session, Kind kind, const std::string& name);

struct Setup {
    ModelShape shape{13, 7};
    /// The size of a softmax group beside the visible units.
    int classes = 0;
    std::string estimator = "likelihood";
    std::string sampler = "pcd";
    std::string statistics = "plain";
    std::string optimizer = "sgd";
    /// With decay, both penalties, clipping, sparsity and a frozen parameter.
    bool controls = false;
    Settings sampler_settings{};
    bool adapts_rate = false;
    int chains = 11;
    /// Without this, `controls` leave out the clipping, which keeps a back end from fusing the step.
    bool clips = true;
    Settings optimizer_settings{};
    bool weighs_rows = false;

    std::string description() const;
};

/// Bernoulli, Gaussian and labelled models, and one with gauges.
std::vector<Setup> model_setups();

/// A seeded model with its rows. It is the same on every back end.
class Rig {
  public:
    static constexpr int rows = 23;
    static constexpr int batch_rows = 9;
    static constexpr float rate = 0.05F;

    Rig(Session& session, const Setup& setup, int row_count = rows);

    /// The setup's estimator, or null if that refuses this model.
    std::unique_ptr<Estimator> estimator(const Settings& settings = {}) const;
    /// False if the estimator is no objective, or if a plugin refuses this model.
    bool start_training();
    /// Goes through the rows in batches, the last of them short.
    void update(float schedule = 1);
    Doubles parameters() const;

    Rbm rbm;
    Split split;
    BatchLoader loader;
    std::unique_ptr<Learner> learner;
    bool defers = true;

  private:
    Session& session_;
    Setup setup_;
    Batch batch_;
    int next_row_ = 0;
};

} // namespace harmonium::test
