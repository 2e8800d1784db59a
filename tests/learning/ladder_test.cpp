// The sampler ptt, and what climbs its ladder, against sums over all hidden states.
#include "support/measuring.hpp"
#include "support/oracle.hpp"
#include "trainer.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/abilities/review.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference.hpp>
#include <harmonium/inference/anchors.hpp>
#include <harmonium/inference/population.hpp>
#include <harmonium/machine/enumeration.hpp>
#include <harmonium/toolkit/inference.hpp>
#include <numeric>

using namespace harmonium;
using namespace harmonium::test;

namespace {

/// By the inference `annealing`, which has no rows to go by.
Batch annealed_samples(Session& session, const Rbm& rbm, int count, Random& random) {
    const Particles found = session.create<Inference>("annealing")->run({rbm}, {.samples = count}, random);
    Batch samples = batch_of(rbm, found.states.select(resample(found.log_weights, count, random)));
    rbm.draw_hidden(samples, random);
    return samples;
}

/// Noisy copies of three patterns, so far apart that no Gibbs chain of a good model moves between them.
struct Planted {
    static constexpr int width = 60;
    static constexpr std::array shares{0.62, 0.3, 0.08};
    Split split;

    /// Each cluster has its own third of the columns on.
    Planted() {
        constexpr int rows = 1000;
        std::vector<float> values(std::size_t{rows} * width);
        Random(1, "planted").fill_uniform(view_of(values));
        for (int index = 0; index < std::ssize(values); ++index) {
            const int place = index / width % 50;
            const int cluster = (place >= 31 ? 1 : 0) + (place >= 46 ? 1 : 0);
            values[index] = (values[index] < 0.1F) != (index % width / 20 == cluster) ? 1 : 0;
        }
        split = split_of(values, width);
    }

    static double share_gap(const std::vector<float>& rows) {
        std::array gaps = shares;
        for (auto row = rows.begin(); row != rows.end(); row += width) {
            const std::array on{std::reduce(row, row + 20), std::reduce(row + 20, row + 40),
                                std::reduce(row + 40, row + 60)};
            gaps.at(std::ranges::max_element(on) - on.begin()) -= width / static_cast<double>(rows.size());
        }
        return std::max(std::ranges::max(gaps), -std::ranges::min(gaps));
    }

    static double exact_share_gap(const Rbm& rbm) {
        Random random(1, "exact");
        return share_gap(check::exact_draws(rbm, 4000, random));
    }

    Rbm trained(Host& host, const Named& sampler, float rate, Result* diagnostics = nullptr) const {
        Rbm rbm = started_model(host, split, {"bernoulli"}, 6);
        Trainer trainer(host, rbm, split, {.sampler = sampler}, {.rate = rate});
        trainer.train(2000, true);
        if (diagnostics != nullptr) {
            *diagnostics = trainer.learner().sampler()->diagnostics();
        }
        return rbm;
    }
};

/// All hidden units are on together with about the odds exp(gain). That mode is far from the one with all of them off,
/// and light all the way from the base.
Rbm with_far_mode(Host& host, int hidden, float gain) {
    Rbm rbm = random_model(host, {80, hidden});
    const auto units = static_cast<float>(hidden);
    fill(host.backend(), rbm.parameters.weights, 8 / units);
    fill(host.backend(), rbm.parameters.visible, -4);
    fill(host.backend(), rbm.base.visible, -4);
    fill(host.backend(), rbm.parameters.hidden, (gain - 320) / units);
    fill(host.backend(), rbm.base.hidden, -30);
    return rbm;
}

bool warns_of(const Result& result, std::string_view phrase) {
    return std::ranges::any_of(result.warnings,
                               [&](const std::string& warning) { return warning.find(phrase) != std::string::npos; });
}

} // namespace

TEST_CASE("Bennett's ratio is exact where the weights are the two distributions themselves") {
    const Doubles first{0.3, 2, -1, 4};
    const Doubles second{5, 1, 0.5, -3};
    const auto normalised = [](Doubles log_weights) {
        const double log_z = log_sum_exp(log_weights);
        std::ranges::transform(log_weights, log_weights.begin(), [&](double own) { return std::exp(own - log_z); });
        return log_weights;
    };
    Doubles gaps(first.size());
    std::ranges::transform(first, second, gaps.begin(), std::minus());
    CHECK(bennett({gaps, normalised(first)}, {gaps, normalised(second)}) ==
          doctest::Approx(log_sum_exp(second) - log_sum_exp(first)).epsilon(1e-6));
}

