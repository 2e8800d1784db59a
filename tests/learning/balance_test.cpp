// Balancing the modes' shares, on machines whose particles are exact.
#include "support/fixtures.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference.hpp>
#include <harmonium/inference/balance.hpp>
#include <harmonium/inference/narrow_modes.hpp>
#include <harmonium/inference/partition.hpp>

using namespace harmonium;
using namespace harmonium::test;

TEST_CASE("a check of the shares mends a wide miss, and leaves a narrow one alone") {
    constexpr int width = 40;
    constexpr int count = 2000;
    Session session = make_session();
    Random random(1, "balance");
    // One hidden bit turns all visible ones from mostly off to mostly on.
    const auto with_share = [&](double share) {
        Rbm rbm = random_model(session, {.visible = width, .hidden = 1});
        fill(rbm.backend(), rbm.parameters.weights, 6);
        rbm.parameters.visible.assign(std::vector(width, -3.0F));
        rbm.parameters.hidden.assign(std::vector{static_cast<float>(std::log(share / (1 - share)) - 3 * width)});
        return rbm;
    };
    const auto exact = [&](const Rbm& rbm) {
        return session.create<Inference>("enumeration")->run({rbm}, {.samples = count}, random);
    };
    const Rows rows = exact(with_share(0.5)).states;
    for (const auto& [before, after] : {std::pair{0.1, 0.5}, {0.45, 0.45}}) {
        Rbm rbm = with_share(before);
        const Result found = balance_modes(rbm, rows, rows, [&](bool /*is_rough*/) { return exact(rbm); },
                                           {Balancing::Effort::checking});
        CHECK(found.numbers.empty() == (before == after));
        const std::vector<float> states = dense(exact(rbm).states);
        const double on = static_cast<double>(std::ranges::count(states, 1.0F)) / static_cast<double>(states.size());
        CHECK(std::abs(on - after) < 0.05);
    }
}

TEST_CASE("a narrow mode that is no cluster of the rows is found, and gets their share") {
    constexpr int width = 40;
    constexpr int count = 2000;
    constexpr double rare = 0.006;
    Session session = make_session();
    Random random(1, "narrow");
    // The visible bits are fair coins, unless the hidden bit sets nearly all of them.
    const auto with_share = [&](double share) {
        constexpr double weight = 4;
        Rbm rbm = random_model(session, {.visible = width, .hidden = 1});
        fill(rbm.backend(), rbm.parameters.weights, weight);
        fill(rbm.backend(), rbm.parameters.visible, 0);
        fill(rbm.backend(), rbm.parameters.hidden,
             static_cast<float>(std::log(share / (1 - share)) - width * std::log((1 + std::exp(weight)) / 2)));
        return rbm;
    };
    const auto exact = [&](const Rbm& rbm, int samples) {
        return session.create<Inference>("enumeration")->run({rbm}, {.samples = samples}, random);
    };
    const auto share_set = [](const Rows& rows) {
        const std::vector<float> values = dense(rows);
        double found = 0;
        for (auto row = values.begin(); row != values.end(); row += width) {
            found += std::count(row, row + width, 1.0F) > 0.87 * width ? 1 : 0;
        }
        return found / rows.count();
    };
    const Rows rows = exact(with_share(rare), count).states;
    REQUIRE_FALSE(modes_of(rows));

    Rbm rbm = with_share(0.9);
    const NarrowModes modes(rbm, rows);
    REQUIRE(modes.count() == 1);
    CHECK(share_set(modes.members().front()) == 1);
    CHECK(std::abs(modes.shares(exact(rbm, count).states).front() - 0.9) < 0.03);
    balance_modes(rbm, rows, rows, [&](bool /*is_rough*/) { return exact(rbm, count); });
    CHECK(std::abs(share_set(exact(rbm, 10 * count).states) - rare) < 0.01);
}
