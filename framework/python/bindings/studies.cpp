#include "engine/io/files.hpp"
#include "host/config/reader.hpp"
#include "python/bindings/call.hpp"
#include "tools/check/check.hpp"
#include "tools/compare/comparison_report.hpp"
#include "tools/compare/execution.hpp"
#include "tools/fitted/fit.hpp"

#include <algorithm>

namespace harmonium::python {
namespace {

/// Runs a comparison's jobs one after another in this process, which alone knows the plugins written in Python.
class InProcess final : public Executor {
  public:
    InProcess(Call& call, Session& session) : call_(call), session_(session) {}

    void run(std::span<const Task> tasks, const std::function<void(std::size_t, int)>& ended) override {
        for (std::size_t index = 0; index < tasks.size(); ++index) {
            session_.progress("jobs", static_cast<std::int64_t>(index), std::ssize(tasks));
            ended(index, train(tasks[index].log));
        }
    }

  private:
    /// A job's words stay in its folder, as those of a process do.
    struct Log final : RunObserver {
        explicit Log(Call& outer) : call(outer) {}
        void on_warning(const std::string& message) override { lines += text("warning: ", message, "\n"); }
        bool should_stop() override { return call.should_stop(); }

        Call& call;
        std::string lines;
    };

    int train(const std::filesystem::path& log_file) {
        const std::filesystem::path job = log_file.parent_path();
        Log log(call_);
        int status = 0;
        try {
            Node config = read_config(job / folder::config);
            config.set("threads", text(session_.threads()), {});
            const auto session = call_.open_session(config);
            session->observe(&log);
            Setup setup = prepare_run(*session, config);
            fit_run(*session, setup, job, Existing::resume).finished();
        } catch (const Interrupted&) {
            throw;
        } catch (...) {
            std::string reason = thrown_text();
            std::ranges::replace(reason, '\n', ' ');
            log.lines += text("error: ", reason, "\n");
            status = 1;
        }
        write_file(log_file, log.lines);
        return status;
    }

    Call& call_;
    Session& session_;
};

void compare(Call& call, const std::filesystem::path& out, Existing existing) {
    call.run([&](Session& session) {
        InProcess executor(call, session);
        const Node config = existing == Existing::resume ? with_rules_of_jobs(out, call.config) : call.config;
        execute_comparison(session, executor, design_comparison(session, config), out, existing, std::nullopt, {});
        write_comparison_report(session, out);
    });
}

Entry plugin_named(Session& session, const std::string& name) {
    std::vector<std::string> names;
    for (const Entry& entry : session.registry().list()) {
        if (entry.name() == name) {
            return entry;
        }
        names.push_back(entry.name());
    }
    throw unknown_plugin("plugin", name, names);
}

nb::list check_plugin(Call& call, const std::string& name, const Node& options, int effort) {
    const std::vector<check::Finding> findings = call.run([&](Session& session) {
        const Choice plugin = session.choose(plugin_named(session, name).descriptor->kind, options, name);
        return check::examine(session, plugin, {read_seed(call.config), effort});
    });
    nb::list lines;
    for (const check::Finding& finding : findings) {
        lines.append(nb::make_tuple(finding.check, check::verdict_name(finding.verdict), to_str(finding.detail)));
    }
    return lines;
}

} // namespace

void bind_studies(nb::module_& module) {
    module.def("compare", &compare);
    module.def("check", &check_plugin);
}

} // namespace harmonium::python
