// What only the stand-in can show: how the back end treats a device, and that the stand-in is strict.
#include "arena.hpp"
#include "cuda/installation.hpp"
#include "fatbin.hpp"
#include "kernels.hpp"
#include "rig.hpp"
#include "stand_in.hpp"

#include <harmonium/compute/ops.hpp>
#include <unistd.h>

using namespace harmonium;
using namespace harmonium::test;

namespace {

struct Machine {
    Session session = make_session();
    StandIn* backend;

    explicit Machine(const StandInSettings& settings = {}) {
        auto made = std::make_unique<StandIn>(settings);
        backend = made.get();
        session.use_backend(std::move(made));
    }
};

/// The counts of six updates, after a first one; or nothing if the setup does not train.
std::optional<Counts> counts_of_updates(const Setup& setup) {
    Machine machine;
    Rig rig(machine.session, setup);
    if (!rig.start_training()) {
        return {};
    }
    rig.update();
    machine.backend->take_counts();
    for (int update = 0; update < 6; ++update) {
        rig.update();
    }
    return machine.backend->take_counts();
}

void check_never_waits(const Setup& setup) {
    INFO(setup.description());
    if (const std::optional<Counts> counts = counts_of_updates(setup)) {
        CHECK(counts->launches > 0);
        CHECK(counts->synchronizations == 0);
        CHECK(counts->ring_waits == 0);
        CHECK(counts->allocations == 0);
        CHECK(counts->device_allocations == 0);
    }
}

} // namespace

