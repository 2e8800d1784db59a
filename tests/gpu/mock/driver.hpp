#pragma once

#include "gpu.hpp"
#include "memory.hpp"

#include <deque>
#include <functional>
#include <harmonium/core/error.hpp>
#include <mutex>
#include <optional>

namespace harmonium::mock {

using Work = std::function<void()>;

/// What the mocks of the runtime and of cuBLAS share.
struct Driver {
    std::mutex mutex;
    Memory memory;
    Hardware hardware;
    Counts counts;
    std::string failing;
    /// Why the last call failed.
    std::string complaint;
    /// The last device that got a stream, and when, in seconds of the system's steady clock.
    int opened_device = -1;
    double opened_at = 0;
};

Driver& driver();
double steady_seconds();
/// The calling thread's.
int& current_device();

inline void require(bool condition, const char* otherwise) {
    if (!condition) {
        throw RunError(otherwise);
    }
}

/// Runs the body of a mocked function, one at a time, and gives whether it went well.
template <class Body> bool succeeds(const char* function, const Body& body) {
    Driver& own = driver();
    const std::scoped_lock lock(own.mutex);
    try {
        if (!own.failing.empty() && own.failing == function) {
            own.failing.clear();
            throw RunError("the test has asked for it");
        }
        body(own);
        return true;
    } catch (const std::exception& error) {
        own.complaint = error.what();
        return false;
    }
}

/// Work in order. After a fault it refuses all else, as a device does.
class Stream {
  public:
    /// While it has a value, work goes there and not to the queue.
    std::optional<std::vector<Work>> captured;

    void add(Work work);
    /// How much has been added, and how much of that has run.
    std::size_t end() const { return done_ + queue_.size(); }
    std::size_t done() const { return done_; }
    void run_until(std::size_t end);

  private:
    int device_ = current_device();
    std::deque<Work> queue_;
    std::size_t done_ = 0;
    std::string fault_;
};

} // namespace harmonium::mock

/// CUDA's headers leave this type open.
struct CUstream_st : harmonium::mock::Stream {};
