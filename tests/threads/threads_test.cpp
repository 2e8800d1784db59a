#include "plugins/backends/cpu/thread_pool.hpp"
#include "scratch.hpp"

#include <algorithm>
#include <doctest/doctest.h>
#include <future>
#include <harmonium/engine.hpp>
#include <iterator>
#include <latch>

using namespace harmonium;

namespace {

std::string bytes_of(const std::string& file) {
    std::ifstream stream(file, std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
}

std::string trained_model(const std::string& folder, const std::string& dense, int threads) {
    Engine engine({.threads = threads, .backend_options = {{"dense", dense}}});
    engine.train("", folder,
                 {{"data.train.type", "bars_and_stripes"},
                  {"data.train.size", "8"},
                  {"data.train.rows", "400"},
                  {"data.validation_fraction", "0"},
                  {"verdict", "false"},
                  {"model.hidden.units", "200"},
                  {"train.epochs", "3"}});
    return bytes_of(folder + "/model.safetensors");
}

} // namespace

TEST_CASE("two engines in two threads train what one does alone") {
    const Scratch root;
    for (const std::string dense : {"own", "openblas"}) {
        std::latch start(2);
        const auto train = [&](const std::string& name) {
            start.arrive_and_wait();
            return trained_model(root / (dense + name), dense, 2);
        };
        auto first = std::async(std::launch::async, train, "first");
        auto second = std::async(std::launch::async, train, "second");
        const std::array together{first.get(), second.get()};
        const std::string alone = trained_model(root / dense, dense, 1);
        CHECK(!alone.empty());
        CHECK(std::ranges::count(together, alone) == 2);
    }
}

TEST_CASE("without a config, an engine chooses the units and resumes as the command does") {
    const Scratch root;
    root.write("rows.csv", "0.53,20.1\n-1.5,37\n2.57,10\n");
    Engine engine;
    engine.train("", root / "run", {{"data.train", root / "rows.csv"}, {"train.epochs", "2"}});
    const std::string config = bytes_of(root / "run/config.info");
    CHECK(config.find("visible gaussian") != std::string::npos);
    CHECK(config.find("standardize") != std::string::npos);
    CHECK(engine.train("", root / "run", {{"train.epochs", "3"}}).find("\"updates\": 3") != std::string::npos);
}

TEST_CASE("the pool runs each task of each round once, whether its workers spin or sleep") {
    constexpr int most_tasks = 23;
    cpu::ThreadPool pool(4);
    std::vector<int> counts(most_tasks);
    std::vector<int> expected(most_tasks);
    for (int round = 0; round < 5000; ++round) {
        const int tasks = round % (most_tasks + 1);
        pool.run(tasks, true, [&](int index, int /*thread*/) { counts[index] += round; });
        std::for_each(expected.begin(), expected.begin() + tasks, [&](int& sum) { sum += round; });
        if (round % 250 == 0) {
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
        }
    }
    CHECK(counts == expected);
}
