// What only the mock can show: how the back end treats a device.
#include "backend/kernels.hpp"
#include "backend/rig.hpp"
#include "cuda/cuda_device.hpp"
#include "cuda/device_backend.hpp"
#include "mock/fatbin.hpp"
#include "mock/gpu.hpp"

#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/data/text_file.hpp>
#include <unistd.h>
#include <utility>

using namespace harmonium;
using namespace harmonium::test;
using mock::Counts;
using mock::take_counts;

namespace {

struct DeviceSettings {
    /// Beside what cuBLAS takes.
    std::size_t free_bytes = 1 << 30;
    std::size_t segment_bytes = 64 << 10;
    bool uses_graphs = true;
};

std::shared_ptr<cuda::OpenDevice> fresh_device(const DeviceSettings& settings) {
    mock::set_hardware({});
    auto open = std::make_shared<cuda::OpenDevice>(
        cuda::make_device(cuda::find_installation(), 0, Options({{"tf32", "false"}}, "backend")),
        settings.segment_bytes);
    mock::set_hardware({.free_bytes = settings.free_bytes});
    take_counts();
    return open;
}

/// The real back end on a device of its own.
struct Watched final : cuda::DeviceBackend {
    /// Also those that the pool serves.
    int allocations = 0;
    const Kernel* last_kernel = nullptr;

    explicit Watched(const DeviceSettings& settings = {})
        : DeviceBackend(fresh_device(settings), settings.uses_graphs) {}

    void* allocate(std::size_t bytes) override {
        ++allocations;
        return DeviceBackend::allocate(bytes);
    }
    void launch(const Kernel& kernel, const void* body, const Grid& grid) override {
        last_kernel = &kernel;
        DeviceBackend::launch(kernel, body, grid);
    }
};

struct Machine {
    Session session = make_session();
    Watched* backend;

    explicit Machine(const DeviceSettings& settings = {}) {
        auto made = std::make_unique<Watched>(settings);
        backend = made.get();
        session.use_backend(std::move(made));
    }

    /// The mock's, with the pool's allocations too.
    Counts take_counts() const {
        Counts counts = mock::take_counts();
        counts.allocations += std::exchange(backend->allocations, 0);
        return counts;
    }
};

/// A host that finds the plugin on the mock, as a user's finds the real one.
Session plugin_session(const Settings& options = {}) {
    Node backend{.key = "backend", .path = "backend", .value = "cuda"};
    for (const auto& [key, value] : options) {
        backend.add(key, value);
    }
    return Session({.plugin_path = {MOCK_PLUGIN_FOLDER}, .threads = 1, .quiet = true, .backend = backend});
}

/// The counts of six updates, after a first one; or nothing if the setup does not train.
std::optional<Counts> counts_of_updates(const Setup& setup) {
    Machine machine;
    Rig rig(machine.session, setup);
    if (!rig.start_training()) {
        return {};
    }
    rig.update();
    machine.take_counts();
    for (int update = 0; update < 6; ++update) {
        rig.update();
    }
    return machine.take_counts();
}

void check_never_waits(const Setup& setup) {
    INFO(setup.description());
    if (const std::optional<Counts> counts = counts_of_updates(setup)) {
        CHECK(counts->launches > 0);
        CHECK(counts->waits == 0);
        CHECK(counts->event_waits == 0);
        CHECK(counts->allocations == 0);
    }
}

} // namespace

TEST_CASE("an update neither waits nor allocates, with any sampler but ptt and coupled, any statistics or optimizer") {
    for (const auto& [kind, choice] :
         {std::pair{Kind::sampler, &Setup::sampler}, std::pair{Kind::statistics, &Setup::statistics},
          std::pair{Kind::optimizer, &Setup::optimizer}}) {
        for (const std::string& name : plugin_names(kind)) {
            for (Setup setup : model_setups()) {
                setup.*choice = name;
                setup.controls = true;
                if (name != "ptt" && name != "coupled") {
                    check_never_waits(setup);
                }
            }
        }
    }
}

