#pragma once

#include "run/folder.hpp"
#include "run/setup.hpp"
#include "run/summary.hpp"

namespace harmonium {

/// Trains and evaluates a prepared run, and leaves it in a folder. On Interrupted, a checkpoint is there.
Summary execute_run(Session& session, Setup& setup, const std::filesystem::path& folder, Existing existing);

} // namespace harmonium
