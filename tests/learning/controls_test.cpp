#include "support/oracle.hpp"
#include "tools/check/exam.hpp"
#include "trainer.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/detail/start.hpp>

using namespace harmonium;
using namespace harmonium::test;

namespace {

constexpr int control_rows = 10;

/// One update from a copy of a model, with all rows as its batch. The seed makes the chains the same in each.
struct OneUpdate {
    Rbm rbm;
    Trainer trainer;

    OneUpdate(Host& host, const Rbm& start, const Split& split, TrainingConfig controls,
              const Named& statistics = {"plain"}, const Named& optimizer = {"sgd"})
        : rbm(start.clone()),
          trainer(host, rbm, split, {.statistics = statistics, .optimizer = optimizer, .batch = control_rows},
                  std::move(controls)) {
        trainer.train(1);
    }
    const Parameters& direction() { return trainer.learner().direction(); }
    std::vector<float> direction(Array<float> Parameters::* field) { return (direction().*field).to_host(); }
};

/// Each hidden unit's mean over the rows.
Doubles activity(const Rbm& rbm, const Split& split) {
    Batch batch(rbm, control_rows);
    BatchLoader(rbm.backend(), split).load(rbm, 0, control_rows, batch);
    rbm.update_means(batch);
    Array<float> means(rbm.backend(), rbm.hidden().size());
    sum_columns(rbm.backend(), means, batch.means, 1.0F / control_rows);
    const std::vector<float> values = means.to_host();
    return {values.begin(), values.end()};
}

/// Two steps of an optimizer from 2, with the gradients 1 and -3, at the rate 0.1 * 0.5 and a decay of 0.25.
double two_steps(Host& host, const Named& type) {
    Array<float> value(host.backend());
    Array<float> gradient(host.backend(), 1);
    value.assign(std::vector{2.0F});
    const std::array slots{Slot{"weights", value, gradient, 0.5F, 0.25F}};
    const auto optimizer = host.create<Optimizer>(type.type, type.settings);
    optimizer->start(slots);
    for (const float derivative : {1.0F, -3.0F}) {
        fill(host.backend(), gradient, derivative);
        optimizer->step(slots, 0.1F);
    }
    return value.to_host()[0];
}

} // namespace

TEST_CASE("sgd with momentum and adam follow their formulas") {
    Session session = make_session();
    const double first = 1 - 0.25 * 2;
    const double after_sgd = 2 + 0.05 * first;
    CHECK(two_steps(session, {"sgd", {{"momentum", "0.5"}}}) ==
          doctest::Approx(after_sgd + 0.05 * (0.5 * first - 3 - 0.25 * after_sgd)));

    const double second = -3 - 0.25 * 2.05;
    const double mean = (0.9 * 0.1 * first + 0.1 * second) / (1 - 0.9 * 0.9);
    const double square = (0.999 * 0.001 * first * first + 0.001 * second * second) / (1 - 0.999 * 0.999);
    CHECK(two_steps(session, {"adam"}) == doctest::Approx(2.05 + 0.05 * mean / std::sqrt(square)));
}

TEST_CASE("weight decay shrinks the weights and nothing else") {
    Session session = make_session();
    const Rbm start = random_model(session, {5, 3, 0.5F, "gaussian"});
    const Split split = random_split(start, control_rows);
    const Oracle before(start);
    const Oracle plain(OneUpdate(session, start, split, {.rate = 0.1F}).rbm);
    const Oracle decayed(OneUpdate(session, start, split, {.rate = 0.1F, .weight_decay = 0.5F}).rbm);
    for (std::size_t index = 0; index < before.weights.size(); ++index) {
        CHECK(decayed.weights[index] == doctest::Approx(plain.weights[index] - 0.05 * before.weights[index]));
    }
    CHECK(decayed.visible_bias == plain.visible_bias);
    CHECK(decayed.hidden_bias == plain.hidden_bias);
    CHECK(decayed.sigma == plain.sigma);
}

TEST_CASE("under centering, weight decay leaves the centered biases as they are") {
    Session session = make_session();
    const Rbm start = random_model(session, {5, 3});
    const Split split = random_split(start, control_rows);
    const Oracle plain(OneUpdate(session, start, split, {.rate = 0.1F}, {"centered"}).rbm);
    const Oracle decayed(OneUpdate(session, start, split, {.rate = 0.1F, .weight_decay = 0.5F}, {"centered"}).rbm);
    const Doubles visible_offsets = Moments(split.rows).mean;
    const Doubles hidden_offsets = activity(start, split);
    Doubles b = plain.visible_bias;
    Doubles c = plain.hidden_bias;
    for (int index = 0; index < 15; ++index) {
        const double lost = plain.weights[index] - decayed.weights[index];
        CHECK(lost == doctest::Approx(0.05 * Oracle(start).weights[index]));
        b[index / 3] += lost * hidden_offsets[index % 3];
        c[index % 3] += lost * visible_offsets[index / 3];
    }
    CHECK(largest_gap(std::vector<float>(decayed.visible_bias.begin(), decayed.visible_bias.end()), b) < 1e-6);
    CHECK(largest_gap(std::vector<float>(decayed.hidden_bias.begin(), decayed.hidden_bias.end()), c) < 1e-6);
}

