#pragma once

#include <filesystem>
#include <harmonium/core/observer.hpp>
#include <harmonium/core/plugin.hpp>
#include <harmonium/machine/rbm.hpp>
#include <harmonium/machine/rows.hpp>
#include <harmonium/source.hpp>
#include <optional>

#define HARMONIUM_EXPORT __attribute__((visibility("default")))

/// The framework inside another program, which links Harmonium::engine. Nothing else in framework/ is public.
namespace harmonium {

class Session;
class Model;

/// A trained model in memory, with its preprocessors. Its engine must outlive it.
class HARMONIUM_EXPORT LoadedModel {
  public:
    LoadedModel(LoadedModel&&) noexcept;
    LoadedModel& operator=(LoadedModel&&) noexcept;
    ~LoadedModel();

    /// How many RBMs are stacked in it; 0 for any other model.
    int layers() const;
    /// Counted from 0 at the data.
    Rbm& rbm(int layer = 0);
    /// The model plugin; in a stack, the top one.
    Model& plugin();
    const std::vector<std::string>& classes() const;

    /// Takes rows through the fitted preprocessors, into the space of the first layer's visible units.
    Rows preprocess(Rows rows, std::uint64_t seed = 1);

    /// These do what the commands of the same names do, and match named columns by their names.
    Rows transform(const Table& rows);
    Rows sample(int count, int steps = 1000, std::uint64_t seed = 1);
    /// `estimators` is an `evaluate` section in INFO syntax, such as "ais { steps 500 }  raise { }". It gives JSON.
    std::string evaluate(const Table& rows, const std::string& estimators, std::uint64_t seed = 1);
    /// Writes a model file, in the place of any file of that name.
    void save(const std::filesystem::path& file);

    /// The text of summary.json, if `Engine::fit` has made it and was not stopped; otherwise empty.
    const std::string& summary() const;

  private:
    friend class Engine;
    struct Content;
    explicit LoadedModel(std::unique_ptr<Content> content);

    std::unique_ptr<Content> content_;
};

/// A run on rows in memory. They must outlive the call.
struct FitRequest {
    const Table* train = nullptr;
    const Table* validation = nullptr;
    const Table* test = nullptr;
    /// The text of a config in INFO syntax. Without one, the units are chosen as `harmonium train --data` does.
    std::string config{};
    /// As from --set.
    Settings overrides{};
    /// Without one, only warnings are printed.
    RunObserver* observer = nullptr;
    /// If it is given, the run is also kept there, and goes on from a checkpoint that it finds.
    std::filesystem::path folder{};
};

struct EngineSettings {
    /// 0 stands for every core.
    int threads = 0;
    /// Empty for the default.
    std::string backend{};
    Settings backend_options{};
    /// Searched before the standard folders.
    std::vector<std::filesystem::path> plugin_path{};
};

/// A plugin host with one back end, for one thread at a time. It throws InputError and RunError, prints only
/// warnings, and leaves signals alone.
class HARMONIUM_EXPORT Engine {
  public:
    explicit Engine(const EngineSettings& settings = {});
    ~Engine();

    /// Makes any plugin, as in host().create<Sampler>("pt", {{"temperatures", "20"}}).
    Host& host();

    /// Does what `harmonium train CONFIG --out FOLDER --resume` does, on this engine's threads and back end, and
    /// gives the text of summary.json. `overrides` are as from --set, and `config` may be empty.
    std::string train(const std::filesystem::path& config, const std::filesystem::path& folder,
                      const Settings& overrides = {});

    /// Trains and measures without touching a file. If the observer stops it, the model is the one so far.
    LoadedModel fit(const FitRequest& request);
    /// Reads a model file, a checkpoint or a run folder.
    LoadedModel load(const std::filesystem::path& model);

  private:
    std::unique_ptr<Session> session_;
};

} // namespace harmonium
