#include "host/session.hpp"

#include "host/config/schema.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <harmonium/executor.hpp>
#include <harmonium/toolkit/interruption.hpp>
#include <utility>

namespace harmonium {
namespace {

std::vector<std::filesystem::path> all_folders(std::vector<std::filesystem::path> folders) {
    for (const std::filesystem::path& folder : folders) {
        if (std::error_code failure; !std::filesystem::is_directory(folder, failure)) {
            throw InputError("--plugin-path: ", folder.string(),
                             " is not a folder; name the one that holds the .so files");
        }
    }
    std::ranges::copy(standard_plugin_folders(), std::back_inserter(folders));
    return folders;
}

/// The type that a node had before an override set the one in `chosen`.
std::string earlier_type(const Node& node, const Node& chosen, const std::string& fallback) {
    const Node* other = &chosen == &node ? node.find("type") : &node;
    if (!chosen.replaced.empty()) {
        return chosen.replaced;
    }
    return other != nullptr && !other->value.empty() ? other->value : fallback;
}

} // namespace

Choice Choice::part(const std::string& option) const {
    Choice chosen{parts.at(option), options.part(option)};
    for (const auto& [key, inner] : parts) {
        if (key.starts_with(option + ".")) {
            chosen.parts.emplace(key.substr(option.size() + 1), inner);
        }
    }
    return chosen;
}

void Choice::set_part(const std::string& option, const Choice& chosen) {
    std::erase_if(parts, [&](const auto& inner) { return inner.first.starts_with(option + "."); });
    parts.insert_or_assign(option, chosen.entry);
    for (const auto& [key, inner] : chosen.parts) {
        parts.emplace(text(option, ".", key), inner);
    }
    options.set(option, chosen.name());
    for (const auto& [key, value] : chosen.options.values()) {
        options.set(text(option, ".", key), value);
    }
}

void Choice::write(Node& node) const {
    node.value = name();
    write_options(node);
}

void Choice::write_options(Node& node) const {
    harmonium::write_options(node, entry.options(), options);
    for (const Option& option : entry.options()) {
        if (parts.contains(option.name)) {
            part(option.name).write(node.reach(option.name));
        }
    }
}

const Node& main_option(const Node& node, std::string_view name) {
    const Node* child = node.find(name);
    if (child == nullptr || child->value.empty()) {
        return node; // NOLINT(bugprone-return-const-ref-from-parameter): like `find`, it points into the tree
    }
    if (!node.value.empty() && node.value != child->value && node.origin.order == child->origin.order) {
        throw child->error("this says ", in_quotes(child->value), ", but ", node.path, " itself says ",
                           in_quotes(node.value), "; keep one");
    }
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): as above
    return node.value.empty() || child->origin.order >= node.origin.order ? *child : node;
}

std::string thrown_text() {
    try {
        throw;
    } catch (const std::bad_alloc&) {
        return "the memory ran out; use a smaller model or fewer rows, or a larger machine";
    } catch (const std::exception& error) {
        return error.what();
    } catch (...) {
        return "a plugin threw something that is no std::exception";
    }
}

void rethrow_between(const std::string& before, const std::string& after) {
    try {
        throw;
    } catch (const InputError&) {
        throw;
    } catch (const Interrupted&) {
        throw;
    } catch (...) {
        throw RunError(before, thrown_text(), after);
    }
}

Session::Session(SessionSettings settings)
    : console_(settings.quiet), registry_(all_folders(std::move(settings.plugin_path)), console_),
      threads_(settings.threads > 0 ? settings.threads : usable_cores()), backend_node_(std::move(settings.backend)) {}

