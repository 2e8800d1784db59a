#pragma once

#include "engine/run/setup.hpp"
#include "engine/run/summary.hpp"
#include "tools/folder/folder.hpp"

namespace harmonium {

struct Fit {
    /// None if the run was stopped. The setup's model then has the stages that had begun, as far as they had come.
    std::optional<Summary> summary{};
    /// The text of metrics.csv, for a run without a folder.
    std::string curves{};

    /// The summary, for whoever has no use for a run that was stopped. It throws Interrupted then.
    Summary finished() &&;
};

/// Trains, measures and judges a prepared run, in a folder or else in memory. It throws Interrupted only if the run was
/// stopped before it had a model.
Fit fit_run(Session& session, Setup& setup, const std::optional<std::filesystem::path>& folder, Existing existing);

} // namespace harmonium
