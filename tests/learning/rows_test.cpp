// Row weights, clamped units, groups and indices, each against a sum over all states of the energy.
#include "support/states.hpp"
#include "tools/check/exam.hpp"
#include "trainer.hpp"

#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/enumeration.hpp>
#include <harmonium/machine/gaussian.hpp>
#include <harmonium/toolkit/deep.hpp>
#include <harmonium/toolkit/detail/start.hpp>
#include <harmonium/toolkit/inference.hpp>

using namespace harmonium;
using namespace harmonium::test;

namespace {

/// Every sampler, with its bias turned off where it has a switch.
std::vector<Named> every_sampler(Session& session) {
    std::vector<Named> samplers;
    for (const Entry& entry : session.registry().list(Kind::sampler)) {
        samplers.push_back({entry.name(), entry.name() == "pmcmc" ? Settings{{"max_temperature", "1"}} : Settings{}});
    }
    return samplers;
}

/// Bits, the label, spins and an indexed category, under bits and spins.
Rbm mixed_model(Host& host, bool indexed = true) {
    Group category = make_group(host, "kind", "softmax", 3);
    category.indexed = indexed;
    Rbm rbm(host.backend(),
            Layer({make_group(host, "visible", "bernoulli", 1), make_group(host, "label", "softmax", 2),
                   make_group(host, "spins", "spin", 1), category}),
            Layer({make_group(host, "hidden", "bernoulli", 2), make_group(host, "more", "spin", 1)}));
    randomize(rbm, 0.8F, 4);
    return rbm;
}

Rbm deep_model(Host& host) {
    const auto layer = [&](int depth, int size) {
        Group group = make_group(host, depth == 0 ? "visible" : text("hidden", depth), "bernoulli", size);
        group.depth = depth;
        return group;
    };
    Rbm rbm(host.backend(), Layer({layer(0, 3), layer(2, 2)}), Layer({layer(1, 3), layer(3, 2)}));
    randomize(rbm, 1, 5);
    fill(host.backend(), rbm.parameters.weights.view().row_range(0, 3).col_range(3, 2), 0);
    return rbm;
}

/// The mean direction of many updates that leave the model as it is.
Parameters mean_direction(Host& host, const Rbm& start, const Split& split, const Method& method, int updates,
                          TrainingConfig controls = {}) {
    Rbm rbm = start.clone();
    controls.rate = 0;
    controls.chains = 240;
    Trainer trainer(host, rbm, split, method, std::move(controls));
    trainer.train(updates / 10);
    Parameters mean(rbm);
    for (int update = 0; update < updates; ++update) {
        trainer.train(1);
        mean.combine(1, mean, 1.0F / static_cast<float>(updates), trainer.learner().direction());
    }
    return mean;
}

double gap_between(const Parameters& first, const Parameters& second) {
    double gap = 0;
    for (const auto field : {&Parameters::weights, &Parameters::visible, &Parameters::hidden}) {
        const std::vector<float> values = (second.*field).to_host();
        gap = std::max(gap, largest_gap((first.*field).to_host(), Doubles(values.begin(), values.end())));
    }
    return gap;
}

/// Four rows with the weights 3, 0, 1 and 2, and the six rows that those stand for.
struct Weighted {
    Split weighted = split_of({1, 0, 0, 1, 1, 1, 0, 1, 0, 0, 1, 1}, 3);
    Split copies;

    Weighted() {
        weighted.classes = {0, 1, 1, 0};
        copies = weighted.select(std::vector{0, 0, 0, 2, 3, 3});
        weighted.weights = {3, 0, 1, 2};
    }
};

/// The share of each visible state among the samples of every second chain, from `first` on.
std::map<Doubles, double> sampled_shares(Sampler& sampler, const Rbm& rbm, int first, Random& random) {
    constexpr int steps = 300;
    const Parameters no_direction(rbm);
    std::map<Doubles, double> shares;
    for (int step = -50; step < steps; ++step) {
        const Batch& samples = sampler.advance(rbm, nullptr, random).batch;
        const std::vector<float> values = samples.visible.to_host();
        const ConstMatrix states = view_of(values, samples.rows(), rbm.visible().size());
        for (int chain = first; step >= 0 && chain < states.rows; chain += 2) {
            shares[Doubles(states.row(chain).data, states.row(chain).data + states.cols)] += 2.0 / states.rows / steps;
        }
        sampler.after_update({rbm, no_direction, 0}, random);
    }
    return shares;
}

double total_variation(std::map<Doubles, double> first, const std::map<Doubles, double>& second) {
    for (const auto& [state, share] : second) {
        first[state] -= share;
    }
    double sum = 0;
    for (const auto& entry : first) {
        sum += std::abs(entry.second) / 2;
    }
    return sum;
}

} // namespace

