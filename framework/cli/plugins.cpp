#include "cli/command.hpp"
#include "engine/io/json.hpp"
#include "engine/io/tables.hpp"
#include "host/config/schema.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium::cli {
namespace {

Json option_json(const Option& option) {
    constexpr std::array types{"flag", "integer", "real", "text", "choice", "path", "plugin"};
    Json json{{"name", option.name},
              {"type", types[static_cast<int>(option.type)]},
              {"default", nullptr},
              {"accepts", accepted_text(option)},
              {"help", option.help}};
    if (option.default_text != nullptr || !std::isnan(option.default_number)) {
        const bool is_text =
            option.type == OptionType::text || option.type == OptionType::choice || option.type == OptionType::plugin;
        json["default"] = is_text ? Json(default_text(option)) : Json::parse(default_text(option));
    }
    return json;
}

std::string plugins_json(const std::vector<Entry>& entries) {
    Json list = Json::array();
    for (const Entry& entry : entries) {
        Json options = Json::array();
        std::ranges::transform(entry.options(), std::back_inserter(options), option_json);
        list.push_back({{"kind", kind_name(entry.descriptor->kind)},
                        {"name", entry.name()},
                        {"summary", entry.descriptor->summary},
                        {"path", entry.path.string()},
                        {"options", options}});
    }
    return json_text(list) + '\n';
}

std::string details(const Entry& entry) {
    std::string out = text(entry.name(), " (", kind_name(entry.descriptor->kind), ")\n", entry.descriptor->summary,
                           ".\n", entry.path.string(), "\n");
    for (const Option& option : entry.options()) {
        const std::string fallback = default_text(option);
        out += text("\n  ", option.name, ": ", accepted_text(option), fallback.empty() ? "" : "; default ", fallback,
                    "\n      ", option.help, "\n");
    }
    return out;
}

int plugins(const Invocation& invocation) {
    const Node config = invocation.config();
    allow_only(config, {}, "plugins");
    Session session = invocation.session(config);
    std::vector<Entry> entries = session.registry().list();
    if (!invocation.operands.empty()) {
        const std::string& wanted = invocation.operands.front();
        std::vector<std::string> names;
        std::ranges::transform(entries, std::back_inserter(names), &Entry::name);
        std::erase_if(entries, [&](const Entry& entry) { return entry.name() != wanted; });
        if (entries.empty()) {
            throw unknown_plugin("plugin", wanted, names);
        }
    }
    if (invocation.has("json")) {
        print(plugins_json(entries));
        return 0;
    }
    TextTable table;
    std::string in_full;
    for (const Entry& entry : entries) {
        table.push_back({kind_name(entry.descriptor->kind), entry.name(), entry.descriptor->summary});
        in_full += details(entry);
    }
    print(invocation.operands.empty() ? aligned(table) : in_full);
    return 0;
}

} // namespace

Command plugins_command() {
    return {"plugins", "[NAME]", "List the plugins, or one plugin's options", 0, 1, {}, plugins};
}

} // namespace harmonium::cli