TEST_CASE("nor does it under pmcmc's measured gains, tap or probability_flow; an adaptive rate waits once") {
    check_never_waits({.sampler = "pmcmc", .optimizer = "adam"});
    check_never_waits({.estimator = "tap"});
    check_never_waits({.estimator = "probability_flow"});
    CHECK(counts_of_updates({.adapts_rate = true}).value_or(Counts()).waits == 6);
}

TEST_CASE("ptt waits only to look at its swaps, which grows rare as a rung ages, and allocates only for a rung") {
    for (Setup setup : model_setups()) {
        setup.sampler = "ptt";
        INFO(setup.description());
        Machine machine;
        Rig rig(machine.session, setup);
        REQUIRE(rig.start_training());
        rig.update();
        const auto events = [&] {
            const Result found = rig.learner->sampler()->diagnostics();
            return found.numbers.at("rungs") + found.numbers.at("rejections");
        };
        constexpr int updates = 150;
        int waiting = 0;
        for (int update = 0; update < updates; ++update) {
            const double before = events();
            machine.take_counts();
            rig.update(0.05F);
            const Counts counts = machine.take_counts();
            waiting += counts.waits + counts.event_waits > 0 ? 1 : 0;
            CHECK((events() > before || counts.allocations == 0));
        }
        CHECK(waiting > 0);
        // Each rung starts the looks anew.
        CHECK(waiting < (1 + events()) * updates / 5);
    }
}

TEST_CASE("the waits and allocations of ais do not grow with its steps") {
    if (std::ranges::count(plugin_names(Kind::estimator), "ais") == 0) {
        return;
    }
    const auto counts_at = [](int steps) {
        Machine machine({.uses_graphs = false});
        Rig rig(machine.session, {.estimator = "ais"});
        const auto ais = rig.estimator({{"steps", text(steps)}, {"base", "matched"}});
        Random random(1, "ais");
        dynamic_cast<Measure&>(*ais).prepare(rig.rbm, random);
        return machine.take_counts();
    };
    const Counts few = counts_at(10);
    const Counts many = counts_at(300);
    CHECK(many.launches > 10 * few.launches);
    CHECK(many.waits == few.waits);
    CHECK(many.allocations == few.allocations);
}

TEST_CASE("an update is captured once, and its replays see the new step counter, rate and batch") {
    constexpr int updates = 12;
    for (Setup setup : model_setups()) {
        setup.statistics = "centered";
        setup.optimizer = setup.classes > 0 ? "adam" : "sgd";
        INFO(setup.description());
        const auto train = [&](bool uses_graphs) {
            Machine machine({.uses_graphs = uses_graphs});
            Rig rig(machine.session, setup, 5 * Rig::batch_rows);
            REQUIRE(rig.start_training());
            for (int update = 0; update < updates; ++update) {
                if (update == updates / 2) {
                    CHECK(machine.take_counts().captures == (uses_graphs ? 1 : 0));
                }
                rig.update(1 / static_cast<float>(1 + update));
            }
            const Counts counts = machine.take_counts();
            return std::pair(counts, rig.parameters());
        };
        const auto [counts, replayed] = train(true);
        CHECK(replayed == train(false).second);
        CHECK(counts.replays == updates / 2);
        CHECK(counts.launches + counts.products + counts.captures + counts.waits == 0);
    }
}

TEST_CASE("a default update is at most 20 nodes") {
    Machine machine;
    Rig rig(machine.session, {.statistics = "centered"}, Rig::batch_rows);
    REQUIRE(rig.start_training());
    for (int update = 0; update < 4; ++update) {
        machine.take_counts();
        rig.update();
    }
    const Counts counts = machine.take_counts();
    CHECK(counts.replays == 1);
    CHECK(counts.launches + counts.products == 0);
    CHECK(counts.replayed_nodes <= 20);
}

