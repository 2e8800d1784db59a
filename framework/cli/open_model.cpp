#include "cli/open_model.hpp"

#include "engine/data/sources.hpp"
#include "engine/run/plan.hpp"
#include "engine/run/record.hpp"

namespace harmonium::cli {
namespace {

Session session_for(const Invocation& invocation, const Node& config, const std::vector<std::string>& keys) {
    allow_only(config, keys, invocation.command);
    return invocation.session(config);
}

std::size_t stage_index(const Invocation& invocation, const Stack& model) {
    if (!invocation.has("layer")) {
        return model.stages.size() - 1;
    }
    std::vector<std::string> names;
    std::ranges::transform(model.stages, std::back_inserter(names), &Stage::name);
    std::erase(names, "");
    const auto found = std::ranges::find(names, invocation.value("layer"));
    if (found == names.end()) {
        throw InputError("--layer: the model has no layer ", in_quotes(invocation.value("layer")), "; ",
                         suggestion(invocation.value("layer"), names));
    }
    return found - names.begin();
}

} // namespace

OpenModel::OpenModel(const Invocation& invocation, const std::vector<std::string>& keys)
    : config(invocation.config({}, {{"data", "data"}})), session(session_for(invocation, config, keys)),
      seed(read_seed(config)), model(open_model(session, invocation.operands.front())),
      index_(stage_index(invocation, model)) {
    follow_inference(session, model, config);
    repeat_warnings(session, model);
}

Application OpenModel::apply(Application::Purpose purpose, bool keeps_gaps, bool fields_wanted) {
    Node data = config.at("data");
    if ((keeps_gaps || model.intake.keeps_gaps) && data.find("missing") == nullptr) {
        data.add("missing", "keep");
    }
    return {session, model, index_, seed, purpose, choose_source(session, data, {}), nullptr, fields_wanted};
}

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
