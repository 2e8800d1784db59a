// Passes on the cpu back end: neither putting work off nor threads change a byte.
#include "rig.hpp"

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

Doubles trained(Session& session, const Setup& setup, bool defers = true) {
    Rig rig(session, setup);
    rig.defers = defers;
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

} // namespace

TEST_SUITE("passes" * doctest::skip(target_is_device())) {

    TEST_CASE("neither deferring nor threads change a byte of training or annealing, in either precision") {
        for (const std::string precision : {"float32", "fixed16"}) {
            const auto plain = target_session(1, {{"precision", precision}});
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
                    CHECK(trained(turn % 2 == 0 ? *two : *three, setup) == trained(*plain, setup, false));
                }
            }
        }
    }
}