TEST_CASE("natural is replayed though the rows' weights change the scales of its products") {
    // Its longest cycle is 16 updates, and these batches begin anew after 7.
    constexpr int settling = 50;
    constexpr int updates = 32;
    const auto train = [](bool uses_graphs) {
        Machine machine({.uses_graphs = uses_graphs});
        Rig rig(machine.session, {.statistics = "natural", .weighs_rows = true}, 7 * Rig::batch_rows);
        REQUIRE(rig.start_training());
        for (int update = 0; update < settling + updates; ++update) {
            if (update == settling) {
                machine.take_counts();
            }
            rig.update();
        }
        const Counts counts = machine.take_counts();
        return std::pair(counts, rig.parameters());
    };
    const auto [counts, replayed] = train(true);
    CHECK(replayed == train(false).second);
    CHECK(counts.replays == updates);
    CHECK(counts.launches + counts.products + counts.captures == 0);
}

TEST_CASE("a long column or row is summed by a whole warp, and a short one by a thread, in one launch") {
    Watched backend;
    const auto threads_for = [&](int rows, int cols, bool of_columns) {
        Array<float> values(backend, rows, cols);
        Array<float> column_sums(backend, cols);
        Array<double> row_sums(backend, rows);
        take_counts();
        of_columns ? sum_columns(backend, column_sums, values, 1) : sum_entries(backend, {row_sums}, values);
        const Counts counts = take_counts();
        CHECK(counts.launches == 1);
        return counts.threads;
    };
    CHECK(threads_for(200, 128, true) == 128 * 32);
    CHECK(threads_for(128, 200, false) == 128 * 32);
    CHECK(threads_for(3, 128, true) == 128);
    CHECK(threads_for(128, 3, false) == 128);
}

TEST_CASE("to save a learner, or to look for divergence, is one wait") {
    Machine machine;
    Rig rig(machine.session, {.statistics = "natural", .optimizer = "adam"});
    REQUIRE(rig.start_training());
    rig.update();
    Tensors tensors;
    machine.take_counts();
    State::saving(tensors).field("learner", *rig.learner);
    CHECK(machine.take_counts().waits == 1);
    CHECK(tensors.size() > 20);
    CHECK_FALSE(rig.learner->diverged());
    CHECK(machine.take_counts().waits == 1);
}

TEST_CASE("a process keeps its device from one session to the next, and lends it to one at a time") {
    mock::set_hardware({.devices = 2});
    const auto counts_of = [](Session&& session) {
        take_counts();
        Rig rig(session, {});
        REQUIRE(rig.start_training());
        rig.update();
        rig.parameters();
        return take_counts();
    };
    const Counts first = counts_of(plugin_session());
    CHECK(first.cublas_handles == 1);
    CHECK(first.loads > 0);
    const Counts second = counts_of(plugin_session());
    CHECK(second.cublas_handles + second.loads + second.allocations == 0);

    CHECK(counts_of(plugin_session({{"tf32", "true"}})).cublas_handles == 1);
    CHECK(counts_of(plugin_session({{"device", "1"}})).cublas_handles == 1);
    Session holder = plugin_session();
    holder.backend();
    CHECK(counts_of(plugin_session()).cublas_handles == 1);
}

TEST_CASE("a device that has failed is not kept, and nor is much of its memory") {
    mock::set_hardware({.devices = 3});
    const Settings third{{"device", "2"}};
    const auto use = [&](const auto& work) {
        take_counts();
        Session session = plugin_session(third);
        work(session.backend());
        return take_counts();
    };
    use([](Backend& backend) { fill(backend, Matrix{nullptr, 1, 1, 1}, 0); });
    const auto take_much = [](Backend& backend) { backend.release(backend.allocate(100 << 20)); };
    CHECK(use(take_much).cublas_handles == 1);
    const Counts again = use(take_much);
    CHECK(again.cublas_handles == 0);
    CHECK(again.allocations == 1);
}

TEST_CASE("a run of annealing steps is captured once, and its replays see the new temperatures") {
    const auto anneal = [](bool uses_graphs) {
        Machine machine({.uses_graphs = uses_graphs});
        Rig rig(machine.session, {.estimator = "ais"});
        const auto ais = rig.estimator({{"steps", "400"}, {"base", "matched"}});
        Random random(1, "ais");
        auto& measure = dynamic_cast<Measure&>(*ais);
        measure.prepare(rig.rbm, random);
        const Counts counts = machine.take_counts();
        return std::pair(counts, measure.measure(rig.rbm, rig.loader, random).numbers.at("log_z"));
    };
    const auto [counts, log_z] = anneal(true);
    CHECK(log_z == anneal(false).second);
    CHECK(counts.captures == 1);
    // Of the eight runs, the first differs from the others, and the second shows what will repeat.
    CHECK(counts.replays == 6);
}