TEST_CASE("a weight of 2 is two copies and a weight of 0 is no row, under every objective that takes weights") {
    Session session = make_session();
    const Weighted rows;
    const Rbm plain = random_model(session, {3, 2});
    Rbm labelled(session.backend(),
                 Layer({make_group(session, "visible", "bernoulli", 3), make_group(session, "label", "softmax", 2)}),
                 plain.hidden());
    randomize(labelled, 0.7F, 2);
    for (const std::string objective : {"exact", "pseudo_likelihood", "ratio_matching", "discriminative"}) {
        // A damping below 1 would magnify the gradient's rounding errors.
        for (const Named& statistics :
             {Named{"plain"}, Named{"centered"}, Named{"enhanced"}, Named{"natural", {{"damping", "1"}}}}) {
            INFO(objective, " with ", statistics.type);
            const Rbm& rbm = objective == "discriminative" ? labelled : plain;
            const auto direction = [&](const Split& split) {
                return mean_direction(session, rbm, split,
                                      {.statistics = statistics, .batch = split.rows.count(), .estimator = {objective}},
                                      1, penalized(session, {"sparsity", {{"target", "0.1"}}}));
            };
            CHECK(gap_between(direction(rows.weighted), direction(rows.copies)) < 1e-6);
        }
    }
}

TEST_CASE("weighted rows give the enumerated gradient under every sampler, in batches of unequal weight") {
    Session session = make_session();
    const Weighted rows;
    Rbm rbm = random_model(session, {3, 2, 1});
    const Parameters exact =
        mean_direction(session, rbm, rows.weighted, {.statistics = {"plain"}, .batch = 2, .estimator = {"exact"}}, 2);
    const std::vector<float> copies = dense(rows.copies.rows);
    CHECK_NOTHROW(check::compare_gradient(rbm, exact, [&] {
        const Oracle oracle(rbm);
        return -oracle.mean_free_energy(copies) - oracle.log_z();
    }));
    for (const Named& sampler : every_sampler(session)) {
        INFO(sampler.type);
        const Parameters found = mean_direction(session, rbm, rows.weighted, {sampler, {"plain"}, {"sgd"}, 2}, 600);
        // The chains of cd start at the rows, so its answer is its own on the copies.
        CHECK(gap_between(found, sampler.type == "cd"
                                     ? mean_direction(session, rbm, rows.copies, {sampler, {"plain"}, {"sgd"}, 6}, 600)
                                     : mean_direction(session, rbm, rows.copies,
                                                      {.statistics = {"plain"}, .batch = 6, .estimator = {"exact"}},
                                                      1)) < 0.01);
    }
}

TEST_CASE("a phase's weights may be negative") {
    Session session = make_session();
    Rbm rbm = random_model(session, {3, 2, 0.5F, "gaussian"});
    const Split split = random_split(rbm, 3);
    const std::vector<float> weights{2.5F, -1, 1.5F};
    Batch batch(rbm, 3);
    BatchLoader(session.backend(), split).load(rbm, 0, 3, batch);
    batch.weights.assign(weights);
    rbm.update_means(batch);
    Parameters gradient(rbm);
    FreeEnergyGradient(session.backend()).sum(gradient, {{.phase = {rbm, batch}, .weight = 1.0F / 3}});
    const std::vector<float> values = dense(split.rows);
    CHECK_NOTHROW(check::compare_gradient(rbm, gradient, [&] {
        double sum = 0;
        for (std::size_t row = 0; row < 3; ++row) {
            sum -= weights[row] * Oracle(rbm).mean_free_energy(std::span(values).subspan(3 * row, 3));
        }
        return sum / 3;
    }));
}

