// harmonium_bench [--backend NAME] [--threads N] [--plugin-path DIR] [--data IMAGES] WORKLOAD[+PATH=VALUE]...
//
// Prints JSON: each workload's milliseconds for one step, as the median of five rounds after a first one.
// The back end may have options, as in "cpu { dense openblas }". A workload is a config, and runs through the ordinary
// plugins and training loop.
#include "engine/io/tables.hpp"
#include "engine/run/setup.hpp"
#include "engine/run/trainer.hpp"
#include "host/config/reader.hpp"

#include <algorithm>
#include <iostream>
#include <sstream>
#include <unistd.h>

namespace {

using namespace harmonium;
namespace fs = std::filesystem;

constexpr auto common = R"(
model { hidden bernoulli { units 500 } }
train { epochs 1000000  statistics plain  optimizer sgd { rate 0.05 }  schedule constant  monitor { every 0 } }
evaluate { }
)";

struct Workload {
    Node config = parse_config(common, {"the benchmark"});
    /// Updates, or steps of a measure, in a round.
    int steps = 100;
    bool real = false;
    /// Of generated rows; 0 for the images.
    int width = 0;

    void set(const std::string& path, const std::string& value) {
        config.set(path, value, {.name = "the benchmark", .order = 1});
    }
};

Workload workload_named(const std::string& name) {
    const std::string kind = name.substr(0, name.find(':'));
    const int size = kind.size() < name.size() ? std::stoi(name.substr(kind.size() + 1)) : 0;
    Workload workload{.real = kind == "gaussian", .width = size};
    if (kind == "gaussian") {
        workload.width = size > 0 ? size : 196;
        workload.steps = 500;
        workload.set("model.visible", "gaussian");
        workload.set("model.visible.sigma", "1");
        workload.set("model.visible.sigma_rate", "0");
        workload.set("model.init.tau", "0.01");
        workload.set("train.sampler", "cd");
    } else if (kind == "ais") {
        workload.steps = 200;
        workload.set("evaluate.ais.chains", "100");
        workload.set("evaluate.ais.steps", "200");
        workload.set("evaluate.ais.base", "matched");
    } else if (kind == "conv") {
        workload.steps = 10;
        workload.config.erase("model");
        workload.set("model", kind);
        workload.set("data.shape", "28 28");
    } else if (kind == "exact") {
        workload.steps = 1;
        workload.set("model.hidden.units", "20");
        workload.set("evaluate.exact", "");
    } else if (kind == "pseudo_likelihood") {
        workload.steps = 10;
        workload.set("train.estimator", kind);
    } else if (kind != "pcd" && (kind != "binary" || size <= 0)) {
        throw InputError("there is no workload ", name,
                         "; choose from pcd, gaussian, conv, ais, exact, pseudo_likelihood, binary:N, gaussian:N");
    }
    if (workload.width > 0) {
        workload.set("model.hidden.units", text(workload.width));
    }
    if (size > 0) {
        workload.steps = std::clamp(100'000'000 / size / size, 5, 500);
    }
    return workload;
}

/// Standard normals, or bits that are on about as often as MNIST's.
void generate_rows(const fs::path& file, int width, bool real) {
    Rows rows(width);
    Random random(1, "benchmark rows");
    std::vector<float> row(width);
    while (rows.count() < std::min(50'000, 10'000'000 / width / 100 * 100)) {
        real ? random.fill_normal(view_of(row)) : random.fill_uniform(view_of(row));
        for (float& value : row) {
            value = real ? value : static_cast<float>(value < 0.15F);
        }
        rows.append(view_of(row));
    }
    write_rows(file, rows);
}

Setup prepare(Session& session, Workload& workload, const std::string& images) {
    if (workload.width == 0 && !images.empty()) {
        workload.set("data.train", images);
        workload.config.reach("preprocess.rescale");
        workload.config.reach("preprocess.binarize");
        return prepare_run(session, workload.config);
    }
    const fs::path file = fs::temp_directory_path() / text("harmonium-bench-", getpid(), ".npy");
    const std::unique_ptr<const fs::path, void (*)(const fs::path*)> removal(
        &file, [](const fs::path* path) { fs::remove(*path); });
    generate_rows(file, workload.width > 0 ? workload.width : 784, workload.real);
    workload.set("data.train", file.string());
    return prepare_run(session, workload.config);
}

double median_milliseconds(Backend& backend, int steps, const std::function<void()>& round) {
    std::array<double, 6> times{};
    for (double& time : times) {
        const auto start = std::chrono::steady_clock::now();
        round();
        backend.synchronize();
        time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / steps;
    }
    std::sort(times.begin() + 1, times.end());
    return times[3];
}

double time_workload(Session& session, const std::string& description, const std::string& images) {
    std::istringstream words(description);
    std::string word;
    std::getline(words, word, '+');
    Workload workload = workload_named(word);
    while (std::getline(words, word, '+')) {
        const std::size_t equals = word.find('=');
        if (word.starts_with("steps=")) {
            workload.steps = std::stoi(word.substr(equals + 1));
        } else {
            workload.set(word.substr(0, equals), word.substr(equals + 1));
        }
    }
    Setup setup = prepare(session, workload, images);
    const LayerPlan& layer = setup.plan.layers.front();
    Stage& stage = setup.model.stages.front();
    Random random(1, "benchmark");
    Metrics metrics;
    Trainer trainer(session, layer, stage, setup.parts, {}, random, metrics);
    if (!setup.plan.evaluate.empty()) {
        const auto estimator = session.make<Estimator>(setup.plan.evaluate.front());
        return median_milliseconds(session.backend(), workload.steps,
                                   [&] { dynamic_cast<Measure&>(*estimator).prepare(*stage.rbm(), random); });
    }

    return median_milliseconds(session.backend(), workload.steps, [&] {
        const std::int64_t goal = trainer.moment().update + workload.steps;
        trainer.advance([&] { return trainer.moment().update >= goal; });
    });
}

} // namespace

int main(int count, char** words) try {
    SessionSettings settings{.quiet = true};
    std::string images;
    std::vector<std::string> workloads;
    for (int index = 1; index < count; ++index) {
        const std::string word = words[index];
        const std::string value = word.starts_with("--") && index + 1 < count ? words[++index] : "";
        if (word == "--backend") {
            settings.backend = parse_config("backend " + value, {"--backend"}).at("backend");
        } else if (word == "--threads") {
            settings.threads = std::stoi(value);
        } else if (word == "--plugin-path") {
            settings.plugin_path.emplace_back(value);
        } else if (word == "--data") {
            images = value;
        } else {
            workloads.push_back(word);
        }
    }
    Session session(settings);
    std::vector<std::string> entries;
    entries.reserve(workloads.size());
    for (const std::string& workload : workloads) {
        entries.push_back(text("\"", workload, "\": ", time_workload(session, workload, images)));
    }
    std::cout << "{" << joined(entries, ",\n ") << "}\n";
    return 0;
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << "\n";
    return 2;
}
