#include "support/measuring.hpp"
#include "support/oracle.hpp"

using namespace harmonium;
using namespace harmonium::test;

TEST_CASE("exact agrees with a sum over every state, at odd sizes and with weights in the hundreds") {
    Session session = make_session();
    // From 9 enumerated units on it uses tables: in long products, in short ones, and not at all as weights grow.
    for (const ModelShape& shape : std::vector<ModelShape>{{7, 5},
                                                           {5, 9},
                                                           {1, 1},
                                                           {9, 0},
                                                           {131, 9},
                                                           {35, 15},
                                                           {35, 11, 4},
                                                           {35, 11, 300},
                                                           {7, 5, 300},
                                                           {67, 7, 300},
                                                           {13, 5, 0.5F, "gaussian"},
                                                           {3, 7, 100, "gaussian"}}) {
        CAPTURE(describe(shape));
        const Rbm rbm = random_model(session, shape);
        const Split split = random_split(rbm, 3);
        const Result result = measured(session, "exact", rbm, split);

        const Oracle oracle(rbm);
        const double log_z = oracle.log_z();
        CHECK(result.numbers.at("log_z") == doctest::Approx(log_z).epsilon(1e-6));
        CHECK(result.numbers.at("value") ==
              doctest::Approx(-oracle.mean_free_energy(dense(split.rows)) - log_z).epsilon(1e-5));
    }
}

TEST_CASE("exact's tables hold when only the units outside them have weights in the hundreds") {
    Session session = make_session();
    Rbm rbm = random_model(session, {35, 11});
    const Rbm large = random_model(session, {35, 3, 300});
    const std::vector<float> weights = large.parameters.weights.to_host();
    upload(session.backend(), rbm.parameters.weights.view().col_range(8, 3), view_of(weights, 35, 3));
    CHECK(measured(session, "exact", rbm, random_split(rbm, 1)).numbers.at("log_z") ==
          doctest::Approx(Oracle(rbm).log_z()).epsilon(1e-6));
}

TEST_CASE("exact's tables agree with plain enumeration for spins, and with labels on either side") {
    Session session = make_session();
    for (const int classes : {0, 3}) {
        for (const ModelShape& shape : std::vector<ModelShape>{{21, 10, 0.5F, "spin", "spin"},
                                                               {21, 10, 0.5F, "spin"},
                                                               {21, 15, 0.5F, "bernoulli", "spin"},
                                                               {13, 19},
                                                               {9, 19, 2, "spin"}}) {
            CAPTURE(text(describe(shape), ", ", classes, " classes"));
            const Rbm rbm = labelled_model(session, shape, classes);
            CHECK(measured(session, "exact", rbm, random_split(rbm, 1)).numbers.at("log_z") ==
                  doctest::Approx(check::exact_log_z(rbm)).epsilon(1e-6));
        }
    }
}
