#include "cli/command.hpp"
#include "engine/io/files.hpp"
#include "engine/model/model_file.hpp"
#include "engine/run/checkpoint.hpp"
#include "tools/choose/choose.hpp"
#include "tools/compare/comparison_report.hpp"
#include "tools/compare/manifest.hpp"
#include "tools/compare/ownership.hpp"
#include "tools/fitted/fit.hpp"
#include "tools/folder/folder.hpp"
#include "tools/report/pictures.hpp"
#include "tools/report/run_report.hpp"

namespace harmonium::cli {
namespace {

namespace fs = std::filesystem;

int train(const Invocation& invocation) {
    const fs::path out = invocation.value("out");
    const Existing existing = existing_policy(invocation);
    if (std::error_code failure; fs::exists(out / Manifest::file, failure)) {
        throw InputError(out.string(),
                         ": this folder holds a comparison, and no single run; choose another with --out");
    }
    folder::require_free(out, existing);
    std::string file = invocation.operands.empty() ? "" : invocation.operands.front();
    if (existing == Existing::resume && file.empty() && fs::exists(out / folder::config)) {
        file = (out / folder::config).string();
    }
    Node config = invocation.config(file, {{"data", "data.train"}});
    if (existing == Existing::resume) {
        config = with_rules_of(out / folder::checkpoint, config);
    }
    Session session = invocation.session(config);
    if (config.find("compare") != nullptr) {
        session.notice("train runs the config around `compare` once; `harmonium compare` runs its variants");
    }
    Setup setup = file.empty() ? choose_run(session, config, {}, catch_interrupts) : prepare_run(session, config);
    catch_interrupts();
    const Summary summary = fit_run(session, setup, out, existing).finished();
    print(invocation.has("json") ? summary.json() : results_text(summary.measurements));
    if (summary.verdict) {
        if (!invocation.has("json")) {
            print(text("\nVerdict: ", summary.verdict->sentence(warnings_of(summary).size()), "\n"));
        }
        for (const auto& warning : summary.verdict->warnings) {
            session.warn(warning.line());
        }
    }
    session.console().line(text("The report is ", (out / folder::report).string()));
    return 0;
}

int report(const Invocation& invocation) {
    const fs::path run = invocation.operands.front();
    const Node config = invocation.config();
    allow_only(config, {}, "report");
    Session session = invocation.session(config);
    if (std::error_code failure; fs::exists(run / Manifest::file, failure)) {
        require_writable(run);
        if (!invocation.has("force")) {
            require_own_results(run, true);
        }
        const ComparisonResults results = write_comparison_report(session, run);
        print(invocation.has("json") ? results.json : results.text);
        session.console().line(text("The report is ", (run / folder::report).string()));
        return 0;
    }
    if (!folder::holds_run(run)) {
        throw InputError(run.string(),
                         ": this is no run folder; name one that `harmonium train` or `harmonium compare` wrote");
    }
    require_writable(run);
    if (!invocation.has("force")) {
        folder::require_own_report(run);
    }
    const bool finished = fs::exists(run / folder::summary);
    if (!finished || list_pictures(run / folder::pictures).empty()) {
        const Stack model =
            load_model(session, run / (fs::exists(run / folder::model) ? folder::model : folder::checkpoint));
        draw_pictures(session, model, run / folder::pictures, read_seed(config), nullptr);
    }
    write_run_report(session, run);
    print_path(invocation, run / folder::report);
    return 0;
}

} // namespace

Command train_command() {
    return {"train",
            "[CONFIG]",
            "Train a model, measure it, and write a run folder with a report",
            0,
            1,
            {{"data", "FILE", "the training rows (data.train)"},
             {"out", "DIR", "the run folder", true},
             {"resume", nullptr, "go on from the folder's checkpoint"},
             {"force", nullptr, "replace the run in the folder"}},
            train};
}

Command report_command() {
    return {"report", "DIR", "Write a folder's report.html again",
            1,        1,     {{"force", nullptr, "replace its files, whoever wrote them"}},
            report};
}

} // namespace harmonium::cli