TEST_CASE("rows that do not fit the device are streamed, without a synchronisation and to the same bytes") {
    constexpr int rows = 9001;
    for (const Setup& setup : model_setups()) {
        INFO(setup.description());
        const auto train = [&](const DeviceSettings& settings) {
            Machine machine(settings);
            Rig rig(machine.session, setup, rows);
            rig.loader.reorder(Random(1, "order").permutation(rows));
            REQUIRE(rig.start_training());
            rig.update();
            machine.take_counts();
            for (int update = 0; update < 40; ++update) {
                rig.update();
            }
            const Counts counts = machine.take_counts();
            return std::pair(counts, rig.parameters());
        };
        const auto [resident, expected] = train({.uses_graphs = false});
        const auto [streamed, actual] =
            train({.free_bytes = 200 << 10, .segment_bytes = 1 << 10, .uses_graphs = false});
        CHECK(train({.free_bytes = 328 << 10, .segment_bytes = 1 << 10}).second == expected);
        CHECK(actual == expected);
        CHECK(resident.uploads == 0);
        CHECK(streamed.uploads == 40);
        CHECK(streamed.event_waits > 0);
        CHECK(streamed.waits == 0);
        CHECK(streamed.allocations == 0);
    }
}

TEST_CASE("sparse rows reach a batch from the device, or streamed if they do not fit") {
    constexpr int count = 3000;
    constexpr int width = 70;
    Split split{"sparse", Rows::sparse(count, width)};
    for (int row = 0; row < count; ++row) {
        const std::array columns{row % 30, 30 + row % 7, width - 1};
        const std::array values{0.5F, static_cast<float>(row), -1.0F};
        split.rows.append(std::span(columns).first(row % 4), std::span(values).first(row % 4));
    }
    for (const float shift : {0.0F, 2.0F}) {
        split.rows.map_values(
            [&](Matrix all) { std::for_each_n(all.data, all.size(), [&](float& value) { value += shift; }); });
        REQUIRE(split.rows.sparse_cells() != nullptr);
        for (const bool fits : {true, false}) {
            Watched backend(fits ? DeviceSettings{} : DeviceSettings{.free_bytes = 64 << 10, .segment_bytes = 1 << 10});
            BatchLoader loader(backend, split);
            loader.reorder(Random(1, "order").permutation(count));
            Array<float> batch(backend, 9, width);
            take_counts();
            loader.gather(5, batch);
            CHECK((take_counts().uploads == 0) == fits);
            CHECK(batch.to_host() == dense(split.rows.select(std::span(loader.order()).subspan(5, 9))));
        }
    }
}

TEST_CASE("the pool reuses a released block, and gives idle ones back before it refuses") {
    Watched backend({.free_bytes = 1 << 20});
    backend.release(backend.allocate(600 << 10));
    CHECK(backend.free_bytes() == 1 << 20);
    take_counts();
    backend.release(backend.allocate(600 << 10));
    CHECK(take_counts().allocations == 0);

    void* larger = backend.allocate(768 << 10);
    const std::string message = refusal([&] { backend.allocate(512 << 10); });
    CHECK_MENTIONS(message, "512 KiB of device memory, but only 256 KiB is free");
    backend.release(larger);
}

TEST_CASE("a call that fails is an error of the operation that made it") {
    for (const std::string call : {"cudaMalloc", "cudaMemcpyAsync", "cudaMemcpy2DAsync", "cudaLibraryLoadData",
                                   "cudaLaunchKernel", "cublasSgemm", "cudaStreamBeginCapture", "cudaGraphInstantiate",
                                   "cudaGraphLaunch", "cudaStreamSynchronize"}) {
        Machine machine;
        mock::fail_next(call == "cublasSgemm" ? "cublasSgemm_v2" : call);
        const auto train = [&] {
            Rig rig(machine.session, {.shape = {19, 17}}, Rig::batch_rows);
            rig.start_training();
            for (int update = 0; update < 4; ++update) {
                rig.update();
            }
            rig.parameters();
        };
        CHECK_THROWS_WITH_AS(train(), doctest::Contains(text("cuda: ", call, " failed").c_str()), RunError);
    }
}

