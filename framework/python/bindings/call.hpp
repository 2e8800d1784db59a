#pragma once

#include "engine/run/plan.hpp"
#include "python/bindings/arrays.hpp"

#include <chrono>

namespace harmonium::python {

/// One call into the engine. It has a session of its own, so that calls share nothing, and no thread
/// outlives it; only a GPU is kept open for the next. What happens is told to the Python object `listener`; an
/// exception from there stops the work, and is left in its attribute `failure`.
class Call final : public RunObserver {
  public:
    Call(Node settings, std::vector<std::filesystem::path> plugin_path, nb::object listener);

    /// Gives `work` a session, and lets other Python threads run meanwhile.
    template <class Work> auto run(const Work& work) {
        const Running running(*this);
        const nb::gil_scoped_release release;
        return work(*open_session(config));
    }
    /// A further one, within `run`.
    std::unique_ptr<Session> open_session(const Node& settings);

    /// Stops the call that runs on this thread. It needs the GIL.
    static void stop_current(const nb::python_error& error);

    void on_progress(std::string_view task, std::int64_t done, std::int64_t total) override;
    void on_epoch(const EpochReport& report) override;
    void on_notice(const std::string& message) override;
    void on_warning(const std::string& message) override;
    bool should_stop() override;

    const Node config;
    /// If it is set, the listener gets the model with each epoch.
    std::function<Archive()> snapshot;

  private:
    class Running {
      public:
        explicit Running(Call& call);
        Running(const Running&) = delete;
        Running& operator=(const Running&) = delete;
        ~Running();

      private:
        Call* outer_;
    };

    template <class Action> void with_python(const Action& action);
    void stop(const nb::python_error& error);

    std::vector<std::filesystem::path> plugin_path_;
    std::vector<Entry> own_plugins_;
    nb::object listener_;
    bool stopping_ = false;
    std::string task_;
    double share_done_ = 0;
    std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
};

/// The plugins that are written in Python, oldest first. It needs the GIL.
std::vector<Entry>& python_plugins();

void bind_answers(nb::module_& module);
void bind_plugins(nb::module_& module);
void bind_studies(nb::module_& module);
void bind_table(nb::module_& module);
void bind_training(nb::module_& module);

} // namespace harmonium::python
