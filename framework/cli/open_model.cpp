#include "cli/open_model.hpp"

#include "engine/run/plan.hpp"
#include "engine/run/record.hpp"

namespace harmonium::cli {
namespace {

Session session_for(const Invocation& invocation, const Node& config, const std::vector<std::string>& keys) {
    allow_only(config, keys, invocation.command);
    return invocation.session(config);
}

} // namespace

FittedModel model_of(const Invocation& invocation, Session& session, const Node& config) {
    const std::uint64_t seed = read_seed(config);
    FittedModel model(session, open_model(session, invocation.operands.front()), seed);
    if (invocation.has("layer")) {
        at_place("--layer", [&] { model.choose_layer(invocation.value("layer")); });
    }
    follow_inference(session, model.stack, config);
    repeat_warnings(session, model.stack);
    return model;
}

OpenModel::OpenModel(const Invocation& invocation, const std::vector<std::string>& keys)
    : config(invocation.config({}, {{"data", "data"}})), session(session_for(invocation, config, keys)),
      model(model_of(invocation, session, config)) {}

std::vector<Choice> OpenModel::measures(const Invocation& invocation) {
    Node wanted = config.at("evaluate");
    for (const std::string& name : invocation.values("with")) {
        if (wanted.find(name) == nullptr) {
            wanted.add(name).origin.name = "--with";
        }
    }
    return choose_measures(session, wanted);
}

} // namespace harmonium::cli
