#include <algorithm>
#include <harmonium/core/plugin.hpp>

namespace harmonium {

const std::uint32_t abi_version = HARMONIUM_ABI;

void require_abilities(const Plugin& plugin, Abilities needed) {
    const Abilities has = plugin.plugin_abilities();
    const auto require = [&](bool Abilities::* ability, const char* name, const char* what) {
        if (needed.*ability && !(has.*ability)) {
            throw InputError(plugin.plugin_name(), " cannot honour ", what,
                             "; choose another plugin or, if it is your own, handle them and declare `", name,
                             "` in plugin_abilities()");
        }
    };
    require(&Abilities::depth, "depth", "the upper layers of a deep machine");
    require(&Abilities::groups, "groups", "layers with several kinds of units");
    require(&Abilities::wiring, "wiring", "tied weights");
    require(&Abilities::weights, "weights", "row weights");
    require(&Abilities::masks, "masks", "clamped units, or the missing values that data.missing keep leaves");
}

Plugin* detail::named(Plugin* plugin, const char* name) {
    plugin->plugin_name_ = name;
    return plugin;
}

std::vector<Option> detail::merge_options(std::span<const Option> common, std::span<const Option> own) {
    std::vector<Option> all(own.begin(), own.end());
    for (Option option : common) {
        const auto again = std::ranges::find(all, std::string_view(option.name), &Option::name);
        if (again != all.end()) {
            option = *again;
            all.erase(again);
        }
        all.push_back(option);
    }
    return all;
}

} // namespace harmonium
