#include "driver.hpp"

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <utility>

namespace harmonium::mock {
namespace {

void write_report() {
    const Driver& own = driver();
    if (const char* file = std::getenv("MOCK_GPU_REPORT"); file != nullptr && own.opened_device >= 0) {
        const Counts& counts = own.counts;
        std::ofstream(file, std::ios::app) << text(
            R"({"device": )", own.opened_device, R"(, "opened": )", own.opened_at, R"(, "closed": )", steady_seconds(),
            R"(, "waits": )", counts.waits + counts.event_waits, R"(, "captures": )", counts.captures,
            R"(, "replays": )", counts.replays, R"(, "replayed_nodes": )", counts.replayed_nodes, R"(, "loads": )",
            counts.loads, R"(, "cublas_handles": )", counts.cublas_handles, "}\n");
    }
}

Driver* start_driver() {
    auto* made = new Driver;
    if (const char* devices = std::getenv("MOCK_GPU_DEVICES")) {
        made->hardware.devices = std::stoi(devices);
    }
    std::atexit(write_report);
    return made;
}

} // namespace

// It outlives every static object that might call it.
Driver& driver() {
    static Driver* const only = start_driver();
    return *only;
}

double steady_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int& current_device() {
    thread_local int device = 0;
    return device;
}

Counts take_counts() { return std::exchange(driver().counts, {}); }
void set_hardware(const Hardware& hardware) { driver().hardware = hardware; }
void fail_next(const std::string& function) { driver().failing = function; }

void Stream::add(Work work) {
    constexpr std::size_t longest_queue = 4096;
    require(device_ == current_device(), "the stream belongs to another device than the current one");
    if (captured) {
        captured->push_back(std::move(work));
        return;
    }
    queue_.push_back(std::move(work));
    run_until(queue_.size() > longest_queue ? done_ + 1 : 0);
}

void Stream::run_until(std::size_t end) {
    for (; done_ < end; ++done_, queue_.pop_front()) {
        try {
            if (fault_.empty()) {
                queue_.front()();
            }
        } catch (const std::exception& error) {
            fault_ = error.what();
        }
    }
    require(fault_.empty(), fault_.c_str());
}

} // namespace harmonium::mock