Choice Session::choose(Kind kind, const Node& node, const std::string& fallback, const Settings& part_fallbacks) {
    const Node& typed = main_option(node, "type");
    const std::string name = typed.value.empty() ? fallback : typed.value;
    const Entry entry = [&] {
        try {
            return registry_.find(kind, name);
        } catch (const InputError& error) {
            throw typed.error(error.what());
        }
    }();
    Node kept = node;
    kept.erase("type");
    if (kind == Kind::backend && name == defaults::backend) {
        // Every run and pickle of release 0.2 names these, and no result depended on them.
        kept.erase("amx");
        kept.erase("fuse");
    }
    if (const std::string earlier = earlier_type(node, typed, fallback); typed.origin.order > 0 && earlier != name) {
        const std::span common = entry.options().last(entry.descriptor->common_option_count);
        std::erase_if(kept.children, [&](const Node& child) {
            const bool stays =
                child.origin.order >= typed.origin.order || child.key == "file" ||
                std::ranges::any_of(common, [&](const Option& option) { return child.key == option.name; });
            if (!stays) {
                notice(text(child.path, " is dropped, since it was meant for ",
                            earlier.empty() ? "another type" : earlier, " and the type is now ", name));
            }
            return !stays;
        });
    }
    Choice choice{entry, read_options(kept, entry.options(), name)};
    for (const Option& option : entry.options()) {
        const bool is_unset = option.default_text == nullptr && kept.find(option.name) == nullptr;
        if (option.type == OptionType::plugin && !is_unset) {
            const auto other = part_fallbacks.find(option.name);
            choice.set_part(option.name, choose(option.kind, kept.at(option.name),
                                                other != part_fallbacks.end() ? other->second : default_text(option)));
        }
    }
    return choice;
}

std::vector<Choice> Session::choose_each(Kind kind, const Node& node, const std::vector<std::string>& own) {
    Node all = node;
    if (!node.value.empty()) {
        all.children.clear();
        for (const std::string& name : words_of(node.value)) {
            all.children.push_back(node.at(name));
        }
        std::ranges::copy_if(node.children, std::back_inserter(all.children), [&](const Node& child) {
            return std::ranges::count(words_of(node.value), child.key) == 0;
        });
    }
    std::vector<Choice> choices;
    for (Node child : all.children) {
        if (std::ranges::count(own, child.key) > 0 || child.value == "false") {
            continue;
        }
        const std::string value = std::exchange(child.value, "");
        try {
            registry_.find(kind, child.key);
        } catch (const InputError& error) {
            throw child.error(error.what(), own.empty() ? "" : text(" (the other keys here are ", joined(own), ")"));
        }
        if (!value.empty() && value != "true" && value != child.key) {
            throw child.error("two words in a row are read as a key and its value, so ", in_quotes(value),
                              " became the value of ", child.key, "; write each with its own braces: ", child.key,
                              " { }  ", value, " { }; or, if it is an option's value, name the option: ", child.key,
                              " { OPTION ", value, " }");
        }
        child.replaced.clear();
        choices.push_back(choose(kind, child, child.key));
    }
    return choices;
}

const Choice& Session::backend_choice() {
    if (!backend_choice_) {
        backend_choice_ = choose(Kind::backend, backend_node_, defaults::backend);
    }
    return *backend_choice_;
}

Backend& Session::backend() {
    if (!backend_) {
        backend_ = make<Backend>(backend_choice());
    }
    return *backend_;
}

void Session::progress(std::string_view task, std::int64_t done, std::int64_t total) {
    const bool is_stopping_point = task == detail::stopping_point;
    if (in_update && !is_stopping_point) {
        return;
    }
    if (observer().should_stop()) {
        throw Interrupted();
    }
    if (!is_stopping_point) {
        observer().on_progress(task, done, total);
    }
}

Plugin* Session::construct(const Choice& choice) {
    try {
        return choice.entry.descriptor->create({choice.options, *this});
    } catch (const RunError&) {
        throw;
    } catch (...) {
        rethrow_between(text("the ", kind_name(choice.entry.descriptor->kind), " ", choice.name(), " in ",
                             choice.entry.path.string(), " failed to start: "),
                        "");
    }
}

std::unique_ptr<Plugin> Session::create_plugin(Kind kind, const std::string& name, const Settings& settings) {
    Node node{.key = name, .path = name};
    for (const auto& [key, value] : settings) {
        node.reach(key).value = value;
    }
    return make<Plugin>(choose(kind, node, name));
}

std::unique_ptr<Plugin> Session::create_chosen(Kind kind, const std::string& name, const Options& options) {
    return make<Plugin>({registry_.find(kind, name), options});
}

} // namespace harmonium
