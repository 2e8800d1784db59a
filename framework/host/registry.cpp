#include "host/registry.hpp"

#include "host/config/node.hpp"

#include <algorithm>
#include <bit>
#include <boost/algorithm/string/split.hpp>
#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <fstream>
#include <link.h>
#include <utility>

namespace harmonium {
namespace {

namespace fs = std::filesystem;

constexpr std::array kind_names{"unit",  "statistics", "sampler",  "estimator", "preprocessor", "source",   "optimizer",
                                "model", "backend",    "executor", "inference", "penalty",      "schedule", "tuner"};
constexpr auto entry_symbol = "harmonium_plugin";

/// The loader maps a library without checking its length, and a cut one would end the program with SIGBUS.
bool is_cut_short(const fs::path& path) {
    std::array<char, sizeof(Elf64_Ehdr)> bytes{};
    if (!std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size())) {
        return false;
    }
    const auto header = std::bit_cast<Elf64_Ehdr>(bytes);
    return std::memcmp(bytes.data(), ELFMAG, SELFMAG) == 0 && bytes[EI_CLASS] == ELFCLASS64 &&
           header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize > fs::file_size(path);
}

const Descriptor* open_plugin(const fs::path& path) {
    if (is_cut_short(path)) {
        throw InputError("it is cut short; build or copy it again");
    }
    // It is never closed, so that no code vanishes under a plugin's threads.
    void* library = dlopen(path.c_str(), RTLD_NOW);
    if (library == nullptr) {
        throw InputError(dlerror());
    }
    void* entry = dlsym(library, entry_symbol);
    if (entry == nullptr) {
        throw InputError("it is no Harmonium plugin, since it lacks the symbol ", entry_symbol,
                         "; add HARMONIUM_PLUGIN(...) to its source, or take it off the plugin path");
    }
    const Descriptor* descriptor = reinterpret_cast<const Descriptor* (*)()>(entry)();
    if (descriptor != nullptr && descriptor->abi != abi_version) {
        throw InputError("it has the ABI number ", descriptor->abi, ", and this Harmonium has ", abi_version,
                         "; build it again with this version's SDK");
    }
    if (descriptor == nullptr || static_cast<std::size_t>(descriptor->kind) >= kind_names.size() ||
        descriptor->name == nullptr || descriptor->summary == nullptr || descriptor->create == nullptr) {
        throw InputError("its descriptor is incomplete; export the plugin with HARMONIUM_PLUGIN(...)");
    }
    return descriptor;
}

/// The program in bin/, or the engine's library in lib/. The loader knows a program only by its first argument.
fs::path own_file() {
    Dl_info info{};
    link_map* object = nullptr;
    dladdr1(&kind_names, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
    return object != nullptr && *object->l_name != 0 ? object->l_name : "/proc/self/exe";
}

} // namespace

const char* kind_name(Kind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }

bool Registry::Library::may_hold(std::optional<Kind> kind, const std::string& name) const {
    const std::string stem = path.stem().string();
    const std::size_t dot = stem.find('.');
    const std::string prefix = stem.substr(0, dot);
    if (!kind || dot == std::string::npos || std::ranges::count(kind_names, prefix) == 0) {
        return true;
    }
    return prefix == kind_name(*kind) && (name.empty() || stem.substr(dot + 1) == name);
}

void Registry::Library::load() {
    if (std::exchange(tried, true)) {
        return;
    }
    try {
        descriptor = open_plugin(path);
    } catch (const std::exception& error) {
        failure = text(path.string(), " cannot be loaded: ", error.what());
    }
}

Registry::Registry(const std::vector<fs::path>& folders, Console& console) : console_(console) {
    for (const fs::path& folder : folders) {
        std::vector<fs::path> files;
        std::error_code failure;
        for (const fs::directory_entry& file : fs::directory_iterator(fs::absolute(folder), failure)) {
            if (file.path().extension() == ".so") {
                files.push_back(file.path().lexically_normal());
            } else if (file.path().extension() == ".absent") {
                absences_.push_back(file.path());
            }
        }
        if (failure) {
            console.on_warning(text("the plugin folder ", folder.string(), " cannot be read: ", failure.message()));
        }
        std::ranges::sort(files);
        for (const fs::path& file : files) {
            libraries_.push_back({file});
        }
    }
}

Entry Registry::find(Kind kind, const std::string& name) {
    for (Library& library : libraries_) {
        if (!library.may_hold(kind, name)) {
            continue;
        }
        library.load();
        if (library.descriptor != nullptr && library.descriptor->kind == kind && library.descriptor->name == name) {
            return {library.descriptor, library.path};
        }
        // To go on to a later library of the same name would silently run other code than the user's.
        if (library.descriptor == nullptr && library.path.stem().string().ends_with("." + name)) {
            throw InputError(library.failure);
        }
        if (library.descriptor == nullptr) {
            console_.on_warning(library.failure);
        }
    }
    for (const fs::path& note : absences_) {
        if (std::string reason;
            note.stem() == text(kind_name(kind), ".", name) && std::getline(std::ifstream(note), reason)) {
            throw InputError("there is no ", kind_name(kind), " ", in_quotes(name), " in this build, since ", reason);
        }
    }
    std::vector<std::string> names;
    for (const Entry& entry : list()) {
        if (entry.descriptor->kind == kind) {
            names.push_back(entry.name());
        } else if (entry.name() == name) {
            throw InputError(name, " is of the kind ", kind_name(entry.descriptor->kind),
                             ", and this place takes the kind ", kind_name(kind), "; `harmonium plugins` lists them");
        }
    }
    throw unknown_plugin(kind_name(kind), name, names);
}

std::vector<Entry> Registry::list(std::optional<Kind> kind) {
    std::vector<Entry> entries;
    for (Library& library : libraries_) {
        if (!library.may_hold(kind, "")) {
            continue;
        }
        library.load();
        if (library.descriptor == nullptr) {
            console_.on_warning(library.failure);
        } else if (!kind || library.descriptor->kind == *kind) {
            entries.push_back({library.descriptor, library.path});
        }
    }
    const auto identity = [](const Entry& entry) { return std::pair(entry.descriptor->kind, entry.name()); };
    std::ranges::stable_sort(entries, {}, identity);
    entries.erase(std::ranges::unique(entries, {}, identity).begin(), entries.end());
    return entries;
}

InputError unknown_plugin(std::string_view what, const std::string& name, const std::vector<std::string>& known) {
    const std::string nearest = suggestion(name, known);
    const std::string listed = known.size() > 16 ? "`harmonium plugins` lists those that are" : nearest;
    return InputError("there is no ", what, " ", in_quotes(name), " on the plugin path; ",
                      nearest.ends_with('?') ? nearest : listed + ".",
                      " If it is your own, give its folder with --plugin-path or HARMONIUM_PLUGIN_PATH");
}

fs::path own_prefix() { return fs::canonical(own_file()).parent_path().parent_path(); }

std::vector<fs::path> standard_plugin_folders() {
    std::vector<std::string> listed;
    if (const char* list = std::getenv("HARMONIUM_PLUGIN_PATH")) {
        boost::split(listed, list, [](char letter) { return letter == ':'; });
    }
    // An empty entry would mean the working directory, which is never searched.
    std::erase(listed, "");
    std::vector<fs::path> folders(listed.begin(), listed.end());
    if (const fs::path own = own_prefix() / HARMONIUM_PLUGIN_FOLDER; fs::exists(own)) {
        folders.push_back(own);
    }
    return folders;
}

} // namespace harmonium
