// The penalties that make weights sparse.
#include "trainer.hpp"

#include <cmath>
#include <numeric>

using namespace harmonium;
using namespace harmonium::test;

namespace {

/// Compares what a plugin adds to one step of a 5 x 3 model with finite differences of `penalty`.
template <class Value> void check_pull(const Named& plugin, Value penalty) {
    constexpr float rate = 0.1F;
    Session session = make_session();
    const Rbm start = random_model(session, {5, 3});
    const Split split = random_split(start, 50);
    const auto stepped = [&](TrainingConfig used) {
        Rbm rbm = start.clone();
        used.rate = rate;
        Trainer(session, rbm, split, {.statistics = {"plain"}}, std::move(used)).train(1);
        return rbm.parameters.weights.to_host();
    };
    const std::vector<float> with = stepped(penalized(session, plugin));
    const std::vector<float> without = stepped({});
    const std::vector<float> weights = start.parameters.weights.to_host();
    for (std::size_t index = 0; index < weights.size(); ++index) {
        const auto moved = [&](double step) {
            std::vector<double> values(weights.begin(), weights.end());
            values[index] += step;
            return penalty(values);
        };
        CHECK((without[index] - with[index]) / rate ==
              doctest::Approx((moved(1e-6) - moved(-1e-6)) / 2e-6).epsilon(1e-5));
    }
}

/// The likelihood under a penalty on Gaussian rows, brought back to a unit of 1.
double trained_in_unit(const Named& penalty, float mean, float unit) {
    Session session = make_session();
    const Split split = split_of(two_clusters(200, 3, mean, 3 * unit, unit), 3);
    Rbm rbm = started_model(session, split, {"gaussian"}, 2, 0.3);
    Trainer trainer(session, rbm, split, {}, penalized(session, penalty));
    trainer.train(100);
    return trainer.likelihood() + 3 * std::log(unit);
}

} // namespace

TEST_CASE("l1b steps along its penalty's gradient") {
    check_pull({"l1b", {{"weight", "0.7"}}}, [](const std::vector<double>& weights) {
        std::array<double, 3> sums{};
        for (std::size_t index = 0; index < weights.size(); ++index) {
            sums[index % 3] += std::abs(weights[index]);
        }
        return 0.7 / (2 * 5) * std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0);
    });
}

TEST_CASE("log_penalty steps along its gradient") {
    check_pull({"log_penalty", {{"weight", "0.7"}, {"knee", "0.3"}}}, [](const std::vector<double>& weights) {
        double sum = 0;
        for (const double weight : weights) {
            sum += std::log1p(std::abs(weight) / 0.3);
        }
        return 0.7 * 0.3 * sum;
    });
}

TEST_CASE("a penalty pulls alike on Gaussian rows in any unit and from any origin") {
    CHECK(trained_in_unit({"l1b", {{"weight", "0.2"}}}, 500, 100) ==
          doctest::Approx(trained_in_unit({"l1b", {{"weight", "0.2"}}}, 0, 1)).epsilon(1e-3));
    CHECK(trained_in_unit({"log_penalty", {{"weight", "0.2"}, {"knee", "0.5"}}}, 500, 100) ==
          doctest::Approx(trained_in_unit({"log_penalty", {{"weight", "0.2"}, {"knee", "0.5"}}}, 0, 1)).epsilon(1e-3));
}
