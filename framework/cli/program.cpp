#include "cli/program.hpp"

#include "cli/command.hpp"
#include "engine/io/tables.hpp"

#include <algorithm>
#include <boost/program_options.hpp>
#include <csignal>

namespace harmonium::cli {
namespace {

namespace po = boost::program_options;

constexpr int status_failed = 1;
constexpr int status_wrong_input = 2;
constexpr int status_interrupted = 130;

std::vector<Command> commands() {
    return {
        train_command(),   compare_command(), evaluate_command(), sample_command(),    transform_command(),
        predict_command(), score_command(),   complete_command(), couplings_command(), mutations_command(),
        data_command(),    report_command(),  plugins_command(),  check_command(),     new_command(),
    };
}

std::vector<Flag> flags_of(const Command& command) {
    std::vector<Flag> flags = command.flags;
    const auto has = [&](std::string_view name) { return std::ranges::count(flags, name, &Flag::name) > 0; };
    if (has("out") && !has("force")) {
        flags.push_back({"force", nullptr, "replace that file, whoever wrote it"});
    }
    flags.insert(flags.end(), {
                                  {"set", "PATH=VALUE", "set a config value, such as train.epochs=10", false, true},
                                  {"seed", "N", "the seed of every random number (default 1)"},
                                  {"threads", "N", "how many threads to use (default: every core)"},
                                  {"backend", "NAME", "the back end to run on"},
                                  {"plugin-path", "DIR", "a folder of plugins, searched first", false, true},
                                  {"json", nullptr, "print the result as JSON"},
                                  {"quiet", nullptr, "show no progress and no notes"},
                                  {"help", nullptr, "show this text"},
                              });
    return flags;
}

std::string spelled(const Flag& flag) {
    return text("--", flag.name, flag.value != nullptr ? text(" ", flag.value) : "");
}

std::string usage_of(const Command& command) {
    std::string line = text("harmonium ", command.name, *command.operands != 0 ? " " : "", command.operands);
    for (const Flag& flag : command.flags) {
        line += flag.required ? " " + spelled(flag) : "";
    }
    return line;
}

std::string help_of(const Command& command) {
    TextTable table;
    for (const Flag& flag : flags_of(command)) {
        table.push_back({"  " + spelled(flag), text(flag.help, flag.repeatable ? "; may be repeated" : "")});
    }
    return text("usage: ", usage_of(command), " [FLAGS]\n\n", command.summary, ".\n\n", aligned(table));
}

std::string overview() {
    TextTable table;
    for (const Command& command : commands()) {
        table.push_back({text("  ", command.name), command.summary});
    }
    return text(
        "usage: harmonium COMMAND [FLAGS]\n\nTrains, measures and compares restricted Boltzmann machines.\n\n",
        aligned(table),
        "\n`harmonium COMMAND --help` lists a command's flags, and `harmonium --version` the hardware in use.\n");
}

Invocation parse(const Command& command, const std::vector<std::string>& words) {
    po::options_description description;
    std::vector<std::string> names;
    for (const Flag& flag : flags_of(command)) {
        names.push_back(text("--", flag.name));
        const std::string name = text(flag.name, names.back() == "--help" ? ",h" : "");
        flag.value != nullptr ? description.add_options()(name.c_str(), po::value<std::string>())
                              : description.add_options()(name.c_str(), "");
    }
    Invocation invocation{command.name, std::string_view(command.operands).find("CONFIG") != std::string_view::npos};
    try {
        // Abbreviations would break scripts as soon as a new flag began the same way.
        constexpr int style = po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
        for (const po::option& option :
             po::command_line_parser(words).options(description).style(style).run().options) {
            const std::string value = option.value.empty() ? "" : option.value.front();
            if (option.string_key.empty()) {
                invocation.operands.push_back(value);
            } else if (std::ranges::count(names, value) > 0 || (value.empty() && !option.value.empty())) {
                throw InputError("--", option.string_key, " needs a value; see harmonium ", command.name, " --help");
            } else {
                invocation.flags.emplace_back(option.string_key, value);
            }
        }
    } catch (const po::unknown_option& error) {
        const std::string given = error.get_option_name();
        throw InputError(command.name, " has no flag ", given, "; ",
                         suggestion(given.substr(0, given.find('=')), names));
    } catch (const po::error& error) {
        throw InputError(error.what(), "; see harmonium ", command.name, " --help");
    }
    return invocation;
}

void require_complete(const Command& command, const Invocation& invocation) {
    if (invocation.operands.size() < command.fewest_operands) {
        throw InputError(command.name, " needs ", command.operands, "; usage: ", usage_of(command));
    }
    if (invocation.operands.size() > command.most_operands) {
        throw InputError(in_quotes(invocation.operands[command.most_operands]),
                         " is one word too many; usage: ", usage_of(command));
    }
    for (const Flag& flag : flags_of(command)) {
        if (flag.required && !invocation.has(flag.name)) {
            throw InputError(command.name, " needs ", spelled(flag), "; usage: ", usage_of(command));
        }
        if (!flag.repeatable && flag.value != nullptr && invocation.values(flag.name).size() > 1) {
            throw InputError("--", flag.name, " is given twice; keep one");
        }
    }
}

int dispatch(const std::vector<std::string>& arguments) {
    if (arguments.empty()) {
        std::fputs(overview().c_str(), stderr);
        return status_wrong_input;
    }
    const std::string& first = arguments.front();
    if (first == "--help" || first == "-h" || first == "help") {
        print(overview());
        return 0;
    }
    if (first == "--version") {
        print(text("harmonium ", HARMONIUM_VERSION, ", plugin ABI ", abi_version, "\n"));
        print(text("back end: ", Session({}).backend().description(), "\n"));
        return 0;
    }
    std::vector<std::string> names;
    for (const Command& command : commands()) {
        names.emplace_back(command.name);
        if (first != command.name) {
            continue;
        }
        const Invocation invocation = parse(command, {arguments.begin() + 1, arguments.end()});
        if (invocation.has("help")) {
            print(help_of(command));
            return 0;
        }
        require_complete(command, invocation);
        const int status = command.run(invocation);
        if (status == 0) {
            sign_output(invocation);
        }
        return status;
    }
    throw InputError("there is no command ", in_quotes(first), "; ", suggestion(first, names));
}

int fail(const std::string& message, int status) {
    std::fputs(text("error: ", message, "\n").c_str(), stderr);
    return status;
}

} // namespace

int run_program(const std::vector<std::string>& arguments) {
    // A file that passes a size limit is then a failed write, like one on a full disk.
    std::signal(SIGXFSZ, SIG_IGN);
    // OpenBLAS starts a thread for each core as it loads, before it can be told that it will need none.
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    try {
        return dispatch(arguments);
    } catch (const InputError& error) {
        return fail(error.what(), status_wrong_input);
    } catch (const Interrupted&) {
        std::fputs("interrupted; the same command with --resume goes on from here\n", stderr);
        return status_interrupted;
    } catch (...) {
        return fail(thrown_text(), status_failed);
    }
}

} // namespace harmonium::cli
