#pragma once

#include "engine/run/setup.hpp"

namespace harmonium {

/// Of the settings that a run without a config chooses.
inline Origin chosen_origin() { return {.name = "the chosen settings"}; }

/// Has a tuner try out what `config` leaves open, on the setup's validation rows, and gives the config of the best
/// trial. The setup is then that trial's, and has its training as a head start. An interruption ends the search early,
/// and is thrown only if there is no trial yet.
Node search_training(Session& session, const Choice& tuner, const Node& config, Setup& setup);

} // namespace harmonium
