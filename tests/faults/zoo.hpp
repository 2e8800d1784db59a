#pragma once

#include "support/fixtures.hpp"
#include "tools/check/check.hpp"

#include <algorithm>

// Plugins with planted faults, and what `harmonium check` says of them.
namespace harmonium::test {

/// A plugin with the host that has found it.
class Specimen {
  public:
    /// A bundled plugin; with a `fault` from CMakeLists.txt, that one in its place.
    Specimen(Kind kind, const std::string& name, const std::string& fault = "")
        : session_({.plugin_path = fault.empty() ? std::vector<std::filesystem::path>()
                                                 : std::vector{std::filesystem::path(FAULTS_FOLDER) / fault},
                    .threads = 1,
                    .quiet = true}),
          plugin_(session_.choose(kind, {}, name)) {}

    /// A class of the tests, which reads the option `fault`.
    template <class Class> static Specimen written(const std::string& fault) {
        return Specimen({{detail::describe<Class>(), {}}, Options({{"fault", fault}}, Class::name)});
    }

    Specimen& with(const Settings& options) {
        for (const auto& [name, value] : options) {
            plugin_.options.set(name, value);
        }
        return *this;
    }

    std::vector<check::Finding> findings(const check::Request& request = {}) {
        return check::examine(session_, plugin_, request);
    }

    /// The checks with this verdict, without the models that they name, in the order in which they come.
    std::string checks(check::Verdict verdict = check::Verdict::failed) {
        std::vector<std::string> names;
        for (const check::Finding& finding : findings()) {
            const std::string name = finding.check.substr(0, finding.check.find(','));
            if (finding.verdict == verdict && std::ranges::count(names, name) == 0) {
                names.push_back(name);
            }
        }
        return joined(names);
    }

    /// For how many of the seeds 1 to 10 one check, at the default effort, has this verdict and these words.
    int seeds_with(check::Verdict verdict, const std::string& only, const std::string& words = "") {
        int count = 0;
        for (std::uint64_t seed = 1; seed <= 10; ++seed) {
            const std::vector<check::Finding> found = findings({.seed = seed, .only = only});
            REQUIRE(found.size() == 1);
            count += found.front().verdict == verdict && found.front().detail.find(words) != std::string::npos ? 1 : 0;
        }
        return count;
    }

  private:
    explicit Specimen(Choice plugin) : session_({.threads = 1, .quiet = true}), plugin_(std::move(plugin)) {}

    Session session_;
    Choice plugin_;
};

} // namespace harmonium::test
