#include "support/oracle.hpp"
#include "tools/check/sampler_trial.hpp"
#include "trainer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/detail/start.hpp>

using namespace harmonium;
using namespace harmonium::test;

namespace {

check::Discrepancy discrepancy(Host& host, const Named& sampler, const Rbm& rbm,
                               const check::SamplerTrial& trial = {}) {
    return check::measure_sampler(*host.create<Sampler>(sampler.type, sampler.settings), rbm, trial);
}

/// The share of samples whose first unit is over `cut`, in the later half of 1,000 steps from the base.
double upper_share(Host& host, const Named& type, const Rbm& rbm, float cut) {
    constexpr int chains = 200;
    constexpr int steps = 500;
    const auto sampler = host.create<Sampler>(type.type, type.settings);
    Random random(1, "modes");
    sampler->start(rbm, chains, random);
    std::int64_t upper = 0;
    for (int step = -steps; step < steps; ++step) {
        const ConstMatrix samples = sampler->advance(rbm, nullptr, random).batch.visible;
        const std::vector<float> firsts = download(host.backend(), samples.col_range(0, 1));
        upper += step < 0 ? 0 : std::ranges::count_if(firsts, [&](float x) { return x > cut; });
    }
    return static_cast<double>(upper) / (chains * steps);
}

void check_mode_weights(Host& host, const Rbm& rbm, float cut, double truth) {
    const double tempered = upper_share(host, {"pt"}, rbm, cut);
    const double plain = upper_share(host, {"pcd"}, rbm, cut);
    MESSAGE("the upper mode weighs ", truth, "; pt finds ", tempered, " and pcd ", plain);
    CHECK(std::abs(tempered - truth) < 0.02);
    CHECK(std::abs(plain - truth) > 0.15);
}

double mean_of_row(const Result& result, const std::string& series) { return mean_of(result.series.at(series)); }

} // namespace

TEST_CASE("the unbiased samplers draw the exact distribution with every unit type, visible and hidden") {
    Session session = make_session();
    for (const Entry& unit : session.registry().list(Kind::unit)) {
        const int size = unit.name() == "spin" || unit.name() == "softmax" ? 3 : 2;
        for (const ModelShape& shape :
             {ModelShape{size, 2, 0.8F, unit.name()}, {3, size, 0.8F, "bernoulli", unit.name()}}) {
            const Rbm rbm = random_model(session, shape);
            for (const Named& sampler : std::vector<Named>{{"pcd"},
                                                           {"fpcd"},
                                                           {"pt", {{"temperatures", "3"}}},
                                                           {"cast"},
                                                           {"metropolis"},
                                                           {"pmcmc", {{"max_temperature", "1"}}}}) {
                INFO(sampler.type, " on ", shape.visible_type, " x ", shape.hidden_type);
                CHECK(discrepancy(session, sampler, rbm, {.steps = 100}).standard_errors < 5);
            }
        }
    }
}

TEST_CASE("tempering is exact over a long ladder, from either base, and with an exchange in every step") {
    Session session = make_session();
    for (const char* visible : {"bernoulli", "gaussian"}) {
        const Rbm rbm = random_model(session, {2, 3, 1.2F, visible});
        for (const char* base : {"matched", "uniform"}) {
            INFO(std::string(visible), " from the base ", std::string(base));
            const Named cast{
                "cast",
                {{"base", base}, {"temperatures", "3"}, {"min_beta", "0"}, {"swap_every", "1"}, {"adaptation", "0.1"}}};
            CHECK(discrepancy(session, cast, rbm, {.chains = 512}).standard_errors < 5);
            CHECK(discrepancy(session, {"pt", {{"base", base}, {"temperatures", "2"}}}, rbm).standard_errors < 5);
        }
    }
}

