#include "engine/run/checkpoint.hpp"

#include "engine/model/model_file.hpp"
#include "engine/run/settings.hpp"
#include "host/config/reader.hpp"

#include <algorithm>

namespace harmonium {
namespace {

constexpr auto config_note = "training.config";
constexpr auto data_note = "training.data";
constexpr auto checksum_note = "training.checksum";

std::string checksum_of(const Archive& archive) {
    std::uint32_t sum = 0;
    for (const auto& [name, tensor] : archive.tensors) {
        sum = checksum(tensor.bytes.data(), tensor.bytes.size(), sum);
    }
    return text(sum);
}

} // namespace

void write_checkpoint(const std::filesystem::path& path, Archive archive, const Node& config, const std::string& data,
                      bool durable) {
    archive.metadata[config_note] = to_info(config);
    archive.metadata[data_note] = data;
    archive.metadata[checksum_note] = checksum_of(archive);
    write_safetensors(path, archive, durable);
}

Archive read_checkpoint(Session& session, const std::filesystem::path& path, const Node& config,
                        const std::string& data) {
    Archive archive = read_model_file(path);
    at_place(path.string(), [&] {
        if (archive.note(checksum_note) != checksum_of(archive)) {
            throw InputError("this is no checkpoint, or a corrupt one, since its checksum does not match; use another "
                             "copy, or start anew with --force");
        }
        int current_layer = 0;
        State::restoring(archive.tensors).field(current_layer_entry, current_layer);
        require_same_settings(session, parse_config(archive.note(config_note), {"its config"}), config, current_layer);
        if (archive.note(data_note) != data) {
            throw InputError(
                "cannot resume, since the data has changed, or an earlier release misread it (`harmonium data` shows "
                "how it is read now); restore the files, or start anew with another --out or with --force");
        }
    });
    return archive;
}

Node with_rules_of(const std::filesystem::path& checkpoint, Node config) {
    try {
        const Node saved = parse_config(read_safetensors(checkpoint).note(config_note), {"its config"});
        if (!saved.empty() && saved.at("data.train.rules").value != "current") {
            config.set("data.rules", "0.2", {.name = checkpoint.string(), .order = 1});
        }
    } catch (const InputError&) { // NOLINT(bugprone-empty-catch): there is none, or `read_checkpoint` names its fault
    }
    return config;
}

void restore_preprocessors(Session& session, Setup& setup, const Archive& checkpoint) {
    constexpr auto entry = "preprocess";
    Tensors fitted;
    State::saving(fitted).field(entry, setup.model.preprocess);
    if (std::ranges::all_of(fitted, [&](const auto& own) {
            return !checkpoint.tensors.contains(own.first) || checkpoint.tensors.at(own.first) == own.second;
        })) {
        return;
    }
    State::restoring(checkpoint.tensors).field(entry, setup.model.preprocess);
    std::optional<Split> noise;
    if (setup.parts.back().name == "noise") {
        noise = setup.parts.back().split;
    }
    setup.parts.clear();
    for (Table& data : read_splits(session, setup.plan.data, setup.plan.seed)) {
        add_part(setup.parts, setup.model, std::move(data), setup.plan.seed, setup.given);
    }
    if (noise) {
        setup.parts.emplace_back("noise", std::move(*noise));
    }
}

} // namespace harmonium
