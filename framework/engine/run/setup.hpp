#pragma once

#include "engine/io/safetensors.hpp"
#include "engine/run/measures.hpp"
#include "engine/run/metrics.hpp"
#include "engine/run/plan.hpp"
#include "engine/run/trial_record.hpp"

namespace harmonium {

/// A single stage and its trainer, part of the way or at the end.
struct HeadStart {
    Archive archive;
    Metrics metrics;
};

/// A run before its first update: its data is read and preprocessed, and its model built and checked.
struct Setup {
    /// With the defaults that depend on the data settled.
    Plan plan;
    /// The rising places of the first stage's covariates.
    std::vector<int> given{};
    /// Every stage is there, untrained.
    Stack model{};
    /// In the space of the first stage.
    Parts parts{};
    std::string data_fingerprint{};
    /// A generator's true mixing matrix in the model's space, if there is one.
    std::vector<double> mixing{};
    /// What the reader of the training rows decided.
    std::vector<std::string> decisions{};
    /// Those of a search that has chosen the plan.
    std::vector<TrialRecord> trials{};
    /// Training that a trial has done already. The run goes on from there to the same bytes as from its start.
    std::optional<HeadStart> head_start{};
    /// The stage as its trial was judged, which stands in if the run is interrupted before it has a model.
    std::optional<Archive> best_trial{};
};

/// Throws an InputError for everything that can be known to be wrong before training. It writes nothing.
Setup prepare_run(Session& session, const Node& config, const GivenRows& given = {});
/// The sources of a plan, before any rows are set aside. `start` is the saved model that it begins with, or null.
std::vector<Table> read_planned(Session& session, Plan& plan, const Stack* start);
/// Gives their columns the types that the plan's first layer asks for, sets rows aside, and pools the rare words.
void settle_rows(Session& session, Plan& plan, std::vector<Table>& datasets);
/// For each of the columns as they were read, whether its rare words are pooled; empty if none are.
std::vector<bool> pooled_columns(const DataPlan& plan, const Schema& columns);

/// The same for rows that are read already. `start` is the saved model that the plan begins with.
Setup prepare_run(Session& session, Plan plan, std::vector<Table> datasets, std::optional<Stack> start = {});

/// Puts the untrained model, the training and the measures of another config in the place of the setup's. The rows
/// stay.
void replan(Session& session, Setup& setup, const Node& config);

/// A data set as the rows of a model's first stage. It fits the model's preprocessors if they are new.
void add_part(Parts& parts, Stack& model, Table data, std::uint64_t seed, std::span<const int> given, Passage how = {});

/// The splits of the stage below `index`, as that stage sees them.
Parts parts_for(const Stack& model, std::size_t index, const Parts& below, std::uint64_t seed);

} // namespace harmonium
