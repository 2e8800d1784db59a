#include "host/console.hpp"

#include <atomic>
#include <csignal>
#include <fmt/format.h>
#include <unistd.h>

namespace harmonium {
namespace {

std::atomic<bool> stop_requested = false;

void print(const std::string& message) { std::fputs(message.c_str(), stderr); }

} // namespace

void catch_interrupts() {
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) { stop_requested = true; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
}

bool interrupt_requested() { return stop_requested; }

Console::Console(bool quiet) : quiet_(quiet), terminal_(isatty(STDERR_FILENO) == 1) {}

void Console::notice(const std::string& message) {
    if (said_.insert(message).second) {
        line("note: " + message);
    }
}

void Console::warn(const std::string& message) {
    if (said_.insert(message).second) {
        clear_bar();
        print("warning: " + message + "\n");
    }
}

void Console::line(const std::string& message) {
    if (!quiet_) {
        clear_bar();
        print(message + "\n");
    }
}

void Console::clear_bar() {
    if (bar_shown_) {
        print("\r\033[K");
        bar_shown_ = false;
    }
}

void Console::progress(std::string_view task, std::int64_t done, std::int64_t total) {
    using Seconds = std::chrono::duration<double>;
    if (quiet_) {
        return;
    }
    const Clock::time_point now = Clock::now();
    auto known = tasks_.find(task);
    if (known == tasks_.end() || done < known->second.done) {
        known = tasks_.insert_or_assign(std::string(task), Task{now, done, done}).first;
    }
    Task& state = known->second;
    state.done = done;
    const double elapsed = Seconds(now - state.start).count();
    if (done >= total) {
        clear_bar();
        return;
    }
    if (done == state.done_at_start || elapsed < 0.3 || Seconds(now - last_shown_).count() < (terminal_ ? 0.1 : 10)) {
        return;
    }
    last_shown_ = now;
    const double share = static_cast<double>(done) / static_cast<double>(total);
    const std::string left =
        duration_text(elapsed * static_cast<double>(total - done) / static_cast<double>(done - state.done_at_start));
    if (terminal_) {
        constexpr int cells = 30;
        const int filled = static_cast<int>(share * cells);
        print(fmt::format("\r{} [{:#<{}}{:.<{}}] {:3.0f}%  {} left\033[K", task, "", filled, "", cells - filled,
                          100 * share, left));
        bar_shown_ = true;
    } else {
        print(fmt::format("{}: {:.0f}%, {} left\n", task, 100 * share, left));
    }
}

std::string duration_text(double seconds) {
    const auto whole = static_cast<std::int64_t>(seconds);
    if (whole >= 3600) {
        return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
    }
    if (whole >= 60) {
        return fmt::format("{} min {:02} s", whole / 60, whole % 60);
    }
    return whole >= 10 ? fmt::format("{} s", whole) : fmt::format("{:.2g} s", seconds);
}

} // namespace harmonium
