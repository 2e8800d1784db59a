#pragma once

#include <chrono>
#include <ctime>
#include <harmonium/core/options.hpp>

namespace harmonium {

/// Seconds on the wall, or those that the processor has spent on all threads of this process.
class Stopwatch {
  public:
    static constexpr Option option =
        Option::choice("clock", "wall", "wall processor",
                       "what seconds count: those that pass, or those that the processor spends on all threads");

    /// It starts at once. `options` are those of whoever has declared `option`.
    explicit Stopwatch(const Options& options)
        : of_processor_(options.has(option.name) && options.text(option.name) == "processor"), start_(now()) {}

    double seconds() const { return now() - start_; }
    /// The same, and it starts anew.
    double lap() {
        const double before = start_;
        start_ = now();
        return start_ - before;
    }

  private:
    double now() const {
        return of_processor_
                   ? static_cast<double>(std::clock()) / CLOCKS_PER_SEC
                   : std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
    }

    bool of_processor_;
    double start_;
};

} // namespace harmonium
