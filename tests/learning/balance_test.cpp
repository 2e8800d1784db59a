// The last check of the modes' shares, on a machine whose particles are exact.
#include "support/fixtures.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference.hpp>
#include <harmonium/inference/balance.hpp>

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
