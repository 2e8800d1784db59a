#include "embed/loaded_model.hpp"
#include "engine/run/checkpoint.hpp"
#include "engine/run/record.hpp"
#include "host/config/reader.hpp"
#include "tools/choose/choose.hpp"
#include "tools/fitted/fit.hpp"

#include <harmonium/engine.hpp>

namespace harmonium {
namespace {

Node with_overrides(Node config, const Settings& overrides) {
    for (const auto& [path, value] : overrides) {
        config.set(path, value, {.name = "the program's settings", .order = 1});
    }
    return config;
}

class Observing {
  public:
    Observing(Session& session, RunObserver* observer) : session_(session) { session.observe(observer); }
    Observing(const Observing&) = delete;
    Observing& operator=(const Observing&) = delete;
    ~Observing() { session_.observe(nullptr); }

  private:
    Session& session_;
};

} // namespace

Engine::Engine(const EngineSettings& settings) {
    Settings paths{{"threads", text(settings.threads)}, {"backend", settings.backend}};
    for (const auto& [name, value] : settings.backend_options) {
        paths["backend." + name] = value;
    }
    SessionSettings chosen = session_settings(with_overrides({}, paths));
    chosen.plugin_path = settings.plugin_path;
    chosen.quiet = true;
    session_ = std::make_unique<Session>(std::move(chosen));
}

Engine::~Engine() = default;

Host& Engine::host() { return *session_; }

std::string Engine::train(const std::filesystem::path& config, const std::filesystem::path& folder,
                          const Settings& overrides) {
    const std::filesystem::path own = folder / folder::config;
    const std::filesystem::path file = config.empty() && std::filesystem::exists(own) ? own : config;
    const Node given = with_rules_of(folder / folder::checkpoint,
                                     with_overrides(file.empty() ? Node() : read_config(file), overrides));
    Setup setup = file.empty() ? choose_run(*session_, given) : prepare_run(*session_, given);
    return fit_run(*session_, setup, folder, Existing::resume).finished().json();
}

LoadedModel Engine::fit(const FitRequest& request) {
    GivenRows given{{"train", request.train}, {"validation", request.validation}, {"test", request.test}};
    std::erase_if(given, [](const auto& split) { return split.second == nullptr; });
    const Observing observing(*session_, request.observer);
    Node config = with_overrides(parse_config(request.config, {"the program's config"}), request.overrides);
    if (!request.folder.empty()) {
        config = with_rules_of(request.folder / folder::checkpoint, config);
    }
    try {
        Setup setup =
            request.config.empty() ? choose_run(*session_, config, given) : prepare_run(*session_, config, given);
        if (request.observer != nullptr) {
            setup.head_start.reset(); // It is to see every epoch.
        }
        const Fit done = fit_run(
            *session_, setup, request.folder.empty() ? std::nullopt : std::optional(request.folder), Existing::resume);
        return LoadedModel(std::make_unique<LoadedModel::Content>(*session_, std::move(setup.model),
                                                                  done.summary ? done.summary->json() : ""));
    } catch (const Interrupted&) {
        throw RunError("the run was stopped before it had a model");
    }
}

LoadedModel Engine::load(const std::filesystem::path& model) {
    Stack stack = open_model(*session_, model);
    repeat_warnings(*session_, stack);
    return LoadedModel(std::make_unique<LoadedModel::Content>(*session_, std::move(stack), ""));
}

} // namespace harmonium
