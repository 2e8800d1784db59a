#pragma once

#include "engine/run/setup.hpp"
#include "engine/run/summary.hpp"

namespace harmonium {

struct Judgement {
    Verdict verdict{};
    /// Those that it was judged by, in the first stage's space; or none.
    Rows samples{};
    /// Over independent columns, on the training rows.
    double training_gain = NAN;
    /// That of its gain on the held-out rows, from the choice of those.
    double gain_error = NAN;
};

/// Judges a trained and measured model, and changes nothing of it. A failure here becomes a warning, and only an
/// interruption is thrown. It judges on the most held-out rows. A trial, which has a precision of its own, is judged
/// on the validation rows, and by its likelihood alone.
Judgement judge(Session& session, Setup& setup, const Summary& summary, std::optional<Precision> trial = {});

/// Gives a run's summary and its model their verdict, if the plan wants one. It returns the samples of that.
Rows pass_verdict(Session& session, Setup& setup, Summary& summary);

} // namespace harmonium
