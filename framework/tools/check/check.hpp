#pragma once

#include "host/session.hpp"

#include <string>
#include <vector>

/// Conformance checks that any plugin can take. They know it only by its interface, and are seeded.
namespace harmonium::check {

enum class Verdict : std::uint8_t {
    passed,
    failed,
    /// A figure with no right value, such as a biased sampler's bias.
    measured,
    /// Nothing could be checked, as where the plugin refuses a test model.
    skipped
};

const char* verdict_name(Verdict verdict);

struct Finding {
    Kind kind;
    std::string plugin;
    std::string check;
    Verdict verdict;
    std::string detail;
};

struct Request {
    /// Of the plugin's random numbers. The test models and rows are always the same.
    std::uint64_t seed = 1;
    /// The statistical checks take so many times their usual samples.
    int effort = 1;
    /// Only the checks whose names hold this text are run.
    std::string only{};

    static constexpr Option effort_option = Option::integer("effort", 1, "").at_least(1).at_most(1000);
};

/// Runs the checks of the plugin's kind on the session's back end. An InputError from the plugin is a refusal, which
/// skips a check, and any other error is a failure.
std::vector<Finding> examine(Session& session, const Choice& plugin, const Request& request = {});

} // namespace harmonium::check
