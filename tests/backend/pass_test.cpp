// Passes on the cpu back end: fusing changes no byte, and sixteen-bit sums are exact.
#include "rig.hpp"

#include <cmath>
#include <deque>
#include <harmonium/compute/ops.hpp>

using namespace harmonium;
using namespace harmonium::test;

namespace {

/// Sizes that are shared out by rows, by columns and not at all, and that end inside a vector and a word.
std::vector<Setup> pass_setups() {
    std::vector<Setup> setups = model_setups();
    setups.push_back({.shape = {131, 67, 0.1F}, .chains = 37});
    setups.push_back({.shape = {523, 259, 0.05F}, .chains = 35});
    setups.push_back({.shape = {67, 131, 0.05F, "gaussian"}, .chains = 41});
    setups.push_back({.shape = {129, 65, 0.1F, "spin"}, .classes = 7, .chains = 33});
    return setups;
}

Doubles trained(Session& session, const Setup& setup) {
    Rig rig(session, setup);
    for (int update = 0; update < 3 && (update > 0 || rig.start_training()); ++update) {
        rig.update();
    }
    return rig.parameters();
}

Doubles annealed(Session& session, Setup setup) {
    setup.estimator = "ais";
    Rig rig(session, setup);
    const auto ais = rig.estimator({{"chains", text(setup.chains)}, {"steps", "7"}});
    Random random(1, "ais");
    auto& measure = dynamic_cast<Measure&>(*ais);
    measure.prepare(rig.rbm, random);
    return {measure.measure(rig.rbm, rig.loader, random).numbers.at("log_z")};
}

/// Bits times weights, several times in one rounded pass, as a chain's are.
struct RoundedProducts {
    int rows;
    int depth;
    int cols;
    bool transposed;
    std::vector<float> weights;
    std::vector<std::vector<float>> bits{};

    /// The first has this share of ones, and each later one flips a share of the last one's.
    void draw(float ones, std::initializer_list<float> flips) {
        std::vector<float> state(static_cast<std::size_t>(rows) * depth);
        std::vector<float> shares{ones};
        shares.insert(shares.end(), flips);
        for (const float share : shares) {
            const std::vector<float> coins = random_values(state.size(), bits.size(), share);
            std::ranges::transform(state, coins, state.begin(),
                                   [](float bit, float coin) { return coin != 0 ? 1 - bit : bit; });
            bits.push_back(state);
        }
    }

    Doubles expected(const Doubles& values) const {
        return table(static_cast<int>(bits.size()) * rows, cols, [&](int row, int col) {
            double sum = 0;
            for (int k = 0; k < depth; ++k) {
                sum += bits[row / rows][row % rows * depth + k] * values[transposed ? col * depth + k : k * cols + col];
            }
            return sum;
        });
    }

    Guarded<float> place(Backend& backend) const {
        return {backend, transposed ? cols : depth, transposed ? depth : cols, weights};
    }

    Doubles run(Backend& backend, ConstMatrix right) const {
        const Guarded<float> left(backend, rows, depth);
        const Guarded<float> out(backend, static_cast<int>(bits.size()) * rows, cols);
        std::deque<Guarded<float>> states;
        for (const std::vector<float>& state : bits) {
            states.emplace_back(backend, rows, depth, state);
        }
        in_pass(backend, {.deferred = true, .rounded = true}, [&] {
            for (int index = 0; index < std::ssize(states); ++index) {
                copy(backend, left.view(), states[index].view());
                multiply(backend, out.view().row_range(index * rows, rows),
                         {.left = left, .right = right, .transpose_right = transposed, .may_round = true});
            }
        });
        return out.read();
    }
};

struct Warnings final : RunObserver {
    std::vector<std::string> messages;
    void on_warning(const std::string& message) override { messages.push_back(message); }
};

} // namespace