TEST_CASE("the momentum of a checkpoint of 0.1 moves the stored parameters as it would have then") {
    Session session = make_session();
    const Rbm start = random_model(session, {5, 3});
    const Split split = random_split(start, control_rows);
    const auto after_restore = [&](float speed) {
        Rbm rbm = start.clone();
        Trainer trainer(session, rbm, split, {.optimizer = {"sgd", {{"momentum", "0.5"}}}, .batch = control_rows},
                        {.rate = 0.1F});
        Tensors tensors;
        State saving = State::saving(tensors);
        trainer.learner().state(saving);
        REQUIRE(tensors.erase("momentum_in_coordinates") == 1);
        for (auto& [name, tensor] : tensors) {
            for (std::size_t at = 0; name.starts_with("optimizer.velocity.") && at < tensor.bytes.size();
                 at += sizeof(speed)) {
                std::memcpy(&tensor.bytes[at], &speed, sizeof(speed));
            }
        }
        State restoring = State::restoring(tensors);
        trainer.learner().state(restoring);
        trainer.train(1);
        return Oracle(rbm);
    };
    const Oracle still = after_restore(0);
    const Oracle moving = after_restore(2);
    for (const auto part : {&Oracle::weights, &Oracle::visible_bias, &Oracle::hidden_bias}) {
        for (std::size_t index = 0; index < (still.*part).size(); ++index) {
            CHECK((moving.*part)[index] - (still.*part)[index] == doctest::Approx(0.1 * 0.5 * 2));
        }
    }
}

TEST_CASE("sparsity adds the gradient of its penalty") {
    Session session = make_session();
    for (const ModelShape& shape : std::vector<ModelShape>{{4, 3},
                                                           {4, 3, 0.5F, "gaussian"},
                                                           {4, 3, 0.5F, "bernoulli", "rectified"},
                                                           {4, 3, 0.5F, "gaussian", "softmax"}}) {
        INFO(shape.visible_type, " x ", shape.hidden_type);
        Rbm rbm = random_model(session, shape);
        const Split split = random_split(rbm, control_rows);
        Parameters added(rbm);
        added.combine(
            1,
            OneUpdate(session, rbm, split, penalized(session, {"sparsity", {{"target", "0.1"}, {"weight", "3"}}}))
                .direction(),
            -1, OneUpdate(session, rbm, split, {}).direction());
        const auto objective = [&] {
            double penalty = 0;
            for (const double mean : activity(rbm, split)) {
                penalty += 3 * (0.1 - mean) * (0.1 - mean);
            }
            return -penalty;
        };
        CHECK_NOTHROW(check::compare_gradient(rbm, added, objective));
    }
}

TEST_CASE("clipping shortens the long columns and leaves the others") {
    Session session = make_session();
    const Rbm start = random_model(session, {5, 6});
    const Split split = random_split(start, control_rows);
    const std::vector<float> free = OneUpdate(session, start, split, {}).direction(&Parameters::weights);
    Doubles norms(6);
    for (std::size_t index = 0; index < free.size(); ++index) {
        norms[index % 6] = std::hypot(norms[index % 6], free[index]);
    }
    const double longest = mean_of(norms);
    Doubles expected;
    for (std::size_t index = 0; index < free.size(); ++index) {
        expected.push_back(free[index] * std::min(1.0, longest / norms[index % 6]));
    }
    OneUpdate clipped(session, start, split, {.clip_norm = static_cast<float>(longest)});
    CHECK(largest_gap(clipped.direction(&Parameters::weights), expected) < 1e-6);
}

TEST_CASE("a frozen parameter keeps its bytes under every statistics, and the others move") {
    Session session = make_session();
    const Rbm start = random_model(session, {5, 3, 0.5F, "gaussian"});
    const Split split = random_split(start, control_rows);
    const Oracle before(start);
    const std::map<std::string, Doubles Oracle::*> parts{{"weights", &Oracle::weights},
                                                         {"visible.bias", &Oracle::visible_bias},
                                                         {"visible.sigma", &Oracle::sigma},
                                                         {"hidden.bias", &Oracle::hidden_bias}};
    for (const Entry& statistics : session.registry().list(Kind::statistics)) {
        for (const char* optimizer : {"sgd", "adam"}) {
            for (const std::string& frozen : parameter_names(start)) {
                const Oracle after(OneUpdate(session, start, split, {.weight_decay = 0.1F, .frozen = {frozen}},
                                             {statistics.name()}, {optimizer})
                                       .rbm);
                for (const auto& part : parts) {
                    INFO(statistics.name(), " and ", optimizer, " with ", frozen, " frozen: ", part.first);
                    CHECK((after.*part.second == before.*part.second) == (part.first == frozen));
                }
            }
        }
    }
}