TEST_CASE("a kernel without device code is refused, with its library's name") {
    Watched backend;
    Array<float> out(backend, 1);
    add_place(backend, out);
    Kernel kernel = *backend.last_kernel;
    kernel.device_code = {};
    const std::string message = refusal([&] { backend.launch(kernel, &out, {.rows = 1, .cols = 1}); });
    CHECK_MENTIONS(message, "gpu_tests was built without nvcc");
    CHECK_MENTIONS(message, "AddPlace");
}

TEST_CASE("a fatbin has the build's targets, loads once, and must match its kernel") {
    Watched backend;
    Array<float> out(backend, 1);
    horner(backend, out, out);
    add_place(backend, out);
    CHECK(take_counts().loads == 1);
    const Kernel kernel = *backend.last_kernel;
    CHECK(
        std::ranges::is_permutation(mock::read_fatbin(kernel.device_code.data()).targets, pieces_of(GPU_TARGETS, '+')));

    Kernel larger = kernel;
    larger.body_size += 8;
    CHECK_MENTIONS(refusal([&] { backend.launch(larger, &out, {.rows = 1, .cols = 1}); }),
                   "takes 24 + 80 bytes on the device but 32 + 80 on the host");
    Kernel stranger = kernel;
    stranger.type_name = typeid(Machine).name();
    CHECK_MENTIONS(refusal([&] { backend.launch(stranger, &out, {.rows = 1, .cols = 1}); }),
                   "no entry point for (anonymous namespace)::Machine");
}

TEST_CASE("each thing that a machine can lack has its own message") {
    const auto complaint = [](const cuda::Installation& installation, const char* device = "0") {
        return refusal([&] { cuda::choose_device(installation, Options({{"device", device}}, "backend")); });
    };
    CHECK_MENTIONS(complaint({13000, 0, 0}), "no NVIDIA driver");
    CHECK_MENTIONS(complaint({13000, 12080, 0}), "too old: it runs CUDA 12.8, and this build needs CUDA 13");
    CHECK_MENTIONS(complaint({12080, 12030, 1}), "too old: it runs CUDA 12.3, and this build needs CUDA 12.4");
    CHECK(complaint({12080, 12040, 1}) == "(no error)");
    CHECK(complaint({12080, 13000, 1}) == "(no error)");
    CHECK_MENTIONS(complaint({13000, 13000, 0, "a reason"}), "but no device (a reason)");
    CHECK_MENTIONS(complaint({13000, 13000, 2}, "2"), "backend.device: there is no device 2; this machine has 2");
    CHECK(complaint({13010, 13000, 2}, "1") == "(no error)");
    setenv("HARMONIUM_WORKER", "5", 1);
    CHECK(cuda::choose_device({13000, 13000, 3}, Options({}, "backend")) == 2);
    unsetenv("HARMONIUM_WORKER");
    mock::set_hardware({.capability = 61});
    CHECK_MENTIONS(refusal([] { cuda::make_device({}, 0, Options({}, "backend")); }), "6.1, is too old for this build");
    const Scratch empty;
    CHECK_MENTIONS(refusal([&] { cuda::open_cublas("libcublas.so.0", empty.path(), Options({}, "backend")); }),
                   "no cuBLAS (libcublas.so.0: ");
}

TEST_CASE("the mock keeps the host out of its memory, and kernels out of the host's") {
    Watched backend;
    Array<float> array(backend, 4);
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    CHECK(write(ends[1], array.view().data, 1) == -1);
    close(ends[0]);
    close(ends[1]);

    std::vector<float> host(4);
    copy(backend, array, view_of(host));
    CHECK_THROWS_WITH_AS(backend.synchronize(), doctest::Contains("outside the device's memory"), RunError);
}
