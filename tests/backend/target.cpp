#include "target.hpp"

#include <cmath>
#include <cstdio>
#include <cstdlib>

namespace harmonium::test {
namespace {

std::unique_ptr<Session> session_with(const std::string& name, const std::string& variant, int threads,
                                      const Settings& options = {}) {
    Node backend{.key = "backend", .path = "backend", .value = name};
    for (const auto& [key, value] : options) {
        backend.add(key, value);
    }
    if (!variant.empty()) {
        backend.add("variant", variant);
    }
    return std::make_unique<Session>(SessionSettings{.threads = threads, .quiet = true, .backend = backend});
}

/// Any other refusal, such as that of a plugin that does not load, is a failure.
bool tells_of_absence(std::string_view message) {
    constexpr std::array phrases{"has no variant", "there is no backend", "no NVIDIA driver",
                                 "is too old",     "but no device",       "no cuBLAS"};
    return std::ranges::any_of(phrases, [&](const char* phrase) { return message.find(phrase) != message.npos; });
}

} // namespace

const std::string& target() {
    static const char* const given = std::getenv("HARMONIUM_TEST_BACKEND");
    static const std::string name = given != nullptr ? given : "baseline";
    return name;
}

bool target_is_device() { return target() == "cuda"; }

std::unique_ptr<Session> target_session(int threads, Settings options) {
    constexpr int skipped = 77;
    options.emplace("precision", "float32");
    auto session =
        target_is_device() ? session_with("cuda", "", threads) : session_with("cpu", target(), threads, options);
    try {
        session->backend();
    } catch (const InputError& error) {
        if (!tells_of_absence(error.what())) {
            throw;
        }
        std::fprintf(stderr, "skipped: %s\n", error.what());
        std::_Exit(skipped);
    }
    return session;
}

std::unique_ptr<Session> reference_session() { return session_with("cpu", "baseline", 1, {{"precision", "float32"}}); }

void check_close(const Doubles& actual, const Doubles& expected, double tolerance) {
    REQUIRE(actual.size() == expected.size());
    const auto close = [&](double one, double other) {
        return one == other ||
               (std::isfinite(other) && std::abs(one - other) <= tolerance * std::max(1.0, std::abs(other)));
    };
    const auto [found, wanted] = std::ranges::mismatch(actual, expected, close);
    const std::string first_difference =
        found == actual.end() ? "" : text("entry ", found - actual.begin(), " is ", *found, " and not ", *wanted);
    CHECK_MESSAGE(first_difference.empty(), first_difference);
}

std::vector<float> random_values(std::size_t count, std::uint64_t seed, float density) {
    Random random(seed, "test values");
    std::vector<float> values(count);
    std::vector<float> coins(count);
    random.fill_normal(view_of(values));
    random.fill_uniform(view_of(coins));
    for (std::size_t index = 0; index < count; ++index) {
        values[index] = coins[index] < density ? values[index] : 0;
    }
    return values;
}

} // namespace harmonium::test
