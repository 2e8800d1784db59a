#include "conversion.hpp"

#include <cerrno>
#include <cstdlib>
#include <harmonium/core/error.hpp>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

namespace harmonium::table {
namespace {

/// The interpreter of the Python package's command, or null.
const char* python() { return std::getenv("HARMONIUM_PYTHON"); }

std::string path_of(std::FILE* file) { return text("/proc/self/fd/", fileno(file)); }

/// Whether a program has ended well. Its output and its messages go to these files.
bool run(std::vector<std::string> words, std::FILE* output, std::FILE* messages) {
    std::vector<char*> arguments(words.size() + 1);
    for (std::size_t index = 0; index < words.size(); ++index) {
        arguments[index] = words[index].data();
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(messages), STDERR_FILENO);
    pid_t child = 0;
    const int failure = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    int status = -1;
    while (failure == 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0;
}

} // namespace

bool is_convertible(std::string_view extension, std::string_view head) {
    const bool is_workbook = head.starts_with("PK\3\4") && (extension == ".xlsx" || extension == ".xlsm");
    return python() != nullptr && (is_workbook || head.starts_with("PAR1\x15"));
}

TableText::TableText(const Options& options) : options_(options) {
    const std::string& path = options.text("file");
    std::string head(8, 0);
    head.resize(InputFile(path).read_some(head.data(), head.size()));
    // Whatever its name, no zip archive is a table's text.
    if (!is_convertible(".xlsx", head)) {
        if (options.has("sheet")) {
            throw options.error("sheet", path, " is no workbook; remove this key");
        }
        return;
    }
    converted_.reset(std::tmpfile());
    const File messages(std::tmpfile(), &std::fclose);
    if (!converted_ || !messages) {
        throw InputError(path, ": there is no room for its text; free some in /tmp");
    }
    // -P keeps the working directory's modules out.
    if (!run({python(), "-P", "-W", "ignore", "-m", "_harmonium_tables", path,
              options.has("sheet") ? options.text("sheet") : ""},
             converted_.get(), messages.get())) {
        const std::string message = InputFile(path_of(messages.get())).read_rest();
        throw InputError(path, ": ",
                         message.empty() ? "Python could not read it; check HARMONIUM_PYTHON"
                                         : message.substr(0, message.find('\n')));
    }
}

TextFile TableText::open() const {
    return converted_ ? TextFile(options_.text("file"), path_of(converted_.get())) : TextFile(options_);
}

} // namespace harmonium::table
