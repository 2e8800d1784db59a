#include "tools/fitted/fit.hpp"

#include "engine/run/run.hpp"
#include "tools/folder/folder_run.hpp"
#include "tools/verdict/judge.hpp"

namespace harmonium {
namespace {

class RunWithCurves final : public Run {
  public:
    using Run::Run;
    const std::string& curves() const { return metrics_.csv(); }
};

} // namespace

Summary Fit::finished() && {
    if (!summary) {
        throw Interrupted();
    }
    return std::move(*summary);
}

Fit fit_run(Session& session, Setup& setup, const std::optional<std::filesystem::path>& folder, Existing existing) {
    RunWithCurves in_memory(session, setup);
    try {
        Summary summary = folder ? execute_run(session, setup, *folder, existing) : in_memory.execute();
        if (!folder) {
            pass_verdict(session, setup, summary);
        }
        for (const std::string& warning : warnings_of(summary.measurements)) {
            session.warn(warning);
        }
        return {std::move(summary), in_memory.curves()};
    } catch (const Interrupted&) {
        if (setup.model.stages.empty()) {
            throw;
        }
        return {.curves = in_memory.curves()};
    }
}

} // namespace harmonium