TEST_CASE("ptt learns the shares of planted clusters, annealing samples them, and Gibbs chains do neither") {
    Session session = make_session(1);
    const Planted planted;
    Result diagnostics;
    Rbm rbm = planted.trained(session, {"ptt"}, 0.2F, &diagnostics);
    CHECK(diagnostics.warnings.empty());
    CHECK(Planted::exact_share_gap(rbm) < 0.08);
    CHECK(Planted::exact_share_gap(planted.trained(session, {"pcd"}, 0.2F)) > 0.15);

    Random random(1, "samples");
    CHECK(Planted::share_gap(annealed_samples(session, rbm, 2000, random).visible.to_host()) < 0.08);
    std::vector<float> singles;
    for (int draw = 0; draw < 100; ++draw) {
        std::ranges::copy(annealed_samples(session, rbm, 1, random).visible.to_host(), std::back_inserter(singles));
    }
    CHECK(Planted::share_gap(singles) < 0.15);

    Trainer(session, rbm, planted.split, {}).train(1);
    CHECK(rbm.rungs == nullptr);
}

TEST_CASE("the error of ladder covers the enumerated log Z, and is not idly wide") {
    Session session = make_session(1);
    const Planted planted;
    const Split few = planted.split.select(evenly_spaced(10, 1000));
    const Rbm clustered = planted.trained(session, {"ptt"}, 0.2F);
    const Rbm thinned = planted.trained(session, {"ptt", {{"rungs", "5"}}}, 0.2F);
    REQUIRE(thinned.rungs->rungs.size() == 5);
    const Rbm real = random_model(session, {Planted::width, 6, 0.3F, "gaussian"});
    for (const Rbm* rbm : {&clustered, &thinned, &real}) {
        constexpr int repeats = 60;
        const double truth = Oracle(*rbm).log_z();
        int covered = 0;
        double squares = 0;
        for (int seed = 1; seed <= repeats; ++seed) {
            const Result found = measured(session, "ladder", *rbm, few, {{"chains", "100"}, {"steps", "80"}}, seed);
            const double errors = (found.numbers.at("log_z") - truth) / found.numbers.at("stderr");
            covered += std::abs(errors) < 2 ? 1 : 0;
            squares += errors * errors / repeats;
        }
        MESSAGE("two standard errors hold the truth ", covered, " times in ", repeats, "; the true error is ",
                std::sqrt(squares), " of the stated one");
        CHECK(covered >= 0.85 * repeats);
        CHECK(std::sqrt(squares) > 0.4);
    }
}

TEST_CASE("a ladder serves a model from the middle of its run, and one that is given a label") {
    Session session = make_session(1);
    Split split = Planted().split;
    for (int row = 0; row < split.rows.count(); ++row) {
        split.classes.push_back(row % 50 < 31 ? 0 : 1);
    }
    Rbm rbm = labelled_model(session, {Planted::width, 6, 0.01F}, 2);
    Trainer trainer(session, rbm, split, {.sampler = {"ptt"}});
    trainer.train(150);
    Parameters early(rbm);
    early.assign(rbm.parameters);
    const auto rungs_then = rbm.rungs->rungs.size();
    trainer.train(1000, true);
    const auto check_log_z = [&](const Rbm& model) {
        const Result found = measured(session, "ladder", model, split);
        CHECK(found.warnings.empty());
        CHECK(found.numbers.at("stderr") < 0.2);
        CHECK(std::abs(found.numbers.at("log_z") - check::exact_log_z(model)) < 4 * found.numbers.at("stderr"));
    };
    check_log_z(rbm);
    check_log_z(given_label(rbm, 1));
    rbm.parameters.assign(early);
    check_log_z(rbm);
    CHECK(ladder_to(rbm).rungs.size() <= rungs_then + 2);
    CHECK(rbm.rungs->rungs.size() > rungs_then + 2);
}

TEST_CASE("ladder warns of chains that have not mixed, and of a mode that they have missed") {
    Session session = make_session(1);
    const Rbm rough = random_model(session, {60, 20, 1});
    CHECK(warns_of(measured(session, "ladder", rough, random_split(rough, 5), {{"steps", "2"}}), "have not mixed"));

    const Rbm rbm = with_far_mode(session, 2, 5);
    const Result found = measured(session, "ladder", rbm, split_of(std::vector<float>(80, 1), 80));
    REQUIRE(Oracle(rbm).log_z() - found.numbers.at("log_z") > 4);
    CHECK(warns_of(found, "missed a mode"));
    CHECK(warns_of(found, "no saved ladder"));
}

TEST_CASE("annealing finds a mode that is one hidden unit away, and that no sweep reaches") {
    Session session = make_session(1);
    const Rbm rbm = with_far_mode(session, 1, std::log(3.0F));
    Random random(1, "flips");
    const std::vector<float> hidden = annealed_samples(session, rbm, 2000, random).hidden.to_host();
    CHECK(std::reduce(hidden.begin(), hidden.end()) / 2000 == doctest::Approx(0.75).epsilon(0.03));
}