TEST_CASE("gwg is exact on spins and categories, under any hidden units, and accepts as its proposal implies") {
    Session session = make_session();
    for (const ModelShape& shape : {ModelShape{3, 2, 0.8F, "spin", "gaussian"}, ModelShape{6, 3, 1.2F, "categorical"},
                                    ModelShape{4, 3, 1.2F, "bernoulli", "softmax"}}) {
        INFO(shape.visible_type, " x ", shape.hidden_type);
        CHECK(discrepancy(session, {"gwg", {{"steps", "3"}}}, random_model(session, shape)).standard_errors < 5);
    }
    // Of n independent bits with the bias b, k are on. The odds of all moves then sum to S(k) = k e^(-b/2) + (n - k)
    // e^(b/2), and a move to k' is accepted with min(1, S(k) / S(k')).
    constexpr int bits = 4;
    constexpr double bias = 2;
    const auto sum_at = [&](int on) { return on * std::exp(-bias / 2) + (bits - on) * std::exp(bias / 2); };
    double expected = 0;
    for (unsigned state = 0; state < 1U << bits; ++state) {
        const int on = std::popcount(state);
        const double chance = std::exp(bias * on) / std::pow(1 + std::exp(bias), bits);
        const double down = on * std::exp(-bias / 2) / sum_at(on);
        expected += chance * (on > 0 ? down * std::min(1.0, sum_at(on) / sum_at(on - 1)) : 0);
        expected += chance * (on < bits ? (1 - down) * std::min(1.0, sum_at(on) / sum_at(on + 1)) : 0);
    }
    const Layer layer({make_group(session, "visible", "bernoulli", bits)});
    Rbm independent(session.backend(), layer, layer);
    fill(session.backend(), independent.parameters.visible, bias);
    const auto sampler = session.create<Sampler>("gwg", {{"steps", "1000"}});
    Random random(1, "gwg");
    sampler->start(independent, 200, random);
    sampler->advance(independent, nullptr, random);
    CHECK(std::abs(sampler->diagnostics().numbers.at("acceptance_rate") - expected) < 0.01);
}

TEST_CASE("pt weighs the two far modes of a binary model rightly, and pcd does not") {
    Session session = make_session();
    Rbm rbm = random_model(session, {12, 1});
    fill(session.backend(), rbm.parameters.weights, 10);
    fill(session.backend(), rbm.parameters.visible, -5);
    fill(session.backend(), rbm.parameters.hidden, -60 + std::log(4.0F));
    // Given h, a unit is on with sigmoid(±5), and the symmetry leaves p(h = 1) = 4 / 5.
    const double on = 1 / (1 + std::exp(-5));
    check_mode_weights(session, rbm, 0.5F, 0.8 * on + 0.2 * (1 - on));
}

TEST_CASE("pt weighs the two far modes of a trained Gaussian model rightly, and pcd does not") {
    Session session = make_session();
    const Split split = split_of(two_clusters(1000, 2, 0, 14, 1, 0.25F), 2);
    Rbm rbm = started_model(session, split, {"gaussian"}, 1);
    // cd finds the modes quickly, but is blind to their weights, which pt then trains.
    Trainer(session, rbm, split, {.sampler = {"cd"}, .optimizer = {"adam"}}).train(3000, true);
    Trainer(session, rbm, split, {.sampler = {"pt"}},
            {.chains = 50, .rate = 1, .frozen = {"weights", "visible.bias", "visible.sigma"}})
        .train(1500, true);
    const Oracle oracle(rbm);
    REQUIRE(std::abs(oracle.weights[0]) > 12 * oracle.sigma[0]);
    const double upper = std::exp(oracle.log_hidden_weight(oracle.weights[0] > 0 ? 1 : 0) - oracle.log_z());
    CHECK(std::abs(upper - 0.25) < 0.05);
    // A base centered between the modes sends half of the chains to each.
    fill(session.backend(), rbm.base.visible.view().row(0), 0);
    check_mode_weights(session, rbm, 0, upper);
}

TEST_CASE("where every temperature is alike, each swap and move succeeds") {
    Session session = make_session();
    const Layer layer({make_group(session, "visible", "bernoulli", 3)});
    const Rbm flat(session.backend(), layer, layer);
    const auto diagnostics = [&](const Named& type, int steps) {
        const auto sampler = session.create<Sampler>(type.type, type.settings);
        Random random(1, "flat");
        sampler->start(flat, 200, random);
        for (int step = 0; step < steps; ++step) {
            sampler->advance(flat, nullptr, random);
        }
        return sampler->diagnostics();
    };
    // On 4 rungs, a state comes round every 4 steps, and the first trip ends in step 4 or 5.
    const Result pt = diagnostics({"pt", {{"temperatures", "4"}}}, 100);
    CHECK(pt.numbers.at("lowest_swap_rate") == 1);
    CHECK(pt.series.at("swap_rates").size() == 3);
    CHECK(std::abs(pt.numbers.at("round_trips") - 96.5) < 1);
    CHECK(diagnostics({"metropolis"}, 10).numbers.at("acceptance_rate") == doctest::Approx(1));
    const Result cast = diagnostics({"cast"}, 1000);
    CHECK(mean_of_row(cast, "occupancy") == doctest::Approx(0.05));
    CHECK(cast.numbers.at("lowest_occupancy") > 0.04);
}

