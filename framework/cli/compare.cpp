#include "cli/command.hpp"
#include "engine/io/json.hpp"
#include "engine/io/tables.hpp"
#include "host/defaults.hpp"
#include "tools/compare/comparison_report.hpp"
#include "tools/compare/execution.hpp"

#include <algorithm>
#include <sstream>

namespace harmonium::cli {
namespace {

namespace fs = std::filesystem;

bool counts_several(const char* variable) {
    const char* size = std::getenv(variable);
    return size != nullptr && std::strtol(size, nullptr, 10) > 1;
}

/// Whether an MPI launcher has started this process as one of several. PMIx names the rank but not their number.
/// A cluster may give it to every task of `srun`, also to those that share out the jobs by --shard.
bool is_one_of_ranks(bool is_shard) {
    return counts_several("OMPI_COMM_WORLD_SIZE") || counts_several("PMI_SIZE") ||
           (!is_shard && std::getenv("PMIX_RANK") != nullptr && counts_several("SLURM_STEP_NUM_TASKS"));
}

/// I runs from 1 to N, and 0 stands for N, so that job arrays may count from either.
std::optional<Shard> read_shard(const Invocation& invocation) {
    if (!invocation.has("shard")) {
        return std::nullopt;
    }
    std::istringstream words(invocation.value("shard"));
    int index = 0;
    int count = 0;
    if (char slash = 0; !(words >> index >> slash >> count) || slash != '/' || !words.eof() || count < 1 || index < 0 ||
                        index > count) {
        throw InputError("--shard: ", in_quotes(invocation.value("shard")),
                         " is not I/N with I from 1 to N, such as 3/8");
    }
    return Shard{(index + count - 1) % count, count};
}

std::string job_list(const Invocation& invocation, const Manifest& manifest, Shard shard) {
    TextTable table{{"job", "variant", "seed", "fold", "grid", "tune"}};
    Json list = Json::array();
    for (std::size_t index = shard.index; index < manifest.jobs.size(); index += shard.count) {
        const Job& job = manifest.jobs[index];
        table.push_back(
            {job.name, job.variant, text(job.seed), text(job.fold), settings_text(job.grid), settings_text(job.tune)});
        list.push_back({{"job", job.name},
                        {"variant", job.variant},
                        {"seed", job.seed},
                        {"fold", job.fold},
                        {"grid", job.grid},
                        {"tune", job.tune}});
    }
    return invocation.has("json") ? json_text(list) + '\n' : aligned(table);
}

/// Jobs that share a device only take turns on it, and each needs its memory.
void take_one_job_for_each_device(Session& session, Choice& executor) {
    if (executor.name() != defaults::executor || executor.options.has("jobs")) {
        return;
    }
    const Choice& backend = session.backend_choice();
    if (const auto count_devices = backend.entry.descriptor->count_devices) {
        executor.options.set("jobs", text(std::max(count_devices(backend.options), 1)));
    }
}

int compare(const Invocation& invocation) {
    const Existing existing = existing_policy(invocation);
    const std::optional<Shard> shard = read_shard(invocation);
    if (!invocation.has("out") && !invocation.has("dry-run")) {
        throw InputError("compare needs --out DIR, or --dry-run");
    }
    const Node config = invocation.config(invocation.operands.front(),
                                          {{"jobs", "compare.executor.jobs"}, {"executor", "compare.executor"}});
    Session session = invocation.session(config);
    Choice chosen =
        session.choose(Kind::executor, config.at("compare.executor"),
                       is_one_of_ranks(shard.has_value()) ? defaults::cluster_executor : defaults::executor);
    if (chosen.name() != defaults::executor) {
        catch_interrupts(); // Those that serve get no further, and their jobs would end with them.
    }
    take_one_job_for_each_device(session, chosen);
    const auto executor = session.make<Executor>(chosen);
    if (executor->serve()) {
        return 0;
    }
    // Jobs are checked on the processor, since a device may admit only one process, which must be the job.
    if (session.backend_choice().name() != defaults::backend) {
        session.use_backend(session.make<Backend>(session.choose(Kind::backend, {}, defaults::backend)));
    }
    const Design design = design_comparison(session, existing == Existing::resume && invocation.has("out")
                                                         ? with_rules_of_jobs(invocation.value("out"), config)
                                                         : config);
    if (invocation.has("dry-run")) {
        print(job_list(invocation, design.manifest, shard.value_or(Shard{})));
        return 0;
    }

    std::vector<std::string> train{fs::canonical("/proc/self/exe").string(), "train"};
    for (const std::string& plugins : invocation.values("plugin-path")) {
        train.insert(train.end(), {"--plugin-path", fs::absolute(plugins).string()});
    }
    const fs::path out = invocation.value("out");
    catch_interrupts();
    execute_comparison(session, *executor, design, out, existing, shard, train);
    const ComparisonResults results = write_comparison_report(session, out);
    print(invocation.has("json") ? results.json : results.text);
    session.console().line(text("The report is ", (out / folder::report).string()));
    if (results.failed > 0) {
        throw RunError(text(results.failed), " of ", design.manifest.jobs.size(),
                       " jobs failed; the report gives the reasons, and --resume tries them again");
    }
    return 0;
}

} // namespace

Command compare_command() {
    return {"compare",
            "CONFIG",
            "Run a config's variants over seeds, folds and a grid, and write tables and a report",
            1,
            1,
            {{"out", "DIR", "the comparison's folder"},
             {"jobs", "N", "how many jobs run at once on this machine"},
             {"shard", "I/N", "run only the I-th of N parts, as in a job array"},
             {"executor", "NAME", "what runs the jobs; under mpirun, the ranks do"},
             {"dry-run", nullptr, "check and list the jobs, and run none"},
             {"resume", nullptr, "run only what is missing"},
             {"force", nullptr, "replace the jobs in the folder"}},
            compare};
}

} // namespace harmonium::cli
