#include "engine/run/record.hpp"

#include "engine/io/files.hpp"
#include "engine/model/model_file.hpp"
#include "host/config/reader.hpp"
#include "host/defaults.hpp"

namespace harmonium {

void record_verdict(Stack& model, const Verdict& verdict) {
    model.warnings.clear();
    for (const Verdict::Warning& warning : verdict.warnings) {
        model.warnings.push_back(without_folders(warning.line()));
    }
}

void recall_run(Session& session, Stack& model, const std::string& config, const std::string& summary) {
    try {
        const Node run = parse_config(config, {"config.info"});
        const Node layers = run.at("layers");
        if (const Node objective = (layers.children.empty() ? run : layers.children.back()).at("train.estimator");
            objective.value == defaults::label_objective) {
            const auto estimator = session.make<Estimator>(session.choose(Kind::estimator, objective, ""));
            model.knows_rows = model.knows_rows && dynamic_cast<const Objective&>(*estimator).learns_rows();
        }
        if (const Json results = Json::parse(summary, nullptr, false); results.contains("verdict")) {
            record_verdict(model, Verdict::from_json(results.at("verdict")));
        }
    } catch (const InputError&) {      // NOLINT(bugprone-empty-catch): a model needs no other file to be whole
    } catch (const Json::exception&) { // NOLINT(bugprone-empty-catch): as above
    }
}

Stack open_model(Session& session, const std::filesystem::path& path) {
    Stack model = load_model(session, path);
    std::error_code failure;
    const bool is_folder = std::filesystem::is_directory(path, failure);
    if (is_folder || path.filename() == "model.safetensors") {
        const auto beside = [&](const char* name) {
            const std::filesystem::path file = (is_folder ? path : path.parent_path()) / name;
            return std::filesystem::is_regular_file(file, failure) ? read_file(file) : "";
        };
        recall_run(session, model, beside("config.info"), beside("summary.json"));
    }
    return model;
}

void follow_inference(Session& session, Stack& model, const Node& config) {
    if (config.find("inference") != nullptr) {
        model.inference = read_inference(session, config);
        if (model.inferred) {
            model.inferred->checksum.reset();
        }
    }
}

} // namespace harmonium
