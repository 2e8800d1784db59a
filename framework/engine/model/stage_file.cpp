#include "engine/model/stage_file.hpp"

#include "host/defaults.hpp"

#include <harmonium/baseline.hpp>
#include <harmonium/machine/factors.hpp>
#include <harmonium/machine/rungs.hpp>

namespace harmonium {
namespace {

constexpr auto baseline_key = "baseline";

std::string key_of(const Stage& stage, int index) {
    return dynamic_cast<const Baseline*>(stage.model.get()) != nullptr ? baseline_key : text("layers.", index);
}

/// The first layer's ladder stands at the top level, since most models have no other.
State ladder_entries(const State& file, int index) {
    return file.child(index == 0 ? "ladder" : text("layers.", index, ".ladder"));
}

/// The size along one axis of an entry that is a matrix.
int side_of(const Archive& archive, const std::string& name, int axis) {
    const auto found = archive.tensors.find(name);
    if (found == archive.tensors.end() || found->second.shape.size() != 2 || found->second.shape[0] == 0 ||
        found->second.shape[axis] > std::numeric_limits<int>::max() / 2) {
        throw InputError("the entry ", name, " is missing, or is no matrix");
    }
    return static_cast<int>(found->second.shape[axis]);
}

/// A matrix without columns takes no bytes whatever its height, so the biases must vouch for that.
int height_of(const Archive& archive, const std::string& weights, const std::string& bias) {
    const int height = side_of(archive, weights, 0);
    const auto found = archive.tensors.find(bias);
    if (found == archive.tensors.end()) {
        throw InputError("the entry ", bias, " is missing");
    }
    if (found->second.bytes.size() < height * sizeof(float)) {
        throw InputError("the entry ", bias, " is too short for the ", height, " rows of ", weights);
    }
    return height;
}

std::vector<Group> groups_of(const ColumnCoding* coding) {
    return coding != nullptr ? coding->groups() : std::vector<Group>();
}

/// Version 1 gives an RBM's shape by its entries alone.
Stage build_rbm(Session& session, const Archive& archive, const std::string& key, const ColumnCoding* coding) {
    const int width = coding != nullptr ? static_cast<int>(coding->places().size())
                                        : height_of(archive, key + "weights", key + "visible.bias");
    const int classes = archive.tensors.contains(key + "label.weights")
                            ? height_of(archive, key + "label.weights", key + "label.bias")
                            : 0;
    Node node{.path = key.substr(0, key.size() - 1)};
    node.add("labels", classes > 0 ? "true" : "false");
    for (const char* part : {"visible", "hidden"}) {
        node.children.push_back(noted_node(archive, key + part));
        node.children.back().key = part;
    }
    const auto factors = archive.tensors.find(text(key, factors_role, ".bias"));
    const std::int64_t factor_count =
        factors != archive.tensors.end() ? std::ssize(factors->second.bytes) / std::int64_t{sizeof(float)} : 0;
    node.add("factors", text(factor_count));
    node.reach("hidden.units").value = text(side_of(archive, key + "weights", 1) - factor_count);
    return make_stage(session, "", session.choose(Kind::model, node, defaults::model),
                      {width, classes, groups_of(coding)});
}

Stage build_other(Session& session, const Archive& archive, const std::string& key, const ColumnCoding* coding) {
    const int width = parsed_note<int>(archive, key + "width", "0");
    if (width < 1) {
        throw InputError("the metadata ", key, "width is missing, or is not positive");
    }
    const auto classes = static_cast<int>(parsed_note<std::vector<std::string>>(archive, "classes", "[]").size());
    const auto given = parsed_note<std::vector<int>>(archive, key + "given", "[]");
    if (!given.empty() && (!std::ranges::is_sorted(given) || given.front() < 0 || given.back() >= width)) {
        throw InputError("the metadata ", key, "given does not hold rising columns of the model");
    }
    const auto sides = parsed_note<std::array<int, 2>>(archive, "image", "[0, 0]");
    return make_stage(session, "", session.choose(Kind::model, noted_node(archive, key + "model"), ""),
                      {width, classes, groups_of(coding), {sides[0], sides[1]}, given});
}

Stage read_baseline(Session& session, const Archive& archive) {
    const Choice choice = session.choose(Kind::model, noted_node(archive, baseline_key), "");
    Stage stage{"", choice, session.make<Model>(choice)};
    const auto* baseline = dynamic_cast<const Baseline*>(stage.model.get());
    if (baseline == nullptr) {
        throw InputError("the metadata baseline names ", choice.name(), ", which is none");
    }
    restore_stage(stage, archive, 0);
    stage.width = baseline->width();
    return stage;
}

} // namespace

void note_choice(Archive& archive, const std::string& key, const Choice& choice) {
    Settings options = choice.options.values();
    // The entries give a layer's size, and a model file holds no path.
    const Kind kind = choice.entry.descriptor->kind;
    options.erase(kind == Kind::unit ? "units" : "");
    options.erase(kind == Kind::model && key != baseline_key ? "from" : "");
    archive.metadata[key] = choice.name();
    if (!options.empty()) {
        archive.metadata[key + ".options"] = json_text(Json(options), -1);
    }
}

Node noted_node(const Archive& archive, const std::string& key) {
    if (archive.note(key).empty()) {
        throw InputError("the metadata ", key, " is missing");
    }
    Node node{.key = key, .path = key, .value = archive.note(key)};
    for (const auto& [name, value] : parsed_note<std::map<std::string, std::string>>(archive, key + ".options", "{}")) {
        node.reach(name).value = value;
    }
    return node;
}

void raise_format(Archive& archive, int version) {
    archive.metadata["version"] = std::max(archive.note("version"), text(version));
}

void write_stage(Archive& archive, const Stage& stage, int index) {
    const std::string key = key_of(stage, index);
    State::saving(archive.tensors).field(key, *stage.model);
    if (const Rbm* rbm = machine_of(*stage.model); rbm != nullptr && rbm->rungs) {
        State entries = ladder_entries(State::saving(archive.tensors), index);
        rbm->rungs->state(entries, *rbm);
    }
    if (key == baseline_key) {
        note_choice(archive, key, stage.choice);
    } else if (stage.choice.name() == defaults::model) {
        for (const char* part : {"visible", "hidden"}) {
            note_choice(archive, text(key, ".", part), stage.choice.part(part));
        }
        if (factors_of(*stage.rbm()) != nullptr) {
            raise_format(archive, 3);
        }
    } else {
        note_choice(archive, key + ".model", stage.choice);
        archive.metadata[key + ".width"] = text(stage.width);
        if (!stage.given.empty()) {
            archive.metadata[key + ".given"] = json_text(Json(stage.given), -1);
        }
        raise_format(archive, stage.given.empty() ? 2 : 3);
    }
    if (!stage.name.empty()) {
        archive.metadata[key + ".name"] = stage.name;
        archive.metadata[key + ".input"] = stage.takes_samples ? "samples" : "means";
    }
}

std::deque<Stage> read_stages(Session& session, const Archive& archive, const ColumnCoding* coding) {
    std::deque<Stage> stages;
    if (archive.metadata.contains(baseline_key)) {
        stages.push_back(read_baseline(session, archive));
        return stages;
    }
    const bool is_stack = archive.metadata.contains("layers.1.visible");
    for (int index = 0; index == 0 || archive.metadata.contains(text("layers.", index, ".visible")); ++index) {
        const std::string key = text("layers.", index, ".");
        Stage stage = !is_stack && archive.metadata.contains(key + "model")
                          ? build_other(session, archive, key, coding)
                          : build_rbm(session, archive, key, index == 0 ? coding : nullptr);
        if (const Rbm* below = index > 0 ? stages.back().rbm() : nullptr;
            below != nullptr && (below->hidden().size() != stage.width || below->labels() != nullptr)) {
            throw InputError("layer ", index, " does not fit on the one below");
        }
        stage.name = archive.note(key + "name", is_stack ? text(index) : "");
        stage.takes_samples = archive.note(key + "input") == "samples";
        restore_stage(stages.emplace_back(std::move(stage)), archive, index);
    }
    return stages;
}

void restore_stage(Stage& stage, const Archive& archive, int index) {
    State::restoring(archive.tensors).field(key_of(stage, index), *stage.model);
    State entries = ladder_entries(State::restoring(archive.tensors), index);
    if (Rbm* rbm = machine_of(*stage.model); rbm != nullptr && entries.has("lengths")) {
        rbm->rungs = std::make_shared<SavedRungs>();
        rbm->rungs->state(entries, *rbm);
    }
}

} // namespace harmonium