TEST_CASE("the level weights of cast fill a ladder whose levels differ by many nats") {
    Session session = make_session();
    const Rbm rbm = random_model(session, {30, 20, 1});
    const auto lowest = [&](const char* adaptation) {
        const auto sampler = session.create<Sampler>("cast", {{"steps", "1000"}, {"adaptation", adaptation}});
        Random random(1, "cast");
        sampler->start(rbm, 100, random);
        sampler->advance(rbm, nullptr, random);
        return sampler->diagnostics().numbers.at("lowest_occupancy");
    };
    CHECK(lowest("1") > 0.04);
    CHECK(lowest("0") < 0.005);
}

TEST_CASE("pmcmc resamples by the change of the free energy") {
    Session session = make_session();
    constexpr int chains = 20'000;
    for (const Settings& settings : std::vector<Settings>{
             {{"resampling", "multinomial"}}, {{"resampling", "systematic"}}, {{"weights", "tempered"}}}) {
        // Without weights, raising the one bias from 0 to log 3 weighs a chain that is on by 3, or by 3^β.
        const Layer layer({make_group(session, "visible", "bernoulli", 1)});
        Rbm rbm(session.backend(), layer, layer);
        Settings hot = settings;
        hot.insert({{"max_temperature", "3"}, {"weights", "model"}});
        const auto sampler = session.create<Sampler>("pmcmc", hot);
        Random random(1, "pmcmc");
        sampler->start(rbm, chains, random);
        const std::vector<float> before = sampler->advance(rbm, nullptr, random).batch.visible.to_host();
        fill(session.backend(), rbm.parameters.visible, std::log(3.0F));
        sampler->after_update({rbm, Parameters(rbm), 0}, random);

        double total = 0;
        double on = 0;
        double squares = 0;
        for (int chain = 0; chain < chains; ++chain) {
            const double beta = settings.contains("weights") ? 1 / (1 + 2.0 * chain / (chains - 1)) : 1;
            const double weight = std::pow(3, beta * before[chain]);
            total += weight;
            on += weight * before[chain];
            squares += weight * weight;
        }
        CHECK(sampler->diagnostics().numbers.at("effective_sample_size") == doctest::Approx(total * total / squares));

        Tensors saved;
        State::saving(saved).field("pmcmc", *sampler);
        Batch after(rbm, chains);
        State::restoring(saved).child("pmcmc").field("chains", after);
        const std::vector<float> states = after.visible.to_host();
        CHECK(std::abs(mean_of(Doubles(states.begin(), states.end())) - on / total) < 0.015);
    }
}

TEST_CASE("the chains of fpcd run under the weights plus a decaying sum of gradients") {
    Session session = make_session();
    Rbm rbm = random_model(session, {3, 2, 0.5F, "gaussian"});
    const Rbm direction = random_model(session, {3, 2, 0.5F, "gaussian"}, 2);
    for (const Settings& settings : std::vector<Settings>{{}, {{"fast_rate", "0.5"}}}) {
        const auto sampler = session.create<Sampler>("fpcd", settings);
        Random random(1, "fpcd");
        sampler->start(rbm, 5, random);
        for (int update = 0; update < 2; ++update) {
            sampler->advance(rbm, nullptr, random);
            fill(session.backend(), rbm.parameters.weights, static_cast<float>(update));
            sampler->after_update({rbm, direction.parameters, 0.1F}, random);
        }
        const Oracle fast(sampler->advance(rbm, nullptr, random).rbm);
        const Oracle slow(rbm);
        const Oracle gradient(direction);
        for (const auto part : {&Oracle::weights, &Oracle::visible_bias, &Oracle::hidden_bias}) {
            CHECK((fast.*part)[1] ==
                  doctest::Approx((slow.*part)[1] + (settings.empty() ? 0.1 : 0.5) * 1.95 * (gradient.*part)[1]));
        }
        CHECK(fast.sigma == slow.sigma);
    }
}
