#include "cli/command.hpp"
#include "engine/io/files.hpp"
#include "engine/io/json.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

namespace harmonium::cli {
namespace {

namespace fs = std::filesystem;

/// For each kind that has a template, the config line that uses a plugin of it.
const Settings& example_settings() {
    static const Settings settings{{"model", "model my_plugin"},
                                   {"unit", "model { hidden my_plugin }"},
                                   {"sampler", "train { sampler my_plugin }"},
                                   {"estimator", "train { monitor { every 100  my_plugin { } } }"},
                                   {"inference", "inference my_plugin"},
                                   {"preprocessor", "preprocess { my_plugin { } }"}};
    return settings;
}

/// The kind is part of it, so that it is none of the SDK's own names.
std::string class_name(const std::string& name, const std::string& kind) {
    std::string result;
    bool begins_word = true;
    for (const char letter : text(name, "_", kind)) {
        if (letter != '_') {
            result += begins_word ? static_cast<char>(std::toupper(letter)) : letter;
        }
        begins_word = letter == '_';
    }
    return result;
}

void require_new_name(const Invocation& invocation, const std::string& name) {
    if (name.empty() || std::islower(static_cast<unsigned char>(name[0])) == 0 ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
        throw InputError(in_quotes(name),
                         " is no plugin name; use lower-case letters, digits and _, beginning with a letter");
    }
    if (fs::exists(fs::symlink_status(name))) {
        throw InputError(name, " exists already in this folder; choose another name, or move it away");
    }
    if (std::ranges::count(invocation.session(invocation.config()).registry().list(), name, &Entry::name) > 0) {
        throw InputError("there is a plugin ", name, " already, and yours would hide it; choose another name");
    }
}

int new_plugin(const Invocation& invocation) {
    const std::string& kind = invocation.operands[0];
    const std::string& name = invocation.operands[1];
    if (!example_settings().contains(kind)) {
        std::vector<std::string> kinds;
        std::ranges::transform(example_settings(), std::back_inserter(kinds), &Settings::value_type::first);
        throw InputError("there is no template for ", in_quotes(kind), "; ", suggestion(kind, kinds));
    }
    require_new_name(invocation, name);
    require_writable(".");
    Settings files{
        {name + ".cpp", kind + ".cpp"}, {"CMakeLists.txt", "project.cmake"}, {"example.info", "project.info"}};
    for (auto& [file, content] : files) {
        content = read_file(own_prefix() / HARMONIUM_TEMPLATE_FOLDER / content);
        boost::replace_all(content, "my_setting", example_settings().at(kind));
        boost::replace_all(content, "my_kind", kind);
        boost::replace_all(content, "MyPlugin", class_name(name, kind));
        boost::replace_first(content, "my_prefix", own_prefix().string());
        boost::replace_all(content, "my_plugin", name);
    }
    fs::create_directory(name);
    for (const auto& [file, content] : files) {
        write_file(fs::path(name) / file, content);
    }
    print(invocation.has("json")
              ? json_text({{"folder", name}}) + '\n'
              : text("Wrote ", name, "/", name, ".cpp. To build, check and try it:\n\n    cd ", name,
                     "\n    cmake -B build && cmake --build build\n    harmonium check ", name,
                     " --plugin-path build\n    harmonium train example.info --plugin-path build --out run\n"));
    return 0;
}

} // namespace

Command new_command() {
    return {"new",
            "KIND NAME",
            "Write a working model, unit, sampler, estimator, preprocessor or inference project in ./NAME",
            2,
            2,
            {},
            new_plugin};
}

} // namespace harmonium::cli
