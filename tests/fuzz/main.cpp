// libFuzzer's entry points. `harmonium_fuzz --target=NAME [FLAGS] [CORPUS | INPUT]` writes to the working directory.
#include "targets.hpp"

#include <algorithm>
#include <fstream>
#include <sys/resource.h>
#include <unistd.h>

namespace {

using namespace harmonium;

const fuzz::Target* chosen = nullptr;
Session* session = nullptr;

/// The program then refuses large sizes itself, and the sanitizer reports any that it has not checked.
void cap_memory() {
    constexpr rlim_t room = 256 << 20;
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t most = pages * getpagesize() + room;
    const rlimit limit{most, most};
    setrlimit(RLIMIT_AS, &limit);
}

} // namespace

/// A C library gets a null pointer for what passes the cap, as it would without the sanitizer.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer looks for this name
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1:quarantine_size_mb=16"; }

extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
    std::vector<std::string> names;
    for (const fuzz::Target& target : fuzz::targets()) {
        names.emplace_back(target.name);
        chosen = std::count(*words, *words + *count, text("--target=", target.name)) > 0 ? &target : chosen;
    }
    if (chosen == nullptr) {
        std::fputs(text("error: give --target=NAME, from ", joined(names), "\n").c_str(), stderr);
        std::exit(2);
    }
    // libFuzzer must know every library's counters before the first input.
    session = new Session({.threads = 1, .quiet = true});
    session->registry().list();
    session->backend();
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    [[maybe_unused]] static const bool is_capped = (cap_memory(), true);
    const std::string bytes(data, data + size);
    // Some file systems flush a file that is cut to nothing and written again.
    unlink(chosen->file);
    std::ofstream(chosen->file, std::ios::binary) << (chosen->wrap != nullptr ? chosen->wrap(bytes) : bytes);
    try {
        chosen->read(*session, chosen->file);
    } catch (const InputError&) {
        return 0;
    }
    return 0;
}
