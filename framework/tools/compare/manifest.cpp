#include "tools/compare/manifest.hpp"

#include "engine/io/files.hpp"
#include "engine/io/json.hpp"
#include "engine/io/safetensors.hpp"
#include "host/config/node.hpp"

#include <algorithm>

namespace harmonium {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Job, name, variant, grid, tune, seed, fold, shares_test_rows, fingerprint, stamp)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, jobs, tune_by, config, also)

std::string Job::cell() const {
    return text(variant, variant.empty() || grid.empty() ? "" : ", ", settings_text(grid));
}

Manifest Manifest::read(const std::filesystem::path& comparison) {
    try {
        nlohmann::json stored = nlohmann::json::parse(read_file(comparison / file));
        stored.emplace("also", nlohmann::json::array()); // release 0.1 has none
        return stored.get<Manifest>();
    } catch (const nlohmann::json::exception&) {
        throw InputError((comparison / file).string(), ": this is not as Harmonium wrote it; remove it and the tables "
                                                       "beside it, and run `harmonium compare --resume`");
    }
}

void Manifest::write(const std::filesystem::path& comparison) const {
    write_file(comparison / file, nlohmann::json(*this).dump(1, ' ', false, Json::error_handler_t::replace) + '\n');
}

std::filesystem::path job_folder(const std::filesystem::path& comparison, const Job& job) {
    return comparison / jobs_folder / file_name_of(job.name);
}

std::string settings_text(const Settings& settings) {
    std::vector<std::string> parts;
    for (const auto& [path, value] : settings) {
        const std::string key = path.substr(path.rfind('.') + 1);
        const bool is_shared =
            std::ranges::count_if(settings, [&](const auto& other) { return other.first.ends_with("." + key); }) > 1;
        parts.push_back(text(is_shared ? path : key, " ", value));
    }
    return joined(parts);
}

std::string file_name_of(const std::string& words) {
    constexpr std::size_t longest = 120;
    std::string name = words.substr(0, longest);
    std::ranges::replace_if(
        name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-' && letter != '.'; }, '_');
    // The checksum keeps apart what the replacements have made alike.
    return name == words && !name.starts_with('.')
               ? name
               : text("x", name.substr(0, longest - 20), "-", checksum(words.data(), words.size()));
}

} // namespace harmonium
