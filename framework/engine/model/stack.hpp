#pragma once

#include "engine/data/intake.hpp"
#include "engine/io/json.hpp"
#include "engine/model/gap_pattern.hpp"
#include "engine/model/pipeline.hpp"
#include "host/session.hpp"

#include <deque>
#include <harmonium/inference.hpp>
#include <harmonium/model.hpp>
#include <harmonium/source.hpp>
#include <optional>

namespace harmonium {

/// One model of a stack.
struct Stage {
    /// The user's name for it; empty where it stands alone.
    std::string name;
    /// With the options that the model has settled.
    Choice choice;
    std::unique_ptr<Model> model;
    /// That of its rows.
    int width = 0;
    /// The units of its columns, where each has its own type; or none.
    std::vector<Group> groups{};
    /// The rising places of its covariates.
    std::vector<int> given{};
    /// Whether its rows are drawn hidden states of the stage below, and not their means.
    bool takes_samples = false;

    /// Its bipartite machine if that is a restricted one, as in every stack of several stages; otherwise null.
    const Rbm* rbm() const;
};

/// A model that is built, and has yet to be initialised or restored.
Stage make_stage(Session& session, std::string name, Choice choice, DataShape shape);

/// The units that hold a stage's rows: the model's own, or else bits or reals.
std::vector<Group> data_groups(Session& session, const Stage& stage);

/// What an inference has found of a machine.
struct Inferred {
    Particles particles;
    /// Of the parameters that it is true of. Whoever changes those, in a program or in a file, need not know of this.
    /// Without one, the particles are only hints for the next inference.
    std::optional<std::uint32_t> checksum;
};

/// All that a model file holds: preprocessors, and then one model or several RBMs.
struct Stack {
    Pipeline preprocess;
    /// The training rows' column means, which fill missing values; empty unless it was trained with `missing mean`.
    std::vector<float> input_means;
    ImageShape image;
    Schema schema;
    /// Where the training rows had missing values.
    GapPattern gap_pattern;
    std::vector<std::string> classes;
    std::deque<Stage> stages;
    /// False if training has fitted only the label given the row, so that p(x) means nothing.
    bool knows_rows = true;
    /// Those of its verdict.
    std::vector<std::string> warnings;
    /// The user's choice of an inference; if there is none, the default serves.
    std::optional<Choice> inference;
    /// Of the top stage. Read it through inference.hpp, which works it out at first need.
    mutable std::optional<Inferred> inferred;

    /// Such as "784 bernoulli x 500 bernoulli".
    std::string description() const;
    /// A column of the first stage's rows, as the user knows it; such as `column "age"`.
    std::string column_text(int place) const;
    /// What a file must hold to be given to this model.
    Expectation expectation() const { return {.schema = schema, .width = preprocess.input_width(), .image = image}; }
};

/// Throws unless the model has learned p(x), which `question` needs.
void require_known_rows(const Stack& model, std::string_view question);
/// Every use of a model repeats the warnings of its verdict.
void repeat_warnings(Host& host, const Stack& model);

/// The rows that the stage above sees: this one's hidden means or, with `random`, a draw of its hidden states.
Split pass_up(const Stage& stage, const Split& split, Random* random = nullptr);

/// From visible states of the top stage down to the first stage's: drawn with `random`, and otherwise means.
Rows pass_down(const Stack& stack, Rows top_visible, Random* random = nullptr);

/// Samples of the whole stack, in the first stage's space. The request has no sampler yet. If none is named, they are
/// draws from the model's own distribution, which an inference finds within `most_work`, and the steps come on top.
Rows draw_samples(Session& session, const Stack& stack, SampleRequest request, const std::optional<Choice>& sampler,
                  Random& random, double most_work = HUGE_VAL);

/// Takes the top stage's samples down to the first stage's space. Throws if they are not finite.
Rows finished_samples(const Stack& stack, Rows top_visible, Random& random);

} // namespace harmonium
