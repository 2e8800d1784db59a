#include "tools/check/check.hpp"

#include "cli/command.hpp"
#include "engine/io/json.hpp"
#include "engine/io/tables.hpp"
#include "engine/run/plan.hpp"
#include "host/config/schema.hpp"

#include <algorithm>

namespace harmonium::cli {
namespace {

using check::Finding;
using check::Verdict;

std::vector<Entry> wanted_plugins(const Invocation& invocation, Session& session) {
    if (invocation.has("all") != invocation.operands.empty()) {
        throw InputError("check needs either the names of plugins or --all; `harmonium plugins` lists them");
    }
    std::vector<Entry> entries = session.registry().list();
    std::vector<std::string> names;
    std::ranges::transform(entries, std::back_inserter(names), &Entry::name);
    for (const std::string& name : invocation.operands) {
        if (std::ranges::count(names, name) == 0) {
            throw unknown_plugin("plugin", name, names);
        }
    }
    std::erase_if(entries, [&](const Entry& entry) {
        return !invocation.has("all") && std::ranges::count(invocation.operands, entry.name()) == 0;
    });
    return entries;
}

std::string findings_json(const std::vector<Finding>& findings) {
    Json list = Json::array();
    for (const Finding& finding : findings) {
        list.push_back({{"kind", kind_name(finding.kind)},
                        {"plugin", finding.plugin},
                        {"check", finding.check},
                        {"verdict", check::verdict_name(finding.verdict)},
                        {"detail", finding.detail}});
    }
    return json_text(list) + '\n';
}

/// A line for each finding or, if `brief`, for each failure; and the totals.
std::string findings_text(const std::vector<Finding>& findings, bool brief) {
    TextTable table;
    for (const Finding& finding : findings) {
        const bool failed = finding.verdict == Verdict::failed;
        if (failed || !brief) {
            table.push_back({finding.plugin, finding.check, failed ? "FAILED" : check::verdict_name(finding.verdict),
                             finding.detail});
        }
    }
    std::vector<std::string> totals;
    for (const Verdict verdict : {Verdict::passed, Verdict::failed, Verdict::measured, Verdict::skipped}) {
        totals.push_back(
            text(std::ranges::count(findings, verdict, &Finding::verdict), " ", check::verdict_name(verdict)));
    }
    return text(aligned(table), joined(totals), "\n");
}

int check_plugins(const Invocation& invocation) {
    Node config = invocation.config({}, {{"effort", "effort"}});
    Node own = config;
    std::erase_if(own.children, [](const Node& child) { return child.key != "effort"; });
    config.erase("effort");
    const int effort = read_options(own, std::array{check::Request::effort_option}, "check").integer("effort");
    // The other keys are plugins' names, which only the session can tell.
    Node common = config;
    std::erase_if(common.children, [](const Node& child) {
        return child.key != "seed" && child.key != "threads" && child.key != "backend";
    });
    Session session = invocation.session(common);
    const std::vector<Entry> entries = wanted_plugins(invocation, session);
    std::vector<std::string> names;
    std::ranges::transform(entries, std::back_inserter(names), &Entry::name);
    for (const Entry& entry : entries) {
        for (const Option& option : entry.options()) {
            if (const Node* given = config.find(option.name); given != nullptr && common.find(option.name) == nullptr) {
                throw given->error("name the plugin too, as in --set ", entry.name(), ".", option.name, "=...");
            }
        }
    }
    allow_only(config, names, "check");
    std::vector<Choice> plugins;
    for (const Entry& entry : entries) {
        require_no_value(config.at(entry.name()));
        plugins.push_back(session.choose(entry.descriptor->kind, config.at(entry.name()), entry.name()));
    }

    const check::Request request{read_seed(common), effort, invocation.has("only") ? invocation.value("only") : ""};
    std::vector<Finding> findings;
    for (std::size_t done = 0; done < plugins.size();) {
        std::ranges::move(check::examine(session, plugins[done], request), std::back_inserter(findings));
        session.progress("checking", static_cast<std::int64_t>(++done), std::ssize(plugins));
    }
    session.console().clear_bar();
    if (findings.empty()) {
        throw InputError("--only: no check has ", in_quotes(request.only),
                         " in its name; leave the flag out to see them all");
    }
    if (!invocation.has("all") &&
        std::ranges::count(findings, Verdict::skipped, &Finding::verdict) == std::ssize(findings)) {
        session.warn("every check was skipped, so nothing is known yet");
    }
    print(invocation.has("json") ? findings_json(findings) : findings_text(findings, invocation.has("quiet")));
    return std::ranges::count(findings, Verdict::failed, &Finding::verdict) > 0 ? 1 : 0;
}

} // namespace

Command check_command() {
    return {"check",
            "NAME...",
            "Run conformance checks on plugins; an option is --set NAME.OPTION=VALUE",
            0,
            std::numeric_limits<std::size_t>::max(),
            {{"all", nullptr, "check every plugin"},
             {"effort", "N", "take N times the samples, to find smaller errors"},
             {"only", "TEXT", "run only the checks whose names hold this text"}},
            check_plugins};
}

} // namespace harmonium::cli
