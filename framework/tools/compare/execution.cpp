#include "tools/compare/execution.hpp"

#include "engine/io/files.hpp"
#include "engine/run/checkpoint.hpp"
#include "engine/run/settings.hpp"
#include "host/config/reader.hpp"
#include "tools/compare/ownership.hpp"
#include "tools/report/pictures.hpp"

#include <algorithm>
#include <cstring>

namespace harmonium {
namespace {

namespace fs = std::filesystem;

constexpr int status_interrupted = 130;

std::string failure_reason(const fs::path& log, int status) {
    if (status < 0) {
        return text("it crashed with signal ", -status, " (", strsignal(-status), ")");
    }
    const std::string output = fs::exists(log) ? "\n" + read_file(log) : "";
    constexpr std::string_view mark = "\nerror: ";
    const std::size_t start = output.rfind(mark);
    if (start == std::string::npos) {
        return text("it ended with status ", status, "; see ", log.string());
    }
    return output.substr(start + mark.size(), output.find('\n', start + 1) - start - mark.size());
}

/// Whether a job that has begun in an earlier call still needs a run. Throws if it was begun differently.
/// A job whose settings are the same, though an earlier release spelled out fewer, keeps the stamp that it has.
bool needs_more(Session& session, const fs::path& run, Job& job, const Node& config, const Manifest& earlier) {
    const auto before = std::ranges::find(earlier.jobs, job.name, &Job::name);
    const Node saved = read_config(run / folder::config);
    const bool is_same = at_place(run.string(), [&] { return require_same_settings(session, saved, config, 0); });
    if (before != earlier.jobs.end() && before->fingerprint != job.fingerprint) {
        throw InputError(run.string(), ": cannot resume, since the data has changed; restore the files, or start anew "
                                       "with another --out or with --force");
    }
    const std::string stamp = head_of(run / job_stamp);
    if (is_same && stamp.ends_with(" " + job.fingerprint)) {
        job.stamp = stamp;
    }
    return !fs::exists(run / folder::summary) || stamp != job.stamp;
}

/// Whether the folder holds a comparison already. Throws if it holds what a comparison must not replace.
bool require_room(const fs::path& out, const Design& design, Existing existing) {
    const bool is_known = fs::exists(out / Manifest::file);
    if (!is_known && (fs::exists(out / folder::checkpoint) || fs::exists(out / folder::model))) {
        throw InputError(out.string(),
                         ": this folder holds a single run, and no comparison; choose another with --out");
    }
    require_inputs_elsewhere(out, design, existing == Existing::replace);
    if (existing != Existing::replace) {
        require_own_results(out, is_known);
    }
    for (const fs::path& inner : {out / jobs_folder, out / figures_folder}) {
        if (is_taken(inner) && !fs::is_directory(inner)) {
            throw InputError(inner.string(), " is in the way of the comparison's folder of that name; move it away");
        }
    }
    return is_known;
}

Task prepare_job(const fs::path& run, const Job& job, const Node& config, const std::vector<std::string>& train) {
    fs::create_directories(run);
    fs::remove(run / job_failure);
    fs::remove(run / folder::summary);
    write_file(run / folder::config, to_info(config));
    write_file(run / job_stamp, job.stamp);
    Task task{train, (run / job_log).string()};
    task.command.insert(task.command.end(), {"--out", run.string(), "--resume", "--quiet"});
    return task;
}

void note_end(Session& session, const fs::path& out, const Job& job, int status) {
    if (status == status_interrupted || (status != 0 && interrupt_requested())) {
        throw Interrupted();
    }
    if (const fs::path run = job_folder(out, job); status != 0 || !fs::exists(run / folder::summary)) {
        const std::string reason = failure_reason(run / job_log, status);
        write_file(run / job_failure, reason);
        session.warn(text("the job ", in_quotes(job.name), " failed: ", reason));
    }
}

} // namespace

Node with_rules_of_jobs(const fs::path& out, const Node& config) {
    std::error_code failure;
    for (const fs::directory_entry& job : fs::directory_iterator(out / jobs_folder, failure)) {
        if (fs::exists(job.path() / folder::checkpoint, failure)) {
            return with_rules_of(job.path() / folder::checkpoint, config);
        }
    }
    return config;
}

void execute_comparison(Session& session, Executor& executor, const Design& design, const fs::path& out,
                        Existing existing, std::optional<Shard> shard, const std::vector<std::string>& train) {
    const FolderLock lock(out, shard.has_value());
    Manifest manifest = design.manifest;
    std::vector<Job>& jobs = manifest.jobs;
    const bool is_known = require_room(out, design, existing);
    const Manifest earlier = is_known && existing != Existing::replace ? Manifest::read(out) : Manifest();
    const auto taken = [&] {
        return InputError(out.string(), ": this folder holds a comparison already; go on with --resume, replace it "
                                        "with --force, or choose another with --out");
    };
    if (is_known && existing == Existing::refuse &&
        !(shard && std::ranges::equal(earlier.jobs, jobs, {}, &Job::name, &Job::name))) {
        throw taken();
    }

    std::vector<std::size_t> pending;
    for (std::size_t index = 0; index < jobs.size(); ++index) {
        const fs::path run = job_folder(out, jobs[index]);
        const bool is_mine = !shard || static_cast<int>(index % shard->count) == shard->index;
        const bool has_begun =
            existing != Existing::replace && fs::exists(run / folder::checkpoint) && fs::exists(run / folder::config);
        if (has_begun && is_mine && existing == Existing::refuse) {
            throw taken();
        }
        if ((!has_begun || needs_more(session, run, jobs[index], design.configs[index], earlier)) && is_mine) {
            pending.push_back(index);
        }
    }

    if (existing != Existing::replace) {
        std::ranges::for_each(pending, [&](std::size_t index) { require_own_job(job_folder(out, jobs[index])); });
    } else if (is_known) {
        remove_earlier_comparison(out, jobs);
    }
    if (!lock.warning().empty()) {
        session.warn(lock.warning());
    }

    manifest.write(out);
    std::vector<Task> tasks;
    for (const std::size_t index : pending) {
        const fs::path run = fs::absolute(job_folder(out, jobs[index]));
        if (existing == Existing::replace) {
            remove_job(run);
            std::ranges::for_each(picture_files(run / folder::pictures),
                                  [](const fs::path& file) { fs::remove(file); });
        }
        tasks.push_back(prepare_job(run, jobs[index], design.configs[index], train));
    }
    session.console().line(text("Running ", tasks.size(), " of ", jobs.size(), " jobs."));
    executor.run(tasks, [&](std::size_t task, int status) { note_end(session, out, jobs[pending[task]], status); });
}

} // namespace harmonium
