#pragma once

#include "host/config/node.hpp"
#include "host/console.hpp"
#include "host/registry.hpp"

#include <harmonium/backend.hpp>
#include <harmonium/core/plugin.hpp>
#include <memory>

namespace harmonium {

/// A plugin with validated options: all that it takes to make one.
struct Choice {
    Entry entry;
    /// With those of its parts, after each part's name and a dot.
    Options options;
    /// What its options of the type `plugin` have chosen, and their own such options after a dot.
    std::map<std::string, Entry> parts{};

    std::string name() const { return entry.name(); }
    /// Whether it has this flag, and that is set.
    bool is_set(std::string_view flag) const { return options.has(flag) && options.flag(flag); }
    Choice part(const std::string& option) const;
    void set_part(const std::string& option, const Choice& chosen);
    /// Writes every option as a child of the node, and those of its parts below them.
    void write_options(Node& node) const;
    /// The same, with the type as the node's value.
    void write(Node& node) const;
};

struct SessionSettings {
    /// Searched before the standard folders.
    std::vector<std::filesystem::path> plugin_path{};
    /// 0 stands for all the cores that this process may use.
    int threads = 0;
    bool quiet = false;
    /// The back end's config node; empty for the default.
    Node backend{.key = "backend", .path = "backend"};
};

/// The host: it finds and makes plugins, and owns the back end. It must outlive all that it makes.
class Session final : public Host {
  public:
    explicit Session(SessionSettings settings);

    Registry& registry() { return registry_; }
    Console& console() { return console_; }
    /// Who is told how work goes, and can stop it: the console, unless another stands in for it.
    RunObserver& observer() { return observer_ != nullptr ? *observer_ : console_; }
    void observe(RunObserver* other) { observer_ = other; }

    /// Reads a plugin's config node. The type is the node's value, its key `type`, or else `fallback`.
    /// `part_fallbacks` replaces the default types of its parts.
    Choice choose(Kind kind, const Node& node, const std::string& fallback, const Settings& part_fallbacks = {});
    /// Reads a node whose keys are the types, such as `evaluate`. Its keys in `own` are no plugins.
    std::vector<Choice> choose_each(Kind kind, const Node& node, const std::vector<std::string>& own = {});

    template <class Interface> std::unique_ptr<Interface> make(const Choice& choice) {
        return std::unique_ptr<Interface>(static_cast<Interface*>(construct(choice)));
    }

    const Choice& backend_choice();
    /// Puts another back end in the place of the configured one, before anything has used that.
    void use_backend(std::unique_ptr<Backend> backend) { backend_ = std::move(backend); }

    /// While this is set, plugins' progress is neither shown nor a place to be interrupted.
    bool in_update = false;

    Backend& backend() override;
    int threads() const override { return threads_; }
    void notice(const std::string& message) override { observer().on_notice(message); }
    void warn(const std::string& message) override { observer().on_warning(message); }
    void progress(std::string_view task, std::int64_t done, std::int64_t total) override;

  private:
    Plugin* construct(const Choice& choice);
    std::unique_ptr<Plugin> create_plugin(Kind kind, const std::string& name, const Settings& settings) override;
    std::unique_ptr<Plugin> create_chosen(Kind kind, const std::string& name, const Options& options) override;

    Console console_;
    RunObserver* observer_ = nullptr;
    Registry registry_;
    int threads_;
    Node backend_node_;
    std::optional<Choice> backend_choice_;
    std::unique_ptr<Backend> backend_;
};

/// The node that holds a node's main option: the node itself, or its child of that name, whichever was set last.
const Node& main_option(const Node& node, std::string_view name);

/// What the exception that is being handled says, whatever its type.
std::string thrown_text();

/// Inside a handler: passes an InputError or an interruption on, and anything else as a RunError whose message
/// stands between these two texts.
[[noreturn]] void rethrow_between(const std::string& before, const std::string& after);

/// Whether `action` runs without an InputError.
template <class Action> bool is_allowed(const Action& action) {
    try {
        action();
        return true;
    } catch (const InputError&) {
        return false;
    }
}

/// Runs `action`, and puts `place` before the message of an InputError from it.
template <class Action> decltype(auto) at_place(const std::string& place, const Action& action) {
    try {
        return action();
    } catch (const InputError& error) {
        throw InputError(place, ": ", error.what());
    }
}

} // namespace harmonium