TEST_CASE("σ steps in its logarithm at its own rate, and stops at its floor") {
    Session session = make_session();
    const Split split = split_of(two_clusters(control_rows, 3, 0, 0, 0.1F), 3);
    const auto started = [&](const char* rate) {
        return started_model(session, split,
                             {"gaussian", {{"sigma", "2"}, {"sigma_rate", rate}, {"sigma_floor", "1.5"}}}, 2);
    };
    OneUpdate gentle(session, started("0.3"), split, {.rate = 0.1F});
    const double derivative = gentle.direction(&Parameters::visible)[3];
    CHECK(derivative < -0.3);
    CHECK(Oracle(gentle.rbm).sigma[0] == doctest::Approx(2 * std::exp(0.1 * 0.3 * 2 * derivative)));
    CHECK(Oracle(OneUpdate(session, started("100"), split, {}).rbm).sigma[0] == 1.5);
    CHECK(Oracle(OneUpdate(session, started("0"), split, {}).rbm).sigma[0] == 2);
}

TEST_CASE("a Gaussian model starts with each first-order component at the weight τ") {
    Session session = make_session();
    const Split split = split_of(two_clusters(100, 4, 30, 8, 2), 4);
    Rbm rbm = started_model(session, split, {"gaussian"}, 3);
    initialize(rbm, visible_moments(rbm, split), {.weights = 0.5, .tau = 0.02}, Random(1, "start"));
    const Oracle oracle(rbm);
    for (const unsigned state : {1U, 2U, 4U}) {
        CHECK(oracle.log_hidden_weight(state) - oracle.log_hidden_weight(0) == doctest::Approx(std::log(0.02)));
    }
}

TEST_CASE("centered and enhanced follow their formulas, with no offset where the bias is frozen") {
    Session session = make_session();
    const Rbm start = random_model(session, {4, 3});
    const Split split = random_split(start, control_rows);
    OneUpdate plain(session, start, split, {});
    const std::vector<float> raw = plain.direction(&Parameters::weights);
    const std::vector<float> raw_b = plain.direction(&Parameters::visible);
    const std::vector<float> raw_c = plain.direction(&Parameters::hidden);
    const Doubles data_x = Moments(split.rows).mean;
    const Doubles data_h = activity(start, split);

    // A bias's raw gradient is the data's mean less the model's, so the midpoint is half of it back.
    const auto check_formula = [&](const std::string& statistics, double back, bool frozen) {
        Doubles weights(12);
        Doubles b(raw_b.begin(), raw_b.end());
        Doubles c(raw_c.begin(), raw_c.end());
        for (int index = 0; index < 12; ++index) {
            const int i = index / 3;
            const int j = index % 3;
            const double mu = data_x[i] - back * raw_b[i];
            const double lambda = frozen ? 0 : data_h[j] - back * raw_c[j];
            weights[index] = raw[index] - mu * raw_c[j] - raw_b[i] * lambda;
            b[i] = frozen ? 0 : b[i] - weights[index] * lambda;
            c[j] -= weights[index] * mu;
        }
        OneUpdate update(session, start, split, {.frozen = std::vector<std::string>(frozen ? 1 : 0, "visible.bias")},
                         {statistics});
        INFO(statistics, " with a frozen bias: ", frozen);
        CHECK(largest_gap(update.direction(&Parameters::weights), weights) < 1e-6);
        CHECK(largest_gap(update.direction(&Parameters::visible), b) < 1e-6);
        CHECK(largest_gap(update.direction(&Parameters::hidden), c) < 1e-6);
    };
    for (const bool frozen : {false, true}) {
        check_formula("centered", 0, frozen);
        check_formula("enhanced", 0.5, frozen);
    }
}

TEST_CASE("hidden_states counts states instead of means, for its epochs only") {
    Session session = make_session();
    Rbm rbm = random_model(session, {4, 3});
    const Split split = random_split(rbm, control_rows);
    Trainer trainer(session, rbm, split, {.statistics = {"plain", {{"hidden_states", "2"}}}, .batch = control_rows},
                    {.chains = control_rows});
    for (const bool sampled : {true, true, false}) {
        trainer.train(1);
        const auto whole = [](float derivative) {
            return std::abs(derivative * control_rows - std::round(derivative * control_rows)) < 1e-4F;
        };
        CHECK(std::ranges::all_of(trainer.learner().direction().weights.to_host(), whole) == sampled);
    }
}
