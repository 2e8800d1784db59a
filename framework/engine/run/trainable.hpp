#pragma once

#include "engine/run/measures.hpp"
#include "engine/run/plan.hpp"

#include <harmonium/schedule.hpp>

namespace harmonium {

/// Chooses the monitors and, for the top stage, the measures that the config has left open, by what the model takes.
void settle_measures(Session& session, Plan& plan, std::size_t index, const Stage& stage, const Part& rows);

/// Throws unless a layer's objective, monitors and controls suit its model and rows.
void require_trainable(Session& session, const TrainPlan& train, Model& model, const Parts& parts);

/// The plugins and controls that a model's updates take.
TrainingConfig make_training_config(Session& session, const TrainPlan& plan, Schedule& schedule);

} // namespace harmonium
