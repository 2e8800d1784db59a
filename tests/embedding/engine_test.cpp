#include "threads/scratch.hpp"

#include <cmath>
#include <doctest/doctest.h>
#include <harmonium/engine.hpp>

using namespace harmonium;
namespace fs = std::filesystem;

namespace {

Table two_patterns() {
    return {.rows = Rows::from_bytes({1, 1, 0, 0, 0, 1, 1, 1, 0}, 3, 3), .columns = {.names = {"a", "b", "c"}}};
}

std::vector<float> values_of(const Rows& rows) {
    std::vector<float> values(static_cast<std::size_t>(rows.count()) * rows.width());
    rows.read(0, view_of(values, rows.count(), rows.width()));
    return values;
}

constexpr auto steady = "model { hidden { units 2 } }  train { epochs 500  schedule constant  optimizer { rate 0.5 } } "
                        " evaluate { exact { } }";

struct Recorder final : RunObserver {
    int last_epoch = 1'000'000;
    std::vector<EpochReport> reports;
    std::vector<std::string> notices;

    void on_epoch(const EpochReport& report) override { reports.push_back(report); }
    void on_notice(const std::string& message) override { notices.push_back(message); }
    bool should_stop() override { return std::ssize(reports) >= last_epoch; }
};

} // namespace

TEST_CASE("rows in memory give the model that a folder's run gives, and no file") {
    const Scratch scratch;
    const fs::path before = fs::current_path();
    fs::current_path(scratch / ".");
    Engine engine;
    const Table data = two_patterns();
    LoadedModel model = engine.fit({.train = &data, .config = steady});
    CHECK(fs::is_empty("."));
    CHECK(model.summary().find("\"exact\"") != std::string::npos);
    engine.fit({.train = &data, .config = steady, .folder = "run"});
    CHECK(fs::exists("run/report.html"));
    model.save("saved.safetensors");
    for (const char* file : {"run", "saved.safetensors"}) {
        CHECK(values_of(engine.load(file).transform(data)) == values_of(model.transform(data)));
    }
    fs::current_path(before);

    const Moments samples(model.sample(1000, 50));
    CHECK(std::abs(samples.mean[0] - samples.mean[1]) < 0.02);
    CHECK(std::abs(samples.mean[0] + samples.mean[2] - 1) < 0.02);
    const Table reordered{.rows = Rows::from_bytes({0, 1, 1, 1, 0, 0, 0, 1, 1}, 3, 3),
                          .columns = {.names = {"c", "a", "b"}}};
    CHECK(model.evaluate(reordered, "exact { }") == model.evaluate(data, "exact { }"));
}

TEST_CASE("an observer follows every epoch, and stopping gives the model so far") {
    Engine engine;
    const Table data = two_patterns();
    Recorder whole;
    LoadedModel shorter = engine.fit({.train = &data,
                                      .validation = &data,
                                      .config = steady,
                                      .overrides = {{"train.epochs", "7"}},
                                      .observer = &whole});
    REQUIRE(whole.reports.size() == 7);
    CHECK(whole.reports.back().is_last);
    CHECK(whole.reports.back().values.contains("validation.reconstruction"));

    Recorder stopping;
    stopping.last_epoch = 7;
    LoadedModel stopped = engine.fit({.train = &data, .config = steady, .observer = &stopping});
    CHECK(stopped.summary().empty());
    CHECK(values_of(stopped.transform(data)) == values_of(shorter.transform(data)));
    CHECK_FALSE(engine.fit({.train = &data, .config = steady}).summary().empty());
}

TEST_CASE("rows in memory are checked, split and given their units as a file's are") {
    Engine engine;
    const std::vector<float> reals{0.53F, 2, -1, 3, 4, 0.27F, 7, NAN};
    const Table data{.rows = Rows(view_of(reals, 4, 2))};
    CHECK_THROWS_WITH_AS(engine.fit({.train = &data, .overrides = {{"data.missing", "error"}}}),
                         doctest::Contains("row 4, column 2"), InputError);
    Recorder recorder;
    LoadedModel model = engine.fit(
        {.train = &data, .overrides = {{"data.missing", "drop"}, {"train.epochs", "2"}}, .observer = &recorder});
    CHECK(model.rbm().data_units().type == "gaussian");
    CHECK_FALSE(recorder.notices.empty());
    CHECK_THROWS_AS(engine.fit({}), InputError);
}