TEST_CASE("measures and the start count rows by their weights") {
    Session session = make_session();
    const Weighted rows;
    const Rbm rbm = random_model(session, {3, 2});
    for (const char* name : {"exact", "free_energy", "reconstruction", "pseudo_likelihood", "bound"}) {
        const auto value = [&](const Split& split) {
            const auto estimator = session.create<Estimator>(name);
            Random random(1, "measure");
            BatchLoader loader(session.backend(), split);
            dynamic_cast<Measure&>(*estimator).prepare(rbm, random);
            return dynamic_cast<Measure&>(*estimator).measure(rbm, loader, random).numbers.at("value");
        };
        CHECK(value(rows.weighted) == doctest::Approx(value(rows.copies)));
    }
    const Moments weighted = visible_moments(rbm, rows.weighted);
    const Moments copies = visible_moments(rbm, rows.copies);
    CHECK(weighted.count == copies.count);
    for (int col = 0; col < 3; ++col) {
        CHECK(weighted.mean[col] == doctest::Approx(copies.mean[col]));
        CHECK(weighted.variance[col] == doctest::Approx(copies.variance[col]));
    }
}

TEST_CASE("every sampler draws a model of many groups, and its conditionals where units are clamped") {
    Session session = make_session();
    const Rbm rbm = mixed_model(session);
    const States all(rbm);
    // The even chains hold the bit and the category, and the odd ones the label.
    const std::vector<float> values{1, 1, 0, 1, 0, 0, 1, 0, 0, 1, 1, 1, 0, 0};
    const std::vector<float> masks{1, 0, 0, 0, 1, 1, 1, 0, 1, 1, 0, 0, 0, 0};
    Batch given(rbm, 2);
    given.visible.assign(view_of(values, 2, 7));
    given.clamped.assign(view_of(masks, 2, 7));
    for (const Named& named : every_sampler(session)) {
        INFO(named.type);
        Random random(1, "chains");
        const auto sampler = session.create<Sampler>(named.type, named.settings);
        sampler->start(rbm, 400, random);
        CHECK(total_variation(sampled_shares(*sampler, rbm, 0, random), all.conditional({}, {})) < 0.03);
        if (named.type == "ptt") {
            CHECK_MENTIONS(refusal([&] { sampler->clamp(rbm, given, random); }), "ptt cannot honour clamped units");
            continue;
        }
        sampler->clamp(rbm, given, random);
        for (const int row : {0, 1}) {
            const auto exact =
                all.conditional(std::span(values).subspan(7 * row, 7), std::span(masks).subspan(7 * row, 7));
            const auto found = sampled_shares(*sampler, rbm, row, random);
            CHECK(found.size() == exact.size());
            CHECK(total_variation(found, exact) < 0.03);
        }
    }
}

TEST_CASE("categories as indices are scored, trained and written back as their one-hot rows are") {
    Session session = make_session();
    Split indices = split_of({1, -1, 2, 0, 1, 0, 1, 1, 1, 0, -1, 2}, 3);
    Split one_hot = split_of({1, -1, 0, 0, 1, 0, 1, 1, 0, 0, 1, 1, 0, 1, 0, 0, -1, 0, 0, 1}, 5);
    indices.classes = one_hot.classes = {0, 1, 1, 0};
    Rbm rbm = mixed_model(session);
    BatchLoader loader(session.backend(), indices);
    const States all(rbm);
    double joint = 0;
    for (const Doubles& state : std::vector<Doubles>{
             {1, 1, 0, -1, 0, 0, 1}, {0, 0, 1, 1, 1, 0, 0}, {1, 0, 1, 1, 0, 1, 0}, {0, 1, 0, -1, 0, 0, 1}}) {
        joint += std::log(all.conditional({}, {}).at(state)) / 4;
    }
    CHECK(log_likelihood(rbm, loader, enumerated_log_z(rbm)).numbers.at("joint") == doctest::Approx(joint));

    for (const Named& sampler : every_sampler(session)) {
        const auto trained = [&](bool indexed) {
            Rbm model = mixed_model(session, indexed);
            Trainer(session, model, indexed ? indices : one_hot, {.sampler = sampler, .batch = 4},
                    penalized(session, {"sparsity", {{"target", "0.2"}}}))
                .train(5);
            return model.parameters.weights.to_host();
        };
        CHECK(trained(true) == trained(false));
    }
    Batch batch(rbm, 4);
    loader.load(rbm, 0, 4, batch);
    Rows back(3);
    append_data(back, rbm, batch.visible);
    CHECK(dense(back) == dense(indices.rows));
    CHECK_MENTIONS(refusal([&] { require_in_range(rbm, split_of({1, 1, 3}, 3)); }),
                   "column 3 is 3, but its categories");
    CHECK_MENTIONS(refusal([&] { require_in_range(rbm, split_of({1, 2, 0}, 3)); }), "column 2 is 2, but spin");
}

