#pragma once

#include "engine/run/setup.hpp"
#include "engine/run/summary.hpp"

namespace harmonium {

/// What it takes to judge a model. The work is counted and not timed, so the same run always gets the same verdict.
struct Evidence {
    /// If the model has none, its value is NaN and its method says why.
    Estimate log_z{};
    /// Independent samples in the first stage's space, or none.
    Rows samples{};
    /// How many exact samples they are worth.
    double effective_samples = 0;
    /// The narrow mode (narrow_modes.hpp) that has the most samples beyond its share of the rows.
    struct {
        double of_rows = 0;
        double of_samples = 0;
    } narrow{};
};

/// `held_out` is the split on which the likelihood is wanted. An exact log Z among the summary's measurements takes the
/// place of an estimate.
Evidence gather_evidence(Session& session, Setup& setup, const Summary& summary, Part& held_out,
                         std::optional<Precision> precision);

} // namespace harmonium
