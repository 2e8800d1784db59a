// Changes of one cell and the pseudo-likelihood on layers of several groups, against whole free energies.
#include "support/measuring.hpp"
#include "tools/check/exam.hpp"

#include <cmath>
#include <harmonium/toolkit/detail/changes.hpp>

using namespace harmonium;
using namespace harmonium::test;

namespace {

using Cells = std::vector<float>;

/// Variables of 3, 1 and 2 classes among spins and bits, and perhaps real ones.
Rbm table_model(Host& host, const std::string& hidden, float weights, bool with_reals) {
    std::vector visible{
        make_group(host, "spins", "spin", 2), make_group(host, "threes", "categorical", 6, {{"classes", "3"}}),
        make_group(host, "ones", "categorical", 2, {{"classes", "1"}}), make_group(host, "bits", "bernoulli", 2),
        make_group(host, "twos", "softmax", 2, {{"classes", "2"}})};
    if (with_reals) {
        visible.insert(visible.begin() + 1, make_group(host, "reals", "gaussian", 2));
    }
    Rbm rbm(host.backend(), Layer(visible), Layer({make_group(host, "hidden", hidden, 4)}));
    randomize(rbm, weights, 1);
    return rbm;
}

Batch table_rows(const Rbm& rbm, int count) {
    Batch batch(rbm, count);
    Random random(2, "rows");
    rbm.draw_base(batch, random);
    rbm.update_means(batch);
    return batch;
}

Split table_split(const Batch& batch) {
    const Cells values = batch.visible.to_host();
    Split split{.origin = "test rows", .rows = Rows(batch.visible.cols())};
    split.rows.append(view_of(values, batch.rows(), batch.visible.cols()));
    return split;
}

double whole_free_energy(const Rbm& rbm, const Cells& row) {
    Batch batch(rbm, 1);
    Array<double> energy(rbm.backend(), 1);
    batch.visible.assign(row);
    rbm.update_inputs(batch);
    rbm.free_energy(batch, {energy});
    return energy.to_host()[0];
}

/// F(x) - F(x') for each unit, and the pseudo-likelihood that follows from them.
std::pair<std::vector<double>, double> by_rewriting(const Rbm& rbm, const Cells& row) {
    std::vector<double> changes(row.size());
    double pseudo_likelihood = 0;
    for (const Group& group : rbm.visible().groups()) {
        const Support support = group.unit->support();
        const int block = group.unit->block(group.size);
        for (int first = group.first; support.values == 2 && first < group.first + group.size; first += block) {
            std::vector<double> log_odds(support.one_hot ? 0 : 1);
            for (int unit = first; unit < first + block; ++unit) {
                Cells changed = row;
                std::fill_n(changed.begin() + first, block, 0.0F);
                changed[unit] = support.one_hot ? 1 : support.low + support.high - row[unit];
                changes[unit] = whole_free_energy(rbm, row) - whole_free_energy(rbm, changed);
                log_odds.push_back(changes[unit]);
            }
            pseudo_likelihood -= log_sum_exp(log_odds);
        }
    }
    return {changes, pseudo_likelihood};
}

Cells cells_of(const Batch& batch, int row) { return download(batch.visible.backend(), batch.visible.view().row(row)); }

} // namespace

TEST_CASE("a cell's change is the difference of two free energies, and 0 where there is none") {
    Session session = make_session();
    for (const char* hidden : {"bernoulli", "gaussian", "drelu", "poisson", "categorical"}) {
        CAPTURE(std::string(hidden));
        const Rbm rbm = table_model(session, hidden, 0.3F, true);
        const Batch batch = table_rows(rbm, 5);
        Array<float> changes(session.backend(), batch.rows(), rbm.visible().size());
        fill(session.backend(), changes, NAN);
        cell_changes(rbm, batch, changes);
        for (int row = 0; row < batch.rows(); ++row) {
            const Cells actual = download(session.backend(), changes.view().row(row));
            const std::vector<double> expected = by_rewriting(rbm, cells_of(batch, row)).first;
            for (std::size_t unit = 0; unit < actual.size(); ++unit) {
                CHECK(actual[unit] == doctest::Approx(expected[unit]).epsilon(5e-5));
                CHECK((expected[unit] != 0 || (actual[unit] == 0 && !std::signbit(actual[unit]))));
            }
        }
    }
}

TEST_CASE("the pseudo-likelihood of categories, bits and spins is the sum of their conditionals") {
    Session session = make_session();
    for (const auto& [hidden, weights] : {std::pair{"bernoulli", 0.5F}, {"bernoulli", 60.0F}, {"drelu", 0.5F}}) {
        const Rbm rbm = table_model(session, hidden, weights, false);
        const Batch batch = table_rows(rbm, 5);
        double expected = 0;
        for (int row = 0; row < batch.rows(); ++row) {
            expected += by_rewriting(rbm, cells_of(batch, row)).second / batch.rows();
        }
        CHECK(measured(session, "pseudo_likelihood", rbm, table_split(batch)).numbers.at("value") ==
              doctest::Approx(expected).epsilon(1e-5));
    }
}

TEST_CASE("its gradient agrees with finite differences") {
    Session session = make_session(1);
    for (const char* hidden : {"bernoulli", "gaussian", "drelu", "poisson", "categorical"}) {
        CAPTURE(std::string(hidden));
        Rbm rbm = table_model(session, hidden, 0.3F, false);
        Batch batch = table_rows(rbm, 7);
        const Split split = table_split(batch);
        const auto estimator = session.create<Estimator>("pseudo_likelihood");
        const auto statistics = session.create<Statistics>("plain");
        auto& objective = dynamic_cast<Objective&>(*estimator);
        Random random(1, "unused");
        Update update{rbm, batch, nullptr, *statistics, random};
        Parameters gradient(rbm);
        objective.start(rbm);
        // Twice, so that anything which piles up shows.
        objective.gradient(update, gradient);
        objective.gradient(update, gradient);
        CHECK_NOTHROW(check::compare_gradient(
            rbm, gradient, [&] { return measured(session, "pseudo_likelihood", rbm, split).numbers.at("value"); }));
    }
}

TEST_CASE("flips refuse what they cannot take by name") {
    Session session = make_session();
    const auto refused = [&](const char* estimator, const Rbm& rbm) {
        return refusal([&] { measured(session, estimator, rbm, table_split(table_rows(rbm, 3))); });
    };
    CHECK_MENTIONS(refused("pseudo_likelihood", table_model(session, "bernoulli", 1, true)), "these are gaussian");
    CHECK_MENTIONS(refused("pseudo_likelihood", random_model(session, {3, 2, 1, "poisson"})), "these are poisson");
    CHECK_MENTIONS(refused("ratio_matching", random_model(session, {3, 2, 1, "categorical"})),
                   "these are categorical; use pseudo_likelihood");
}