TEST_CASE("a deep machine's likelihood is the enumerated one, and each step of mean field raises a bound under it") {
    Session session = make_session();
    const Rbm rbm = deep_model(session);
    const States all(rbm);
    const Split split = split_of({0, 0, 0, 1, 0, 1, 0, 1, 1}, 3);
    BatchLoader loader(session.backend(), split);
    const Doubles energies = marginal_free_energies(rbm, loader);
    const std::vector<float> rows = dense(split.rows);
    Doubles last(3, -HUGE_VAL);
    for (const int steps : {1, 2, 3, 30}) {
        const Doubles bounds = mean_field_bounds(rbm, loader, steps);
        for (std::size_t row = 0; row < 3; ++row) {
            const double truth = all.log_weight_of(std::span(rows).subspan(3 * row, 3));
            CHECK(-energies[row] == doctest::Approx(truth));
            CHECK(bounds[row] > last[row] - 1e-5);
            CHECK(bounds[row] < truth);
            CHECK((steps < 30 || bounds[row] > truth - 0.5));
        }
        last = bounds;
    }
    CHECK(parameter_names(rbm) == std::vector<std::string>{"weights", "hidden2.weights", "hidden3.weights",
                                                           "visible.bias", "hidden2.bias", "hidden1.bias",
                                                           "hidden3.bias"});
}

TEST_CASE("a plugin is refused by name for what it has not declared") {
    Session session(
        {.plugin_path = {own_prefix() / "bare-plugins", own_prefix() / "frozen" / "0.2"}, .threads = 1, .quiet = true});
    const Weighted rows;
    Rbm rbm = random_model(session, {3, 2});
    const auto train = [&](Rbm& model, const Split& split, const Method& method) {
        return refusal([&] { Trainer(session, model, split, method).train(1); });
    };
    CHECK_MENTIONS(train(rbm, rows.weighted, {.sampler = {"bare_sampler"}, .batch = 4}),
                   "bare_sampler cannot honour row weights");
    CHECK_MENTIONS(train(rbm, rows.weighted, {.statistics = {"frozen_statistics"}, .batch = 4}),
                   "frozen_statistics cannot honour row weights");
    CHECK_MENTIONS(train(rbm, rows.weighted, {.batch = 4, .estimator = {"bare_estimator"}}),
                   "bare_estimator cannot honour row weights");
    Rbm deep = deep_model(session);
    CHECK_MENTIONS(train(deep, rows.copies, {.batch = 6, .estimator = {"bare_estimator"}}),
                   "bare_estimator cannot honour the upper layers");
    CHECK(train(deep, rows.copies, {.sampler = {"bare_sampler"}, .batch = 6}) == "(no error)");
    Random random(1, "chains");
    CHECK_MENTIONS(refusal([&] { session.create<Sampler>("bare_sampler")->clamp(rbm, Batch(rbm, 1), random); }),
                   "bare_sampler cannot honour clamped units");
}

TEST_CASE("the SDK tells Gaussian units from all others") {
    Session session = make_session();
    for (const Entry& entry : session.registry().list(Kind::unit)) {
        CHECK(is_gaussian(session.backend(), make_group(session, "visible", entry.name(), 2)) ==
              (entry.name() == "gaussian"));
    }
}
