#include "support/oracle.hpp"
#include "trainer.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>

using namespace harmonium;
using namespace harmonium::test;

namespace {

/// How much the exact log-likelihood of the rows rises over that of the independent model at the start.
double gain(Host& host, const Split& split, int hidden, double weights = 0.01, const Method& method = {}) {
    Rbm rbm = started_model(host, split, {"gaussian"}, hidden, weights);
    Trainer trainer(host, rbm, split, method);
    const double before = trainer.likelihood();
    trainer.train(3000);
    return trainer.likelihood() - before;
}

/// Four columns with two clusters 3σ apart in each. Their true density is 1.67 nats over the independent one.
std::vector<float> clusters(float mean, float sigma) { return two_clusters(1000, 4, mean, 3 * sigma, sigma); }

} // namespace

TEST_CASE("Gaussian training at the defaults learns at any location and scale, with few hidden units") {
    Session session = make_session();
    for (const auto& place : {std::pair{0.0F, 1.0F}, {500.0F, 10.0F}, {300.0F, 100.0F}, {-500.0F, 0.5F}}) {
        for (const int hidden : {1, 2, 8}) {
            INFO("mean ", place.first, ", σ ", place.second, ", ", hidden, " hidden");
            CHECK(gain(session, split_of(clusters(place.first, place.second), 4), hidden) > 1.2);
        }
    }
}

TEST_CASE("every sampler learns on rows in the hundreds") {
    Session session = make_session();
    const Split split = split_of(clusters(500, 10), 4);
    for (const Named& sampler : std::vector<Named>{{"cd"},
                                                   {"fpcd"},
                                                   {"pt", {{"temperatures", "3"}}},
                                                   {"cast"},
                                                   {"metropolis"},
                                                   {"pmcmc", {{"base", "matched"}}}}) {
        INFO(sampler.type);
        CHECK(gain(session, split, 2, 0.01, {.sampler = sampler}) > 1.2);
    }
}

TEST_CASE("Gaussian training leaves zero weights, and its hidden units part ways") {
    Session session = make_session();
    const Split split = split_of(clusters(500, 10), 4);
    CHECK(gain(session, split, 1, 0) > 1.2);
    Rbm rbm = started_model(session, split, {"gaussian"}, 2, 0);
    Trainer(session, rbm, split, {}).train(20);
    CHECK(std::abs(Oracle(rbm).weights[0] - Oracle(rbm).weights[1]) > 1e-3);
}

TEST_CASE("a constant column keeps zero weights and does not hinder the others") {
    Session session = make_session();
    std::vector<float> values = two_clusters(1000, 5, 500, 30, 10);
    for (std::size_t index = 0; index < values.size(); index += 5) {
        values[index] = 700;
    }
    const Split split = split_of(values, 5);
    for (const Named& sampler : std::vector<Named>{{"pcd"}, {"pt", {{"temperatures", "3"}}}}) {
        Rbm rbm = started_model(session, split, {"gaussian"}, 2);
        Trainer trainer(session, rbm, split, {.sampler = sampler});
        const double before = trainer.likelihood();
        trainer.train(3000);
        CHECK(trainer.likelihood() - before > 1.2);
        CHECK(Oracle(rbm).weights[0] == 0);
        CHECK(Oracle(rbm).weights[1] == 0);
    }
}

TEST_CASE("centered training follows Gaussian rows that are shifted and scaled") {
    Session session = make_session();
    for (const char* statistics : {"centered", "enhanced"}) {
        const auto trained = [&](float mean, float sigma) {
            const Split split = split_of(clusters(mean, sigma), 4);
            Rbm rbm = started_model(session, split, {"gaussian"}, 3, 0.3);
            Trainer(session, rbm, split, {.statistics = {statistics}}, {.chains = 20, .rate = 0.2F}).train(40);
            return Oracle(rbm);
        };
        const Oracle standard = trained(0, 1);
        const Oracle moved = trained(500, 10);
        for (int i = 0; i < 4; ++i) {
            CHECK(moved.sigma[i] / 10 == doctest::Approx(standard.sigma[i]).epsilon(1e-3));
            CHECK((moved.visible_bias[i] - 500) / 10 == doctest::Approx(standard.visible_bias[i]).epsilon(1e-3));
            CHECK(moved.weights[3 * i] / 10 == doctest::Approx(standard.weights[3 * i]).epsilon(1e-3));
        }
        CHECK(moved.log_hidden_weight(1) - moved.log_z() ==
              doctest::Approx(standard.log_hidden_weight(1) - standard.log_z()).epsilon(1e-3));
    }
}

TEST_CASE("a centered step on inverted bits is the inverted step, and a plain one is not") {
    Session session = make_session();
    const Rbm start = random_model(session, {5, 3});
    const std::vector<float> bits = dense(random_split(start, 30).rows);
    std::vector<float> inverted_bits = bits;
    for (float& bit : inverted_bits) {
        bit = 1 - bit;
    }
    // With x' = 1 - x the same distribution has W' = -W, b' = -b and c' = c + W' 1. This serves for steps too.
    const auto invert = [](Parameters& parameters) {
        sum_columns(parameters.weights.backend(), parameters.hidden, parameters.weights, 1, true);
        for (Array<float>* part : {&parameters.weights, &parameters.visible}) {
            combine(part->backend(), *part, -1, *part, 0, *part);
        }
    };
    // The last rows stand in for chains, which would not mirror each other draw by draw.
    const auto direction = [&](const char* type, const Rbm& rbm, const Split& split) {
        BatchLoader loader(session.backend(), split);
        Batch data(rbm, 20);
        Batch chains(rbm, 10);
        loader.load(rbm, 0, 20, data);
        loader.load(rbm, 20, 10, chains);
        rbm.update_means(data);
        const auto statistics = session.create<Statistics>(type);
        statistics->start(rbm, Moments(split.rows));
        Random random(1, "unused");
        Update update{rbm, data, nullptr, *statistics, random};
        Rbm step = rbm.clone();
        statistics->gather(update, {rbm, chains}, step.parameters, 1, false);
        statistics->shape_weights(update, step.parameters);
        statistics->shape_units(update, step.parameters);
        return step;
    };
    Rbm mirror = start.clone();
    invert(mirror.parameters);
    for (const std::string type : {"centered", "enhanced", "plain"}) {
        const Oracle expected(direction(type.c_str(), start, split_of(bits, 5)));
        Rbm step = direction(type.c_str(), mirror, split_of(inverted_bits, 5));
        invert(step.parameters);
        const double gap = std::max({largest_gap(step.parameters.weights.to_host(), expected.weights),
                                     largest_gap(step.parameters.visible.to_host(), expected.visible_bias),
                                     largest_gap(step.parameters.hidden.to_host(), expected.hidden_bias)});
        INFO(type);
        CHECK((gap < 1e-6) == (type != "plain"));
    }
}
