#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <harmonium/core/options.hpp>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace harmonium {

class Backend;
class State;

/// The build derives it from the SDK's headers. The host refuses a plugin with any other number.
extern const std::uint32_t abi_version;

/// The rows and models, beyond the plainest, with which a plugin computes rightly. It is refused by name for
/// any that it has not declared.
struct Abilities {
    /// Rows with weights: Batch::weights and Split::weights.
    bool weights = false;
    /// Batches with clamped units, Batch::clamped, as rows with gaps give them.
    bool masks = false;
    /// Layers of any groups, where Rbm::is_simple is false.
    bool groups = false;
    /// Deep machines, whose visible side has hidden units too: Rbm::is_deep.
    bool depth = false;
    /// No need, but a promise: it touches the back end's memory only through the back end, even on a CPU. An update
    /// whose plugins all give it runs as one pass.
    bool passes = false;
    /// A promise too: it leaves the weights to the functions of Rbm, and so takes a machine with a Wiring as it is. Any
    /// other is shown the dense machine, or refused if it is statistics.
    bool wiring = false;
};

class Plugin;

namespace detail {
Plugin* named(Plugin* plugin, const char* name);
}

/// The root of every plugin interface.
class Plugin {
  public:
    Plugin() = default;
    Plugin(const Plugin&) = delete;
    Plugin& operator=(const Plugin&) = delete;
    virtual ~Plugin() = default;

    /// Names everything that must survive in a file. The same code saves and restores.
    virtual void state(State& /*state*/) {}
    virtual Abilities plugin_abilities() const { return {}; }
    /// The class's `name`, once the host has made it.
    const char* plugin_name() const { return plugin_name_; }

    /// Each plugin class declares its own `options`, beside `name` and `summary`.
    static constexpr std::array<Option, 0> options{};
    /// The options of a whole kind. A plugin may declare one again, to give it another default.
    static constexpr std::array<Option, 0> common_options{};

  private:
    friend Plugin* detail::named(Plugin* plugin, const char* name);
    const char* plugin_name_ = "this plugin";
};

/// Throws an InputError that names the plugin unless it has declared each ability that is needed.
void require_abilities(const Plugin& plugin, Abilities needed);

/// What the program that loaded a plugin does for it.
class Host {
  public:
    virtual ~Host() = default;

    virtual Backend& backend() = 0;
    /// How many threads the user allows.
    virtual int threads() const = 0;
    /// Tells the user of a decision made for them.
    virtual void notice(const std::string& message) = 0;
    virtual void warn(const std::string& message) = 0;
    /// Shows how far a long task is, and throws if the user has interrupted it. Cheap enough for every step.
    virtual void progress(std::string_view task, std::int64_t done, std::int64_t total) = 0;

    /// Another plugin, by its type and options as a config node would give them.
    template <class Interface>
    std::unique_ptr<Interface> create(const std::string& name, const Settings& settings = {}) {
        return std::unique_ptr<Interface>(
            static_cast<Interface*>(create_plugin(Interface::kind, name, settings).release()));
    }

    /// The plugin that an Option::plugin among `owner` has chosen.
    template <class Interface> std::unique_ptr<Interface> create_part(const Options& owner, std::string_view option) {
        return std::unique_ptr<Interface>(
            static_cast<Interface*>(create_chosen(Interface::kind, owner.text(option), owner.part(option)).release()));
    }

  private:
    virtual std::unique_ptr<Plugin> create_plugin(Kind kind, const std::string& name, const Settings& settings) = 0;
    /// The options have been checked already.
    virtual std::unique_ptr<Plugin> create_chosen(Kind kind, const std::string& name, const Options& options) {
        return create_plugin(kind, name, options.values());
    }
};

/// What a plugin's constructor receives. The host outlives the plugin; copy `options` to keep them.
struct Context {
    const Options& options;
    Host& host;
};

/// What a library tells the host about itself, through the one symbol `harmonium_plugin`.
struct Descriptor {
    std::uint32_t abi; ///< stays first in every version
    Kind kind;
    const char* name;
    const char* summary;
    const Option* options;
    std::size_t option_count;
    std::size_t common_option_count; ///< the last ones
    Plugin* (*create)(const Context&);
    /// Readers only; see Source.
    int (*recognise)(std::string_view extension, std::string_view head);
    /// Null but for a back end with a static function of this name: among how many devices it would share out the jobs
    /// of a comparison. It opens none of them.
    int (*count_devices)(const Options&) = nullptr;
};

namespace detail {

std::vector<Option> merge_options(std::span<const Option> common, std::span<const Option> own);

template <class Class> constexpr decltype(Descriptor::count_devices) device_counter() {
    if constexpr (requires { &Class::count_devices; }) {
        return &Class::count_devices;
    } else {
        return nullptr;
    }
}

template <class Class> const Descriptor* describe() {
    static_assert(
        requires { Class::name, Class::summary; },
        "a plugin class needs `static constexpr auto name` and `static constexpr auto summary`");
    static const std::vector<Option> options = merge_options(Class::common_options, Class::options);
    static const Descriptor descriptor{
        .abi = abi_version,
        .kind = Class::kind,
        .name = Class::name,
        .summary = Class::summary,
        .options = options.data(),
        .option_count = options.size(),
        .common_option_count = Class::common_options.size(),
        .create = []([[maybe_unused]] const Context& context) -> Plugin* {
            if constexpr (std::is_constructible_v<Class, const Context&>) {
                return named(new Class(context), Class::name);
            } else {
                return named(new Class(), Class::name);
            }
        },
        .recognise =
            []([[maybe_unused]] std::string_view extension, [[maybe_unused]] std::string_view head) {
                if constexpr (requires { Class::recognise(extension, head); }) {
                    return static_cast<int>(Class::recognise(extension, head));
                } else {
                    return 0;
                }
            },
        .count_devices = device_counter<Class>()};
    return &descriptor;
}

} // namespace detail
} // namespace harmonium

/// Exports a plugin class. Write it once in a library, outside any namespace.
#define HARMONIUM_PLUGIN(...)                                                                                          \
    extern "C" __attribute__((visibility("default"))) const harmonium::Descriptor* harmonium_plugin() {                \
        return harmonium::detail::describe<__VA_ARGS__>();                                                             \
    }
