#pragma once

#include "engine/run/setup.hpp"

namespace harmonium {

/// Whether anything is chosen for this plan: not for a stack, nor for a run that starts from a saved model.
bool leaves_choices(const Plan& plan);

/// `read_planned` for such a plan, which gets the choices that bear on reading.
std::vector<Table> read_as_chosen(Session& session, const Node& settings, Plan& plan);

/// `prepare_run` for a run without a config file. It chooses what `settings` leave open, from the rows and from trial
/// runs, and says what it chose. Its work is counted and not timed, so the same input gives the same plan.
/// `before_trials` is called once there is something that an interruption should not lose.
Setup choose_run(Session& session, const Node& settings, const GivenRows& given = {},
                 const std::function<void()>& before_trials = {});

} // namespace harmonium
