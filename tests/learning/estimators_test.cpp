// Whether the objectives find a planted model, and whether ais and raise find the truth as often as they claim.
#include "support/measuring.hpp"
#include "trainer.hpp"

#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/detail/start.hpp>
#include <numbers>

using namespace harmonium;
using namespace harmonium::test;

namespace {

Split drawn_from(const Rbm& rbm, int rows, std::uint64_t seed) {
    Random random(seed, "planted rows");
    return check::as_split(rbm, check::exact_draws(rbm, rows, random));
}

void match_base(Rbm& rbm, const Split& split) {
    BatchLoader loader(rbm.backend(), split);
    match_visible_base(rbm, visible_moments(rbm, split));
    match_hidden_base(rbm, loader, 0, Random(1, "base"));
}

} // namespace

TEST_CASE("each objective recovers a planted model from its samples") {
    Session session = make_session(1);
    for (const auto& [name, visible] :
         std::vector<std::pair<std::string, std::string>>{{"exact", "bernoulli"},
                                                          {"pseudo_likelihood", "bernoulli"},
                                                          {"ratio_matching", "bernoulli"},
                                                          {"exact", "gaussian"},
                                                          {"score_matching", "gaussian"}}) {
        CAPTURE(text(name, ", ", visible));
        const bool real = visible == "gaussian";
        Rbm planted = random_model(session, {8, 2, 0, visible});
        // Two overlapping features, with biases that turn each on about half the time.
        std::vector<float> weights{1, 0, 1, 0, 1, -1, -1, -1, -1, 1, 0, 1, 0, -1, -1, 1};
        for (float& weight : weights) {
            weight *= real ? 1.2F : 3;
        }
        planted.parameters.weights.assign(view_of(weights, 8, 2));
        planted.parameters.hidden.assign(std::vector<float>(2, real ? -4 : 0));
        const Split training = drawn_from(planted, 20000, 1);
        const Split fresh = drawn_from(planted, 20000, 2);
        Rbm rbm = started_model(session, training, {visible}, 3, 0.1);
        const auto divergence = [&] {
            return measured(session, "exact", planted, fresh).numbers.at("value") -
                   measured(session, "exact", rbm, fresh).numbers.at("value");
        };
        const double before = divergence();
        Trainer(session, rbm, training, {.optimizer = {"adam"}, .batch = 100, .estimator = {name}}, {.rate = 0.03F})
            .train(6000, true);
        CHECK(before > 0.2);
        CHECK(divergence() < 0.01);
    }
}

TEST_CASE("ais and raise agree with exact for every unit type, schedule and base, and with labels") {
    Session session = make_session(1);
    const auto compare = [&](const ModelShape& shape, int classes, Settings settings) {
        CAPTURE(text(describe(shape), ", ", classes, " classes"));
        Rbm rbm = labelled_model(session, shape, classes);
        const Split split = drawn_from(rbm, 200, 1);
        match_base(rbm, split);
        const Result exact = measured(session, "exact", rbm, split);
        settings.insert_or_assign("steps", "1000");
        for (const char* name : {"ais", "raise"}) {
            const Result result = measured(session, name, rbm, split, settings);
            CHECK(result.numbers.at("stderr") < 0.03);
            CHECK(result.warnings.empty());
            for (const auto& [key, truth] : exact.numbers) {
                CHECK(std::abs(result.numbers.at(key) - truth) < 0.01 + 4 * result.numbers.at("stderr"));
            }
        }
    };
    for (const char* type : {"bernoulli", "spin", "gaussian", "rectified", "truncated_exponential", "softmax"}) {
        compare({6, 4, 0.6F, type}, 0, {});
        compare({6, 4, 0.6F, "bernoulli", type}, 3, {});
    }
    for (const char* schedule : {"linear", "sigmoid", "cold"}) {
        compare({6, 4, 0.6F, "gaussian", "spin"}, 3, {{"schedule", schedule}, {"base", "uniform"}});
    }
}

