#include "embed/loaded_model.hpp"

#include "engine/model/model_file.hpp"
#include "engine/run/summary.hpp"
#include "engine/run/train_plan.hpp"
#include "host/config/reader.hpp"

namespace harmonium {
namespace {

Asked as_trained(const Stack& stack, const Table& rows) {
    return Asked::of(rows, stack.schema.keeps_gaps ? "keep" : "error", "the rows");
}

} // namespace

LoadedModel::LoadedModel(std::unique_ptr<Content> content) : content_(std::move(content)) {}
LoadedModel::LoadedModel(LoadedModel&&) noexcept = default;
LoadedModel& LoadedModel::operator=(LoadedModel&&) noexcept = default;
LoadedModel::~LoadedModel() = default;

int LoadedModel::layers() const {
    const std::deque<Stage>& stages = content_->stack.stages;
    return stages.front().rbm() != nullptr ? static_cast<int>(stages.size()) : 0;
}

Rbm& LoadedModel::rbm(int layer) {
    if (layer < 0 || layer >= layers()) {
        throw InputError("there is no layer ", layer, "; this model has ", layers(), ", counted from 0");
    }
    return *machine_of(*content_->stack.stages[layer].model);
}

Model& LoadedModel::plugin() { return *content_->stack.stages.back().model; }

const std::vector<std::string>& LoadedModel::classes() const { return content_->stack.classes; }

Rows LoadedModel::preprocess(Rows rows, std::uint64_t seed) {
    content_->stack.preprocess.apply(rows, "the program's rows", Random(seed, "preprocess"));
    return rows;
}

Rows LoadedModel::transform(const Table& rows) {
    content_->seed = 1;
    return content_->read(as_trained(content_->stack, rows), Application::Purpose::answer).transform();
}

Rows LoadedModel::sample(int count, int steps, std::uint64_t seed) {
    content_->seed = seed;
    return content_->sample({{count, steps}});
}

std::string LoadedModel::evaluate(const Table& rows, const std::string& estimators, std::uint64_t seed) {
    const std::vector<Choice> choices =
        choose_measures(content_->session, parse_config(estimators, {"the program's estimators"}));
    content_->seed = seed;
    return measurements_json(content_->evaluate(as_trained(content_->stack, rows), choices));
}

void LoadedModel::save(const std::filesystem::path& file) { write_safetensors(file, to_archive(content_->stack)); }

const std::string& LoadedModel::summary() const { return content_->summary; }

} // namespace harmonium
