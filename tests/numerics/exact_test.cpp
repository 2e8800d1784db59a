#include "support/fixtures.hpp"
#include "support/oracle.hpp"

#include <harmonium/estimator.hpp>

using namespace harmonium;
using namespace harmonium::test;

TEST_CASE("exact agrees with a sum over every state, at odd sizes and with weights in the hundreds") {
    Session session = make_session();
    for (const ModelShape& shape : std::vector<ModelShape>{{7, 5},
                                                           {5, 9},
                                                           {1, 1},
                                                           {9, 0},
                                                           {131, 9},
                                                           {7, 5, 300},
                                                           {67, 7, 300},
                                                           {13, 5, 0.5F, "gaussian"},
                                                           {3, 7, 100, "gaussian"}}) {
        CAPTURE(text(shape.visible, " ", shape.visible_type, " x ", shape.hidden, ", weights ", shape.weights));
        const Rbm rbm = random_model(session, shape);
        const Split split = random_split(rbm, 11);
        Feed feed(session.backend(), split);
        const auto exact = session.create<Estimator>("exact");
        auto& measure = dynamic_cast<Measure&>(*exact);
        Random random(1, "exact");
        measure.prepare(rbm, random);
        const Result result = measure.measure(rbm, feed, random);

        const Oracle oracle(rbm);
        CHECK(result.numbers.at("log_z") == doctest::Approx(oracle.log_z()).epsilon(1e-6));
        CHECK(result.numbers.at("value") ==
              doctest::Approx(-oracle.mean_free_energy(dense(split.rows)) - oracle.log_z()).epsilon(1e-5));
    }
}
