// The gauges of categorical and drelu units.
#include "trainer.hpp"

#include <cmath>
#include <harmonium/machine/enumeration.hpp>
#include <harmonium/toolkit/detail/start.hpp>
#include <numeric>

using namespace harmonium;
using namespace harmonium::test;

namespace {

Group triples(Host& host, const char* role, int size) {
    return make_group(host, role, "categorical", size, {{"classes", "3"}});
}

/// Two variables of three classes and two bits, under these hidden groups.
Rbm gauged_model(Host& host, std::vector<Group> hidden) {
    Rbm rbm(host.backend(), Layer({triples(host, "visible", 6), make_group(host, "bits", "bernoulli", 2)}),
            Layer(std::move(hidden)));
    randomize(rbm, 0.6F, 1);
    return rbm;
}

Split drawn_rows(const Rbm& rbm, int count) {
    Random random(5, "rows");
    return split_of(check::exact_draws(rbm, count, random), rbm.visible().size());
}

/// log p of every state of the visible side.
std::vector<double> all_log_probabilities(const Rbm& rbm) {
    VisibleStates states(rbm);
    std::vector<double> values = download(rbm.backend(), states.load(rbm, 0));
    const double log_z = log_sum_exp(values);
    std::ranges::transform(values, values.begin(), [log_z](double value) { return value - log_z; });
    return values;
}

void check_same_distribution(const Rbm& rbm, const std::vector<double>& before) {
    const std::vector<double> after = all_log_probabilities(rbm);
    for (std::size_t state = 0; state < after.size(); ++state) {
        CHECK(after[state] == doctest::Approx(before[state]).epsilon(2e-5));
    }
}

/// The largest sum of three neighbours along the rows, among the first six columns.
double largest_class_sum(const Array<float>& values) {
    const std::vector<float> all = download(values.backend(), values.view().col_range(0, 6));
    double largest = 0;
    for (auto first = all.begin(); first != all.end(); first += 3) {
        largest = std::max(largest, std::abs(std::accumulate(first, first + 3, 0.0)));
    }
    return largest;
}

double visible_gauge_error(const Rbm& rbm) {
    return std::max(largest_class_sum(rbm.transposed().parameters.weights), largest_class_sum(rbm.parameters.visible));
}

/// Each hidden unit's variance over a split's rows, from draws.
std::vector<double> drawn_variances(const Rbm& rbm, const Split& split) {
    Moments moments(rbm.hidden().size());
    Random random(1, "hidden");
    BatchLoader(rbm.backend(), split).for_each_batch(rbm, [&](int /*first*/, Batch& batch) {
        rbm.draw_hidden(batch, random);
        const std::vector<float> states = batch.hidden.to_host();
        moments.add(view_of(states, batch.rows(), batch.hidden.cols()));
    });
    return moments.variance;
}

} // namespace

TEST_CASE("the zero-sum gauge changes no probability, whatever the hidden units") {
    Session session = make_session();
    Rbm rbm =
        gauged_model(session, {triples(session, "hidden", 6), make_group(session, "normals", "gaussian", 2),
                               make_group(session, "spins", "spin", 1), make_group(session, "counts", "poisson", 1)});
    const std::vector<double> before = all_log_probabilities(rbm);
    REQUIRE(visible_gauge_error(rbm) > 0.1);
    Gauges(rbm).fix();
    check_same_distribution(rbm, before);
    CHECK(visible_gauge_error(rbm) < 1e-5);
    CHECK(largest_class_sum(rbm.parameters.weights) < 1e-5);
    CHECK(largest_class_sum(rbm.parameters.hidden) < 1e-5);
}

TEST_CASE("in a deep machine it leaves the weights at 0 that skip a layer") {
    Session session = make_session();
    const auto layer = [&](int depth) {
        Group group = make_group(session, text("hidden", depth), "bernoulli", 2);
        group.depth = depth;
        return group;
    };
    Rbm rbm(session.backend(), Layer({triples(session, "visible", 6), layer(2)}), Layer({layer(1), layer(3)}));
    randomize(rbm, 0.6F, 1);
    const Matrix skipping = rbm.parameters.weights.view().row_range(0, 6).col_range(2, 2);
    fill(session.backend(), skipping, 0);
    const std::vector<double> before = all_log_probabilities(rbm);
    Gauges(rbm).fix();
    check_same_distribution(rbm, before);
    CHECK(visible_gauge_error(rbm) < 1e-5);
    CHECK(download(session.backend(), skipping) == std::vector<float>(12));
}

TEST_CASE("a model starts in the zero-sum gauge and stays in it, except where that would move a frozen parameter") {
    Session session = make_session();
    const Rbm teacher = gauged_model(session, {make_group(session, "hidden", "bernoulli", 3)});
    const Split split = drawn_rows(teacher, 200);
    Rbm fresh(session.backend(), teacher.visible(), teacher.hidden());
    initialize(fresh, visible_moments(fresh, split), {.weights = 0.3}, Random(1, "start"));
    CHECK(visible_gauge_error(fresh) < 1e-5);
    CHECK(fresh.parameters.hidden.to_host() == std::vector<float>(3));
    Trainer(session, fresh, split, {.statistics = {"plain"}, .optimizer = {"adam"}},
            penalized(session, {"l1b", {{"weight", "0.1"}}}))
        .train(20);
    CHECK(visible_gauge_error(fresh) < 1e-5);

    for (const auto& [name, part] :
         {std::pair{"hidden.bias", &Parameters::hidden}, std::pair{"visible.bias", &Parameters::visible},
          std::pair{"weights", &Parameters::weights}}) {
        Rbm rbm = teacher.clone();
        Trainer(session, rbm, split, {}, {.frozen = {name, "bits.weights", "bits.bias"}}).train(5);
        CHECK((rbm.parameters.*part).to_host() == (teacher.parameters.*part).to_host());
    }
}

TEST_CASE("drelu's gauge brings the hidden variances to 1 and changes no probability") {
    Session session = make_session();
    Rbm rbm = gauged_model(session, {make_group(session, "hidden", "drelu", 3)});
    fill(session.backend(), rbm.parameters.hidden.view().row_range(2, 2), 0.3F);
    const Split split = drawn_rows(rbm, 4000);
    const std::vector<double> before = all_log_probabilities(rbm);
    REQUIRE(std::ranges::max(drawn_variances(rbm, split)) > 1.5);
    Trainer(session, rbm, split, {.batch = 500}, {.rate = 0}).train(120);
    check_same_distribution(rbm, before);
    for (const double variance : drawn_variances(rbm, split)) {
        CHECK(variance == doctest::Approx(1).epsilon(0.05));
    }
}
