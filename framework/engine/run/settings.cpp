#include "engine/run/settings.hpp"

#include "engine/run/setup.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <harmonium/data/text_file.hpp>

namespace harmonium {
namespace {

/// Each setting by its path. A list whose order matters also has that order as its own value.
void flatten(const Node& node, const std::string& path, Settings& values) {
    std::map<std::string, int> seen;
    for (const Node& child : node.children) {
        const int earlier = seen[child.key]++;
        const std::string name =
            text(path, path.empty() ? "" : ".", child.key, earlier == 0 ? "" : text("[", earlier + 1, "]"));
        values[name] = child.value.empty() ? "{ }" : child.value;
        if (name == "preprocess" || name == "layers") {
            std::vector<std::string> order;
            std::ranges::transform(child.children, std::back_inserter(order), &Node::key);
            values[name] = text("{ ", joined(order, " "), " }");
        }
        flatten(child, name, values);
    }
}

Settings settings_of(const Node& config) {
    Settings values;
    flatten(config, "", values);
    return values;
}

/// And those without which the data would not be read as it was.
void keep_keys_of(const Node& saved, Node& node) {
    std::erase_if(node.children, [&](const Node& child) {
        return saved.find(child.key) == nullptr && child.key != "rules" && child.key != "encoding";
    });
    for (Node& child : node.children) {
        keep_keys_of(saved.at(child.key), child);
    }
}

/// What `config` would resolve to if it had only the keys of `saved`. Its own values are used, and not the saved
/// ones, since those may name files that have moved.
Settings defaults_for(Session& session, const Node& saved, Node config, bool reads_data) {
    keep_keys_of(saved, config);
    try {
        Plan plan = reads_data ? prepare_run(session, config).plan : Plan::read(session, config);
        plan.backend = session.choose(Kind::backend, config.at("backend"), defaults::backend);
        return settings_of(plan.resolved());
    } catch (const InputError&) {
        return {}; // What was taken out is needed, so it is a change and no default.
    }
}

/// These decide when a run is saved and what is done after its last update, and nothing of a checkpoint. For the rules
/// of reading and the encoding, the data's fingerprint speaks. A measure's base changes only its estimate.
bool leaves_training_alone(const std::string& path) {
    return path.ends_with("train.checkpoint_seconds") || path.ends_with("train.balance") || path == "verdict" ||
           path.starts_with("inference") ||
           (path.ends_with(".base") && (path.find("evaluate.") != path.npos || path.find("monitor.") != path.npos)) ||
           (path.starts_with("data.") && (path.ends_with(".rules") || path.ends_with(".encoding")));
}

/// The data's fingerprint speaks for its files, which may have moved, and for the lines above their rows.
bool is_data_file(const std::string& path, const std::string& before, const std::string& now) {
    return path.starts_with("data.") && (path.ends_with(".skip") || (before.starts_with('/') && now.starts_with('/')));
}

/// Release 0.2 stored only the type of a plugin that is nested in a measure, a preprocessor, a source or a unit.
bool is_unrecorded(const Node& saved, std::string path) {
    while (saved.at(path).empty() && path.find('.') != std::string::npos) {
        path.resize(path.rfind('.'));
        const bool is_listed =
            std::ranges::any_of(std::array{"evaluate.", "monitor.", "preprocess.", "data.", "visible.", "hidden."},
                                [&](const char* list) { return path.find(list) != path.npos; });
        if (const Node part = saved.at(path); is_listed && !part.value.empty()) {
            return part.children.empty();
        }
    }
    return false;
}

std::string value_in(const Settings& settings, const std::string& path) {
    return settings.contains(path) ? settings.at(path) : "not set";
}

/// Gives `before`, the settings of `saved`, a value for each key that only `config` has.
void add_newer_keys(Session& session, const Node& saved, const Node& config, Settings& before) {
    Settings newer = settings_of(config);
    std::erase_if(newer, [&](const auto& setting) { return before.contains(setting.first); });
    Settings usual;
    const auto is_usual = [&](const auto& setting) {
        return leaves_training_alone(setting.first) || value_in(usual, setting.first) == setting.second;
    };
    // The data settles some defaults, and is read only if the others do not explain every key.
    for (const bool reads_data : {false, true}) {
        if (!std::ranges::all_of(newer, is_usual)) {
            usual = defaults_for(session, saved, config, reads_data);
        }
    }
    for (const auto& [path, value] : newer) {
        if (leaves_training_alone(path) || usual.contains(path)) {
            before[path] = leaves_training_alone(path) ? value : usual.at(path);
        }
    }
}

} // namespace

bool require_same_settings(Session& session, const Node& saved, const Node& config, int current_layer) {
    Settings before = settings_of(saved);
    const Settings now = settings_of(config);
    // Only release 0.2 had these options, and its default precision was another.
    if (before.erase("backend.amx") + before.erase("backend.fuse") > 0) {
        before["backend.precision"] = value_in(now, "backend.precision");
    }
    add_newer_keys(session, saved, config, before);
    Settings all = before;
    all.insert(now.begin(), now.end());
    const std::vector<Node> layers = saved.at("layers").children;
    for (const auto& setting : all) {
        const std::string& path = setting.first;
        const std::string was = value_in(before, path);
        const std::string is = value_in(now, path);
        if (was == is || leaves_training_alone(path) || is_data_file(path, was, is) || is_unrecorded(saved, path)) {
            continue;
        }
        const bool is_longer =
            path.ends_with("train.epochs") && parse_number(is).value_or(0) > parse_number(was).value_or(0);
        const bool is_finished =
            std::any_of(layers.begin(), layers.begin() + std::clamp<int>(current_layer, 0, std::ssize(layers)),
                        [&](const Node& layer) { return path.starts_with(layer.path + "."); });
        if (!is_longer || is_finished) {
            throw InputError("cannot resume, since ", path, " was ", was, " and is now ", is,
                             is_longer ? ", and the layers above were trained on that one as it is" : "",
                             "; restore it, or start anew with another --out or with --force");
        }
    }
    return before == now;
}

} // namespace harmonium
