// The search, on made-up trials whose best recipe is known.
#include "trainer.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/data/text_file.hpp>
#include <harmonium/tuner.hpp>
#include <set>

using namespace harmonium;
using namespace harmonium::test;

namespace {

class MadeUpTrials : public Trials {
  public:
    explicit MadeUpTrials(int rows) : task_{.rows = rows, .weight = 1.0 * rows, .units = 540, .columns = 27} {}

    const Problem& task() const override { return task_; }
    std::optional<std::string> given(std::string_view /*key*/) const override { return std::nullopt; }
    Settings within_given(Settings recipe) const override { return recipe; }
    double time_spent() const override { return 0; }

  private:
    Problem task_;
};

/// The small natural recipe leads in short trials, and gains by no change. Plain ones overtake it, and want many units.
class LateLeader final : public MadeUpTrials {
  public:
    using MadeUpTrials::MadeUpTrials;

    Trial run(const Settings& recipe, int epochs, double /*error*/, double /*most_work*/) override {
        const double hidden = parse_number(recipe.at("model.hidden.units")).value_or(0);
        first_epochs_ = first_epochs_ > 0 ? first_epochs_ : epochs;
        const bool is_long = epochs > 2 * first_epochs_;
        const double of_natural = hidden == 27 ? 10 : 5;
        const double gain = recipe.contains("train.statistics") ? of_natural : (is_long ? 11 : 9) + hidden / 1000;
        if (tried_.insert(recipe).second && best_gain_ > 11 && !first_varied_) {
            first_varied_ = hidden;
        }
        best_gain_ = std::max(best_gain_, gain);
        return {.settings = recipe, .epochs = epochs, .gain = gain, .training_gain = gain};
    }

    /// The hidden units of the first new recipe after a plain one has taken the lead.
    std::optional<double> first_varied() const { return first_varied_; }

  private:
    std::set<Settings> tried_;
    int first_epochs_ = 0;
    double best_gain_ = 0;
    std::optional<double> first_varied_;
};

/// Plain recipes want many units. l1b costs a little among the first 108, and gains among more.
class WantsSparseUnits final : public MadeUpTrials {
  public:
    using MadeUpTrials::MadeUpTrials;

    Trial run(const Settings& recipe, int epochs, double /*error*/, double /*most_work*/) override {
        const double hidden = parse_number(recipe.at("model.hidden.units")).value_or(0);
        const bool is_sparse = parse_number(recipe.at("train.l1b")).value_or(0) > 0;
        const double of_penalty = hidden > 108 ? 3 : -0.1;
        const double plain = 10 + std::log(hidden * epochs) + std::log(hidden) + (is_sparse ? of_penalty : 0);
        const double gain = recipe.contains("train.statistics") ? 1 : plain;
        if (gain > best_gain_) {
            best_gain_ = gain;
            ends_sparse_ = is_sparse && hidden > 108;
        }
        return {.settings = recipe, .epochs = epochs, .gain = gain, .training_gain = gain};
    }

    bool ends_sparse() const { return ends_sparse_; }

  private:
    double best_gain_ = 0;
    bool ends_sparse_ = false;
};

} // namespace

TEST_CASE("a recipe that has grown tries l1b again, though that has lost among fewer hidden units") {
    Session session = make_session();
    // A smaller table has no work left once it has grown.
    for (const int rows : {10000, 30000}) {
        CAPTURE(rows);
        WantsSparseUnits trials(rows);
        session.create<Tuner>("halving", {})->search(trials);
        CHECK(trials.ends_sparse());
    }
}

TEST_CASE("a recipe that takes the lead late begins with more hidden units, though they have failed for another") {
    Session session = make_session();
    for (const int rows : {3000, 10000, 30000}) {
        CAPTURE(rows);
        LateLeader trials(rows);
        session.create<Tuner>("halving", {})->search(trials);
        // The first plain recipes have 108.
        CHECK(trials.first_varied().value_or(0) > 200);
    }
}