TEST_SUITE("stand-in" * doctest::skip(target() != "stand-in")) {

    TEST_CASE(
        "an update neither waits nor allocates, with any sampler but ptt and coupled, any statistics or optimizer") {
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
        CHECK(counts_of_updates({.adapts_rate = true}).value_or(Counts()).synchronizations == 6);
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
                machine.backend->take_counts();
                rig.update(0.05F);
                const Counts counts = machine.backend->take_counts();
                waiting += counts.synchronizations + counts.ring_waits > 0 ? 1 : 0;
                CHECK((events() > before || counts.allocations + counts.device_allocations == 0));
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
            return machine.backend->take_counts();
        };
        const Counts few = counts_at(10);
        const Counts many = counts_at(300);
        CHECK(many.launches > 10 * few.launches);
        CHECK(many.synchronizations == few.synchronizations);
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
                        CHECK(machine.backend->take_counts().captures == (uses_graphs ? 1 : 0));
                    }
                    rig.update(1 / static_cast<float>(1 + update));
                }
                const Counts counts = machine.backend->take_counts();
                return std::pair(counts, rig.parameters());
            };
            const auto [counts, replayed] = train(true);
            CHECK(replayed == train(false).second);
            CHECK(counts.replays == updates / 2);
            CHECK(counts.launches + counts.products + counts.captures + counts.synchronizations == 0);
        }
    }

    TEST_CASE("a run of annealing steps is captured once, and its replays see the new temperatures") {
        const auto anneal = [](bool uses_graphs) {
            Machine machine({.uses_graphs = uses_graphs});
            Rig rig(machine.session, {.estimator = "ais"});
            const auto ais = rig.estimator({{"steps", "400"}, {"base", "matched"}});
            Random random(1, "ais");
            auto& measure = dynamic_cast<Measure&>(*ais);
            measure.prepare(rig.rbm, random);
            const Counts counts = machine.backend->take_counts();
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
            const auto train = [&](const StandInSettings& settings) {
                Machine machine(settings);
                Rig rig(machine.session, setup, rows);
                rig.loader.reorder(Random(1, "order").permutation(rows));
                REQUIRE(rig.start_training());
                rig.update();
                machine.backend->take_counts();
                for (int update = 0; update < 40; ++update) {
                    rig.update();
                }
                const Counts counts = machine.backend->take_counts();
                return std::pair(counts, rig.parameters());
            };
            const auto [resident, expected] = train({.uses_graphs = false});
            const auto [streamed, actual] =
                train({.capacity = 200 << 10, .segment_bytes = 1 << 10, .uses_graphs = false});
            CHECK(train({.capacity = 328 << 10, .segment_bytes = 1 << 10}).second == expected);
            CHECK(actual == expected);
            CHECK(resident.uploads == 0);
            CHECK(streamed.uploads == 40);
            CHECK(streamed.ring_waits > 0);
            CHECK(streamed.synchronizations == 0);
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
                StandIn backend(fits ? StandInSettings{}
                                     : StandInSettings{.capacity = 64 << 10, .segment_bytes = 1 << 10});
                BatchLoader loader(backend, split);
                loader.reorder(Random(1, "order").permutation(count));
                Array<float> batch(backend, 9, width);
                backend.take_counts();
                loader.gather(5, batch);
                CHECK((backend.take_counts().uploads == 0) == fits);
                CHECK(batch.to_host() == dense(split.rows.select(std::span(loader.order()).subspan(5, 9))));
            }
        }
    }

    TEST_CASE("the pool reuses a released block, and gives idle ones back before it refuses") {
        StandIn backend({.capacity = 1 << 20});
        backend.release(backend.allocate(600 << 10));
        CHECK(backend.free_bytes() == 1 << 20);
        backend.take_counts();
        backend.release(backend.allocate(600 << 10));
        CHECK(backend.take_counts().device_allocations == 0);

        void* larger = backend.allocate(768 << 10);
        const std::string message = refusal([&] { backend.allocate(512 << 10); });
        CHECK_MENTIONS(message, "512 KiB of device memory, but only 256 KiB is free");
        backend.release(larger);
    }

    TEST_CASE("a call that fails is an error of the operation that made it") {
        for (const std::string call :
             {"allocate", "copy_to_device", "load", "launch", "multiply", "copy_to_host", "synchronize"}) {
            Machine machine;
            machine.backend->fail_next(call);
            const auto train = [&] {
                Rig rig(machine.session, {});
                rig.start_training();
                rig.update();
                rig.parameters();
            };
            CHECK_THROWS_WITH_AS(train(), text("stand-in: ", call, " failed").c_str(), RunError);
        }
    }

    TEST_CASE("a kernel without device code is refused, with its library's name") {
        StandIn backend;
        Array<float> out(backend, 1);
        add_place(backend, out);
        Kernel kernel = backend.last_kernel();
        kernel.device_code = {};
        const std::string message =
            refusal([&] { backend.DeviceBackend::launch(kernel, &out, {.rows = 1, .cols = 1}); });
        CHECK_MENTIONS(message, "backend_tests was built without nvcc");
        CHECK_MENTIONS(message, "AddPlace");
    }

    TEST_CASE("a fatbin has the three targets, loads once, and must match its kernel" *
              doctest::skip(!has_fatbins || target() != "stand-in")) {
        StandIn backend;
        Array<float> out(backend, 1);
        horner(backend, out, out);
        add_place(backend, out);
        CHECK(backend.take_counts().loads == 1);
        const Kernel kernel = backend.last_kernel();
        CHECK(read_fatbin(kernel.device_code).targets == std::vector<std::string>{"sm_80", "sm_90", "compute_75"});

        Kernel larger = kernel;
        larger.body_size += 8;
        CHECK_MENTIONS(refusal([&] { backend.launch(larger, &out, {.rows = 1, .cols = 1}); }),
                       "takes 24 + 88 bytes on the device but 32 + 88 on the host");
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
        CHECK_MENTIONS(complaint({13000, 13000, 0, "a reason"}), "but no device (a reason)");
        CHECK_MENTIONS(complaint({13000, 13000, 2}, "2"), "backend.device: there is no device 2; this machine has 2");
        CHECK(complaint({13010, 13000, 2}, "1") == "(no error)");
        setenv("HARMONIUM_WORKER", "5", 1);
        CHECK(cuda::choose_device({13000, 13000, 3}, Options({}, "backend")) == 2);
        unsetenv("HARMONIUM_WORKER");
        const Scratch empty;
        CHECK_MENTIONS(refusal([&] { cuda::open_cublas("libcublas.so.0", empty.path(), Options({}, "backend")); }),
                       "no cuBLAS (libcublas.so.0: ");
    }

    TEST_CASE("the stand-in keeps the host out of its memory, and kernels out of the host's") {
        StandIn backend;
        Array<float> array(backend, 4);
        std::array<int, 2> ends{};
        REQUIRE(pipe(ends.data()) == 0);
        CHECK(write(ends[1], array.view().data, 1) == -1);
        close(ends[0]);
        close(ends[1]);

        std::vector<float> host(4);
        CHECK_THROWS_WITH_AS(copy(backend, array, view_of(host)),
                             "stand-in: a kernel holds a view outside the device's memory", RunError);
    }

#ifndef __SANITIZE_ADDRESS__
    TEST_CASE("the stand-in's guards show a write on either side of a block") {
        for (const int place : {-1, 5}) {
            Arena arena(100);
            auto* block = static_cast<char*>(arena.allocate(5));
            arena.open();
            std::fill_n(block, 5, 0);
            CHECK(arena.guards_intact());
            block[place] = 0;
            CHECK_FALSE(arena.guards_intact());
        }
    }
#endif
}
