#pragma once

#include <harmonium/source.hpp>
#include <string>
#include <vector>

namespace harmonium {

/// What `harmonium check` cannot guess about a plugin. All that is left empty keeps its default.
struct TestCase {
    /// The rows are pictures of this shape. Up to 16 pixels let all states be listed.
    ImageShape shape{};
    /// The unit types of a machine that the plugin takes. One layer must be discrete.
    std::string visible{};
    std::string hidden{};
    /// A model's first so many columns are covariates: its density is that of the others, given those.
    int given = 0;
    /// An objective's gradient is, on average, that of the log-likelihood. A measure of that need not say so.
    bool climbs_likelihood = false;
    /// Numbers of its results or its diagnostics that are timings, and so differ from run to run.
    std::vector<std::string> timings{};
};

/// The ability of any plugin to say what it is to be checked on.
class TestedOn {
  public:
    virtual ~TestedOn() = default;
    virtual TestCase tested_on() const = 0;
};

} // namespace harmonium