TEST_CASE("the standard errors of ais and raise cover the truth as often as they claim") {
    constexpr int seeds = 200;
    Session session = make_session(1);
    for (const auto& [name, visible] : std::vector<std::pair<std::string, std::string>>{
             {"ais", "bernoulli"}, {"ais", "gaussian"}, {"raise", "bernoulli"}}) {
        Rbm rbm = random_model(session, {10, 5, visible == "gaussian" ? 0.5F : 1, visible});
        const Split split = drawn_from(rbm, 2000, 1);
        match_base(rbm, split);
        const double truth = check::exact_log_z(rbm);
        std::array<double, 2> shares{};
        for (int seed = 0; seed < seeds; ++seed) {
            const Result result = measured(session, name, rbm, split, {{"steps", name == "ais" ? "50" : "300"}}, seed);
            const double errors = std::abs(result.numbers.at("log_z") - truth) / result.numbers.at("stderr");
            shares[0] += errors < 1 ? 1.0 / seeds : 0;
            shares[1] += errors < 2 ? 1.0 / seeds : 0;
        }
        CAPTURE(text(name, ", ", visible));
        // Three binomial standard deviations.
        CHECK(std::abs(shares[0] - 0.683) < 0.099);
        CHECK(std::abs(shares[1] - 0.954) < 0.045);
    }
}

TEST_CASE("under fixed16, ais and raise are as near to exact as under float32") {
    constexpr int seeds = 40;
    Node backend{.key = "backend", .path = "backend"};
    backend.set("precision", "float32", {.name = "the test"});
    Session floats({.threads = 1, .quiet = true, .backend = backend});
    Session fixed = make_session(1);
    for (const char* name : {"ais", "raise"}) {
        CAPTURE(name);
        // The mean error, and its standard error.
        const auto errors_in = [name](Session& session) {
            Rbm rbm = random_model(session, {60, 8, 0.6F});
            const Split split = drawn_from(rbm, 500, 1);
            match_base(rbm, split);
            const double truth = measured(session, "exact", rbm, split).numbers.at("log_z");
            double sum = 0;
            double squares = 0;
            for (int seed = 0; seed < seeds; ++seed) {
                const Result result = measured(session, name, rbm, split, {{"steps", "500"}}, seed);
                sum += result.numbers.at("log_z") - truth;
                squares += std::pow(result.numbers.at("log_z") - truth, 2);
            }
            return std::pair(sum / seeds, std::sqrt(squares) / seeds);
        };
        const auto [bias, error] = errors_in(fixed);
        const auto [float_bias, float_error] = errors_in(floats);
        CHECK(bias != float_bias);
        CHECK(std::abs(bias - float_bias) < 4 * std::hypot(error, float_error));
        CHECK(error < 1.7 * float_error);
    }
}

TEST_CASE("ais and raise on two unequal clusters that lie 20 σ apart") {
    Session session = make_session(1);
    // By how much ais and raise overstate the likelihood.
    const auto errors_at = [&](int width, const char* base = "clusters") {
        Rbm rbm(session.backend(), Layer({make_group(session, "visible", "gaussian", width)}),
                Layer({make_group(session, "hidden", "bernoulli", 1)}));
        // With σ = 1 and b = 0, the cluster at W has the odds exp(c + |W|² / 2).
        fill(session.backend(), rbm.parameters.weights, 20 / std::sqrt(static_cast<float>(width)));
        rbm.parameters.hidden.assign(std::vector{std::log(0.3F / 0.7F) - 200});
        const Split split = drawn_from(rbm, 2000, 1);
        match_base(rbm, split);
        const double log_z = width * std::log(2 * std::numbers::pi) / 2 - std::log(0.7);
        return std::pair(
            log_z - measured(session, "ais", rbm, split, {{"chains", "200"}, {"base", base}}).numbers.at("log_z"),
            log_z - measured(session, "raise", rbm, split, {{"base", base}}).numbers.at("log_z"));
    };
    for (const int width : {1, 2, 20}) {
        const auto [ais, raise] = errors_at(width);
        CHECK(std::abs(ais) < 0.2);
        CHECK(std::abs(raise) < 0.6);
    }
    // Apart in many columns at once, the lighter cluster is too rare on the path from one base, and the bracket shows
    // it.
    const auto [ais, raise] = errors_at(20, "matched");
    CHECK(ais > 0);
    CHECK(raise < 0);
    CHECK(ais - raise > 1);
}
