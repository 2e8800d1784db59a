#pragma once

#include "host/console.hpp"

#include <filesystem>
#include <harmonium/core/plugin.hpp>
#include <optional>
#include <string>
#include <vector>

namespace harmonium {

const char* kind_name(Kind kind);

/// A plugin that has loaded. Libraries are never unloaded, so the descriptor lives for ever.
struct Entry {
    const Descriptor* descriptor;
    std::filesystem::path path;

    std::string name() const { return descriptor->name; }
    std::span<const Option> options() const { return {descriptor->options, descriptor->option_count}; }
};

/// The plugins in some folders. Of two with one kind and name, the one in the earlier folder is used.
/// A library that is named <kind>.<name>.so loads only when it is asked for, and any other at first need.
/// One that fails to load is a warning, and an error only if it is the one asked for. A build that has left a plugin
/// out puts the reason in a file <kind>.<name>.absent.
class Registry {
  public:
    Registry(const std::vector<std::filesystem::path>& folders, Console& console);

    /// A plugin that the program itself holds. It comes before all that are known so far.
    void add(const Entry& entry) { libraries_.insert(libraries_.begin(), {entry.path, true, entry.descriptor}); }

    /// Throws an InputError that says why the plugin is not to be had.
    Entry find(Kind kind, const std::string& name);
    /// Ordered by kind and name.
    std::vector<Entry> list(std::optional<Kind> kind = {});

  private:
    struct Library {
        std::filesystem::path path;
        bool tried = false;
        const Descriptor* descriptor = nullptr;
        std::string failure{};

        bool may_hold(std::optional<Kind> kind, const std::string& name) const;
        void load();
    };

    std::vector<Library> libraries_;
    std::vector<std::filesystem::path> absences_;
    Console& console_;
};

/// The error for a name that is none of `known`. `what` is a kind's name, or "plugin".
InputError unknown_plugin(std::string_view what, const std::string& name, const std::vector<std::string>& known);

/// The folder above the one that holds the framework: a build tree, or where it is installed.
std::filesystem::path own_prefix();

/// The folders of HARMONIUM_PLUGIN_PATH, and then the one that belongs to this program.
std::vector<std::filesystem::path> standard_plugin_folders();

} // namespace harmonium