TEST_CASE("ptt goes back and warns when a mode grows that none of its chains visits") {
    Session session = make_session(1);
    Rbm rbm = with_far_mode(session, 2, -1);
    const Split split = split_of(std::vector<float>(std::size_t{50} * 80, 1), 80);
    Trainer trainer(session, rbm, split, {.sampler = {"ptt", {{"anchor_steps", "0"}}}, .statistics = {"plain"}},
                    {.frozen = {"weights", "visible.bias"}});
    trainer.train(700);
    const Result found = trainer.learner().sampler()->diagnostics();
    CHECK(found.numbers.at("lost_modes") > 0);
    CHECK(warns_of(found, "lost a mode"));
    // Unguarded, the mode would have gained 70 nats.
    CHECK(Oracle(rbm).log_hidden_weight(3) - Oracle(rbm).log_hidden_weight(0) < 3);
}

TEST_CASE("with anchors, ptt finds such a mode from the batch, and samples it") {
    Session session = make_session(1);
    Rbm rbm = with_far_mode(session, 2, -1);
    const Split split = split_of(std::vector<float>(std::size_t{50} * 80, 1), 80);
    Trainer trainer(session, rbm, split, {.sampler = {"ptt"}, .statistics = {"plain"}},
                    {.frozen = {"weights", "visible.bias"}});
    trainer.train(700);
    CHECK(trainer.learner().sampler()->diagnostics().numbers.at("lost_modes") == 0);
    Random random(1, "samples");
    const std::vector<float> hidden = annealed_samples(session, rbm, 200, random).hidden.to_host();
    CHECK(std::reduce(hidden.begin(), hidden.end()) / 400 > 0.95);
}

TEST_CASE("anchors find a far mode's weight, and count no state twice where they overlap") {
    Session session = make_session(1);
    const Rbm rbm = with_far_mode(session, 4, 2);
    Random random(1, "anchors");
    const std::vector<float> draws = check::exact_draws(rbm, 400, random);
    std::vector<Array<float>> anchors = find_anchors(rbm, Rows(view_of(draws, 400, 80)), random);
    REQUIRE(anchors.size() >= 2);
    const auto log_z_from = [&](std::span<const Array<float>> bases) {
        Batch chains(rbm, 1001);
        return log_sum_exp(anneal_from_anchors(rbm, bases, chains, 50, random));
    };
    const double exact = enumerated_log_z(rbm);
    CHECK(std::abs(log_z_from(anchors) - exact) < 0.05);
    const std::vector<float> first = anchors.front().to_host();
    anchors.emplace_back(session.backend()).assign(first);
    CHECK(std::abs(log_z_from(anchors) - exact) < 0.05);
    CHECK(log_z_from(std::span(anchors).first(1)) < exact - 0.1);

    std::vector<float> noise(draws.size());
    random.fill_normal(view_of(noise));
    CHECK(find_anchors(rbm, Rows(view_of(noise, 400, 80)), random).empty());
}

TEST_CASE("ptt halves a rate that is far too high, warns, and still learns; past all help it stops") {
    Session session = make_session(1);
    const Planted planted;
    Result diagnostics;
    const Rbm rbm = planted.trained(session, {"ptt"}, 1000, &diagnostics);
    CHECK(diagnostics.numbers.at("halvings") >= 10);
    CHECK(warns_of(diagnostics, "of the optimizer's rate"));
    const auto likelihood = [&](const Rbm& model) {
        return measured(session, "exact", model, planted.split).numbers.at("value");
    };
    CHECK(likelihood(rbm) > likelihood(planted.trained(session, {"ptt"}, 0.2F)) - 2);
    CHECK_THROWS_WITH_AS(planted.trained(session, {"ptt"}, 1e20F), doctest::Contains("in a row"), RunError);
}

TEST_CASE("an update that is taken back leaves neither a step nor momentum") {
    Session session = make_session(1);
    const Planted planted;
    Rbm rbm = started_model(session, planted.split, {"bernoulli"}, 6);
    const std::vector<float> before = rbm.parameters.weights.to_host();
    Trainer trainer(session, rbm, planted.split, {.sampler = {"ptt"}, .optimizer = {"sgd", {{"momentum", "0.9"}}}},
                    {.rate = 1000});
    trainer.train(1);
    CHECK(largest_gap(rbm.parameters.weights.to_host(), Doubles(before.begin(), before.end())) == 0);
    CHECK(dynamic_cast<const UpdateReview&>(*trainer.learner().sampler()).rate_factor() == 0.5F);
    Tensors saved;
    State::saving(saved).field("learner", trainer.learner());
    CHECK(std::ranges::all_of(saved.at("learner.optimizer.velocity.weights").bytes,
                              [](std::byte byte) { return byte == std::byte{0}; }));
}
