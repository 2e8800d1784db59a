#pragma once

#include "tools/check/exam.hpp"

#include <harmonium/toolkit/detail/learner.hpp>
#include <span>

// Checks of the plugins that make an update. Each trains with the default plugins of the other kinds.
namespace harmonium::check {

/// Two runs from one seed give the same bytes, and so does one that is saved and restored on the way.
void check_repeat_and_resume(Exam& exam, std::span<const TinyModel> models);

/// Trains, and says how the exact log-likelihood has changed. With `must_rise`, it fails unless that rose.
std::string learn(Exam& exam, const Rbm& start, bool must_rise);

} // namespace harmonium::check
