#include "support/fixtures.hpp"
#include "support/oracle.hpp"

#include <harmonium/toolkit/detail/learner.hpp>

using namespace harmonium;
using namespace harmonium::test;

TEST_CASE("the mean direction is the likelihood's gradient, whatever the sizes of batch and chains") {
    constexpr int data_rows = 7;
    constexpr int epochs = 20'000;
    Session session = make_session();
    for (const auto& [batch_rows, chains] : {std::pair{5, 5}, {100, 100}, {7, 3}, {2, 40}}) {
        CAPTURE(text("batch ", batch_rows, ", chains ", chains));
        Rbm rbm = random_model(session, {4, 3});
        const Split split = random_split(rbm, data_rows);
        BatchLoader loader(session.backend(), split);
        // At rate 0 the model stays where it is.
        Learner learner(rbm,
                        {session.create<Estimator>("likelihood"), session.create<Sampler>("pcd"),
                         session.create<Statistics>("plain"), session.create<Optimizer>("sgd"), chains, 0},
                        Moments(split.rows), Random(1, "train"));
        Random order(1, "order");
        Batch batch(rbm, 0);
        Parameters mean(rbm);
        const int updates = epochs * ((data_rows - 1) / batch_rows + 1);
        for (int epoch = 0; epoch < epochs; ++epoch) {
            loader.reorder(order.permutation(data_rows));
            for (int first = 0; first < data_rows; first += batch_rows) {
                loader.load(rbm, first, std::min(batch_rows, data_rows - first), batch);
                learner.update(batch, epoch, 1);
                mean.combine(1, mean, 1.0F / static_cast<float>(updates), learner.direction());
            }
        }
        const Oracle oracle(rbm);
        const auto likelihood = [&](const Oracle& model) {
            return -model.mean_free_energy(dense(split.rows)) - model.log_z();
        };
        // An entry's standard error is at most 0.5 / sqrt(3 * 20,000) = 0.002.
        CHECK(largest_gap(mean.weights.to_host(), oracle.derivatives(&Oracle::weights, likelihood)) < 0.008);
        CHECK(largest_gap(mean.visible.to_host(), oracle.derivatives(&Oracle::visible_bias, likelihood)) < 0.008);
        CHECK(largest_gap(mean.hidden.to_host(), oracle.derivatives(&Oracle::hidden_bias, likelihood)) < 0.008);
    }
}