TEST_SUITE("passes" * doctest::skip(target_is_device())) {

    TEST_CASE("neither fusing, AMX nor threads change a byte of training or annealing, in either precision") {
        for (const std::string precision : {"float32", "fixed16"}) {
            const auto plain = target_session(1, {{"precision", precision}, {"fuse", "false"}, {"amx", "false"}});
            const auto two = target_session(2, {{"precision", precision}});
            const auto three = target_session(3, {{"precision", precision}});
            for (Setup setup : pass_setups()) {
                INFO(precision, ", ", setup.shape.visible, ", ", setup.description());
                const Doubles log_z = annealed(*plain, setup);
                CHECK(annealed(*two, setup) == log_z);
                CHECK(annealed(*three, setup) == log_z);
                const std::vector<std::string> statistics = plugin_names(Kind::statistics);
                std::size_t turn = 0;
                for (const std::string& sampler : plugin_names(Kind::sampler)) {
                    setup.sampler = sampler;
                    setup.sampler_settings = {{"steps", "3"}};
                    setup.statistics = statistics[turn % statistics.size()];
                    setup.optimizer = turn % 3 == 2 ? "adam" : "sgd";
                    setup.controls = ++turn % 2 == 0;
                    INFO(setup.description());
                    CHECK(trained(turn % 2 == 0 ? *two : *three, setup) == trained(*plain, setup));
                }
            }
        }
    }

    TEST_CASE("fixed16 rounds an update a little, and only that of binary units") {
        const auto floats = target_session();
        const auto fixed = target_session(2, {{"precision", "fixed16"}});
        const Setup binary{.sampler = "cd"};
        CHECK(trained(*fixed, binary) != trained(*floats, binary));
        check_close(trained(*fixed, binary), trained(*floats, binary), 1e-4);
        const Setup real{.shape = {11, 5, 0.3F, "gaussian"}};
        CHECK(trained(*fixed, real) == trained(*floats, real));
    }

    TEST_CASE("sums of rounded weights are exact, from sparse bits, from crowded ones and by flips") {
        std::string amx;
        SUBCASE("in vectors") { amx = "false"; }
        SUBCASE("on AMX, if there is any") { amx = "true"; }
        const auto session = target_session(2, {{"precision", "fixed16"}, {"amx", amx}});
        Backend& backend = session->backend();
        for (const auto& [rows, depth, cols] :
             std::vector<std::array<int, 3>>{{1, 1, 1}, {3, 65, 17}, {67, 131, 77}, {37, 1091, 133}, {215, 333, 40}}) {
            for (const bool transposed : {false, true}) {
                INFO(rows, " x ", depth, " x ", cols, ", transposed ", transposed);
                RoundedProducts products{rows, depth, cols, transposed,
                                         random_values(static_cast<std::size_t>(depth) * cols, 7, 0.1F)};
                products.draw(0.1F, {0.02F, 0, 0.5F, 0.03F, 1});
                const Guarded<float> weights = products.place(backend);
                const Doubles before = weights.read();
                REQUIRE(backend.round_weights(weights));
                check_close(weights.read(), before, 1.0 / 256);
                CHECK(products.run(backend, weights) == products.expected(weights.read()));
            }
        }
    }

    TEST_CASE("no sum overflows whatever the weights, and those too large to round are told of and use floats") {
        constexpr int depth = 301;
        constexpr int cols = 19;
        // From 0.845 on, a step would be coarser than allowed.
        for (const float size : {1e-20F, 0.01F, 0.4223F, 0.4225F, -0.4225F, 0.844F, 0.846F, 2.0F, -3e4F, 1e30F}) {
            INFO(size);
            Warnings warnings;
            const auto session = target_session(2, {{"precision", "fixed16"}});
            session->observe(&warnings);
            RoundedProducts products{35, depth, cols, false, std::vector<float>(std::size_t{depth} * cols, size)};
            products.draw(1, {0.1F, 1, 1});
            const Guarded<float> weights = products.place(session->backend());
            const bool is_coarse = std::abs(size) > 0.845F;
            // Equal weights all round the same way, each by up to half a step.
            check_close(products.run(session->backend(), weights), products.expected(weights.read()),
                        is_coarse ? 1e-5 : depth / 32'500.0);
            CHECK(warnings.messages.size() == (is_coarse ? 1U : 0U));
        }
    }
}
