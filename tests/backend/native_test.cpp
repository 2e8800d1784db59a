// The native sweep and update of the cpu back end, held against the general kernels and against enumeration.
#include "rig.hpp"

#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/detail/start.hpp>

using namespace harmonium;
using namespace harmonium::test;

namespace {

struct Units {
    std::string type;
    int size;
    int classes = 0;
};

struct Sides {
    std::vector<Units> visible;
    std::vector<Units> hidden;

    std::string description() const {
        return text(visible.size(), " groups from ", visible.front().size, " ", visible.front().type, " x ",
                    hidden.front().size, " ", hidden.front().type);
    }
};

/// Groups that begin and end inside vectors and words, and variables that are wider than both.
std::vector<Sides> odd_sides() {
    return {{{{"bernoulli", 1}}, {{"bernoulli", 1}}},
            {{{"bernoulli", 131}}, {{"bernoulli", 67}}},
            {{{"spin", 64}}, {{"spin", 33}}},
            {{{"softmax", 21 * 19, 21}}, {{"bernoulli", 9}}},
            {{{"spin", 13}, {"categorical", 15, 3}, {"bernoulli", 70}, {"softmax", 71, 71}}, {{"spin", 130}}},
            {{{"bernoulli", 37}}, {{"softmax", 10, 5}, {"spin", 3}, {"bernoulli", 55}}}};
}

std::unique_ptr<Session> native_session() { return target_session(2, {{"precision", "fixed16"}}); }

Rbm machine_of(Session& session, const Sides& sides, float weights) {
    const auto layer = [&](const std::vector<Units>& list, const char* role) {
        std::vector<Group> groups;
        for (const Units& units : list) {
            const Settings settings = units.classes > 0 ? Settings{{"classes", text(units.classes)}} : Settings{};
            groups.push_back({groups.empty() ? role : text(role, groups.size()), units.type,
                              session.create<Unit>(units.type, settings), units.size});
        }
        return Layer(groups);
    };
    Rbm rbm(session.backend(), layer(sides.visible, "visible"), layer(sides.hidden, "hidden"));
    randomize(rbm, weights, 1);
    rbm.base.visible.assign(random_values(rbm.visible().size(), 2));
    rbm.base.hidden.assign(random_values(rbm.hidden().size(), 3));
    return rbm;
}

Chains chains_of(const Rbm& rbm, int count) {
    Random random(1, "start");
    Chains chains(rbm.backend());
    chains.start(rbm, count, random);
    return chains;
}

Doubles read(const Array<float>& array) { return doubles_of(array.backend(), array.view()); }

template <class Work> void natively(const Rbm& rbm, const Work& work) {
    in_pass(rbm.backend(), rbm.fixed_pass(Pass::for_proposals), work);
}

/// The largest gap between a column's mean state and its mean by the unit itself, in standard errors.
double largest_miss(const Layer& layer, const Array<float>& states, const std::vector<float>& means) {
    const Doubles drawn = read(states);
    double largest = 0;
    for (const Group& group : layer.groups()) {
        const double low = group.unit->support().low;
        for (int col = group.first; col < group.first + group.size; ++col) {
            double gap = 0;
            double variance = 1; // keeps a rare unit's count near enough to a normal one
            for (std::size_t at = col; at < drawn.size(); at += layer.size()) {
                gap += drawn[at] - means[at];
                variance += (means[at] - low) * (1 - means[at]);
            }
            largest = std::max(largest, std::abs(gap) / std::sqrt(variance));
        }
    }
    return largest;
}

/// The units' means at each row's β, as those at β = 1 of other inputs.
std::vector<float> tempered_means(const Layer& layer, const Array<float>& parameters, const Array<float>& base,
                                  ConstMatrix inputs, const std::vector<float>& betas) {
    Backend& backend = parameters.backend();
    std::vector<float> values = download(backend, inputs);
    const std::vector<float> own = parameters.to_host();
    const std::vector<float> far = base.to_host();
    for (std::size_t at = 0; at < values.size(); ++at) {
        const float beta = betas[at / own.size()];
        values[at] = beta * values[at] + (1 - beta) * (far[at % own.size()] - own[at % own.size()]);
    }
    Array<float> tempered(backend);
    Array<float> means(backend, inputs.rows, inputs.cols);
    tempered.assign(view_of(values, inputs.rows, inputs.cols));
    layer.cumulant(1, parameters, tempered, means);
    return means.to_host();
}

} // namespace

TEST_SUITE("native" * doctest::skip(target_is_device())) {

    TEST_CASE("inputs are those of floats but for rounding, and the same by flips as anew") {
        const auto session = native_session();
        std::vector<Sides> all = odd_sides();
        all.push_back({{{"ordinal", 6 * 7, 6}}, {{"bernoulli", 20}}});
        all.push_back({{{"bernoulli", 4100}}, {{"spin", 5}}});
        all.push_back({{{"spin", 3}}, {{"bernoulli", 65'400}}});
        for (const Sides& sides : all) {
            INFO(sides.description());
            const Rbm rbm = machine_of(*session, sides, 0.2F);
            Chains chains = chains_of(rbm, rbm.hidden().size() > 1000 ? 3 : 70);
            Random random(2, "sweeps");
            natively(rbm, [&] {
                for (int sweep = 0; sweep < 5; ++sweep) {
                    chains.sweep(rbm, random);
                }
            });
            const Doubles by_flips = read(chains.inputs);
            natively(rbm, [&] { rbm.update_inputs(chains); });
            CHECK(read(chains.inputs) == by_flips);
            natively(rbm, [&] { rbm.update_means(chains); });
            const Doubles means = read(chains.means);
            rbm.update_means(chains);
            check_close(means, read(chains.means), 3e-6);
            rbm.update_inputs(chains);
            CHECK((read(chains.inputs) != by_flips || rbm.visible().size() == 1));
            check_close(by_flips, read(chains.inputs), 4e-4 * std::sqrt(rbm.visible().size()));
        }
    }

    TEST_CASE("each unit is drawn with its own mean, at each row's temperature") {
        constexpr int rows = 3001;
        const auto session = native_session();
        std::vector<float> betas(rows);
        Random random(3, "draws");
        random.fill_uniform(view_of(betas));
        Array<float> each(session->backend());
        each.assign(betas);
        for (const Sides& sides : odd_sides()) {
            INFO(sides.description());
            const Rbm rbm = machine_of(*session, sides, 0.3F);
            Chains chains = chains_of(rbm, rows);
            // Equal rows, so that a wrong input shows in a column's mean.
            copy(rbm.backend(), chains.hidden.view().row_range(1, rows - 1),
                 chains.hidden.view().row(0).repeated(rows - 1));
            const std::vector<float> visible = tempered_means(rbm.visible(), rbm.parameters.visible, rbm.base.visible,
                                                              rbm.visible_inputs(chains.hidden), betas);
            natively(rbm, [&] { chains.sweep(rbm, random, ConstMatrix(each)); });
            CHECK(largest_miss(rbm.visible(), chains.visible, visible) < 4.8);
            rbm.update_inputs(chains);
            CHECK(largest_miss(rbm.hidden(), chains.hidden,
                               tempered_means(rbm.hidden(), rbm.parameters.hidden, rbm.base.hidden, chains.inputs,
                                              betas)) < 4.8);
        }
    }

    TEST_CASE("chains reach the distribution that enumeration gives, also with a weight of 100") {
        constexpr int rows = 40'000;
        constexpr int hidden = 5;
        const auto session = native_session();
        for (const float largest : {1.0F, 100.0F}) {
            Rbm rbm = random_model(*session, {19, hidden, 0.4F});
            fill(rbm.backend(), rbm.parameters.weights.view().row(0).col_range(0, 1), -largest);
            fill(rbm.backend(), rbm.parameters.visible.view().col_range(0, 1), 0);
            Chains chains = chains_of(rbm, rows);
            Random random(4, "sweeps");
            rbm.sweeps(40, chains, random);
            const Doubles states = read(chains.hidden);
            Doubles counts(1U << hidden);
            for (std::size_t at = 0; at < states.size(); at += hidden) {
                unsigned state = 0;
                for (int unit = 0; unit < hidden; ++unit) {
                    state |= static_cast<unsigned>(states[at + unit]) << unit;
                }
                ++counts[state];
            }
            const Oracle oracle(rbm);
            const double log_z = oracle.log_z();
            double chi_square = 0;
            for (unsigned state = 0; state < counts.size(); ++state) {
                const double expected = rows * std::exp(oracle.log_hidden_weight(state) - log_z);
                chi_square += std::pow(counts[state] - expected, 2) / expected;
            }
            CHECK(chi_square < 69); // one in ten thousand, for 31 degrees of freedom
        }
    }

    TEST_CASE("a step of annealing adds the change of the free energy, whether short or long") {
        const auto session = native_session();
        for (const Sides& sides : odd_sides()) {
            const Rbm rbm = machine_of(*session, sides, 0.3F);
            for (const auto& [from, to] : {std::pair{0.5F, 0.501F}, {0.93F, 0.9F}, {0.0F, 1.0F}}) {
                INFO(sides.description(), " from ", from, " to ", to);
                Chains chains = chains_of(rbm, 67);
                Array<double> gained(rbm.backend(), chains.rows());
                fill(rbm.backend(), gained, 0);
                Random random(5, "steps");
                bool is_native = false;
                natively(rbm, [&, from = from, to = to] {
                    chains.sweep(rbm, random);
                    chains.sweep(rbm, random);
                    const NativeMove move{.kind = NativeMove::Kind::draw_hidden, .log_weights = gained, .from = from};
                    is_native = rbm.moves_natively(move, chains, &random, to);
                });
                REQUIRE(is_native == (sides.hidden.size() == 1));
                Array<double> expected(rbm.backend(), chains.rows());
                rbm.free_energy(chains, {.out = expected, .scale = is_native ? 1.0 : 0.0}, from);
                rbm.free_energy(chains, {.out = expected, .scale = is_native ? -1.0 : 0.0, .add = true}, to);
                check_close(gained.to_host(), expected.to_host(), 5e-5);
            }
        }
    }

    TEST_CASE("clamped units stay, and the others move") {
        const auto session = native_session();
        const Rbm rbm = machine_of(*session, {{{"spin", 70}, {"softmax", 12, 4}}, {{"bernoulli", 9}}}, 0.1F);
        Chains chains = chains_of(rbm, 300);
        const Doubles marks = table(300, 82, [](int row, int col) { return (row + (col + 2) / 4) % 3 == 0; });
        const std::vector<float> floats(marks.begin(), marks.end());
        chains.clamped.assign(view_of(floats, 300, 82));
        const Doubles before = read(chains.visible);
        Random random(6, "sweeps");
        rbm.sweeps(4, chains, random);
        const Doubles after = read(chains.visible);
        std::array<int, 2> moved{};
        for (std::size_t at = 0; at < marks.size(); ++at) {
            moved[marks[at] != 0 ? 1 : 0] += before[at] != after[at] ? 1 : 0;
        }
        CHECK(moved[1] == 0);
        CHECK(moved[0] > 4000);
    }

    TEST_CASE("what the native sweep cannot do rightly goes to the general kernels") {
        const auto session = native_session();
        const auto is_general = [](const Rbm& rbm, Chains& chains) {
            natively(rbm, [&] { rbm.update_inputs(chains); });
            const Doubles inputs = read(chains.inputs);
            rbm.update_inputs(chains);
            return std::ranges::equal(inputs, read(chains.inputs),
                                      [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
        };
        Rbm rbm = random_model(*session, {301, 203, 0.1F});
        Chains chains = chains_of(rbm, 40);
        CHECK_FALSE(is_general(rbm, chains));
        SUBCASE("a grey value") { fill(rbm.backend(), chains.visible.view().row(39).col_range(300, 1), 0.5F); }
        SUBCASE("coarse weights") { fill(rbm.backend(), rbm.parameters.weights.view().row(7).col_range(202, 1), 100); }
        SUBCASE("a weight that is no number") { fill(rbm.backend(), rbm.parameters.weights.view().row(300), NAN); }
        SUBCASE("more units than a list can name") {
            rbm = random_model(*session, {66'000, 2, 0.01F});
            chains = chains_of(rbm, 3);
        }
        CHECK(is_general(rbm, chains));
    }

    TEST_CASE("weights under one step still add up beside a large one") {
        const auto session = native_session();
        Rbm rbm = random_model(*session, {200, 16});
        fill(rbm.backend(), rbm.parameters.weights, 0.006F);
        fill(rbm.backend(), rbm.parameters.weights.view().row(0).col_range(0, 1), 100);
        Batch batch(rbm, 1);
        fill(rbm.backend(), batch.visible, 1);
        natively(rbm, [&] { rbm.update_inputs(batch); });
        const Doubles inputs = read(batch.inputs);
        rbm.update_inputs(batch);
        CHECK(inputs != read(batch.inputs));
        // Of 19.2 in all, with a standard error of 0.4.
        CHECK(std::abs(mean_of(inputs) - mean_of(read(batch.inputs))) * 16 < 1.6);
    }

    TEST_CASE("rows that count for less than a step of the gradient still add up") {
        constexpr int rows = 20'000;
        const auto session = native_session();
        Rbm rbm = random_model(*session, {1, 1});
        fill(rbm.backend(), rbm.parameters.weights, 0);
        Batch light(rbm, rows);
        Batch heavy(rbm, 1);
        for (Batch* batch : {&light, &heavy}) {
            fill(rbm.backend(), batch->visible, 1);
            fill(rbm.backend(), batch->means, batch == &light ? 0.75F : 0.5F);
        }
        Parameters gradient(rbm);
        natively(rbm, [&] {
            REQUIRE(gather_natively(gradient, {{rbm, light}, 1.0F / rows}, {{rbm, heavy}, -1}));
            rbm.backend().native_steps()->step({.weights = rbm.parameters.weights, .rate = 1});
        });
        // Four standard errors.
        check_close(read(rbm.parameters.weights), {0.25}, 0.017);
        check_close(read(gradient.hidden), {0.25}, 0.017);
    }

    TEST_CASE("weights that change in a pass are read anew") {
        const auto session = native_session();
        Rbm rbm = random_model(*session, {70, 33});
        Chains chains = chains_of(rbm, 20);
        Pass pass = rbm.fixed_pass(Pass::for_proposals);
        SUBCASE("after their promise has ended") {}
        SUBCASE("without one") { pass.fixed = {}; }
        in_pass(rbm.backend(), pass, [&] {
            rbm.update_inputs(chains);
            if (!pass.fixed.empty()) {
                rbm.backend().release_weights();
            }
            rbm.parameters.combine(-3, rbm.parameters, 0, rbm.parameters);
            rbm.update_inputs(chains);
        });
        const Doubles inputs = read(chains.inputs);
        rbm.update_inputs(chains);
        check_close(inputs, read(chains.inputs), 0.01);
    }

    // Clipping that never binds keeps the same sweeps, and has the general kernels make the step.
    TEST_CASE("an update in one pass is that of the general kernels") {
        const auto session = native_session();
        std::vector<Sides> all = odd_sides();
        all.push_back({{{"bernoulli", 70}}, {{"bernoulli", 600}}});
        // A centered bias gathers the rounding of all its weights, which so many rows average out.
        constexpr int half = 333;
        int turn = 0;
        for (const Sides& sides : all) {
            for (const std::string statistics : {"plain", "centered", "enhanced"}) {
                const bool has_controls = ++turn % 2 == 0;
                const auto change = [&](float clip_norm) {
                    Rbm rbm = machine_of(*session, sides, 0.1F);
                    const std::vector<float> states = chains_of(rbm, 2 * half).visible.to_host();
                    Split split{.origin = "test rows", .rows = Rows(rbm.visible().size())};
                    split.rows.append(view_of(states, 2 * half, rbm.visible().size()));
                    for (int row = 0; has_controls && row < 2 * half; ++row) {
                        split.weights.push_back(static_cast<float>(1 + row % 7 + (row < half ? 0 : 1)));
                    }
                    BatchLoader loader(rbm.backend(), split);
                    std::vector<std::unique_ptr<Penalty>> penalties;
                    penalties.push_back(session->create<Penalty>("l1b", {{"weight", turn % 4 == 0 ? "0.1" : "0"}}));
                    Learner learner(
                        rbm,
                        {.estimator = session->create<Estimator>("likelihood"),
                         .sampler = session->create<Sampler>("cd"),
                         .statistics = session->create<Statistics>(statistics),
                         .optimizer = session->create<Optimizer>("sgd", {{"momentum", has_controls ? "0.5" : "0"}}),
                         .chains = 211,
                         .rate = 0.1F,
                         .weight_decay = 0.1F,
                         .clip_norm = clip_norm,
                         .penalties = std::move(penalties)},
                        visible_moments(rbm, split), Random(3, "updates"));
                    Batch batch(rbm, 0);
                    // The first update only fills the momentum, so that both have the same samples in the second.
                    for (const int update : {0, 1}) {
                        in_pass(rbm.backend(), learner.pass(), [&] {
                            loader.load(rbm, half * update, half, batch);
                            learner.update(batch, 0, static_cast<float>(update));
                        });
                    }
                    Doubles values;
                    for (const auto part : {&Parameters::weights, &Parameters::visible, &Parameters::hidden}) {
                        std::ranges::copy(read(rbm.parameters.*part), std::back_inserter(values));
                    }
                    return values;
                };
                INFO(sides.description(), ", ", statistics,
                     std::string(has_controls ? ", with weights and momentum" : ""));
                const Doubles fused = change(0);
                const Doubles general = change(1e9F);
                CHECK(fused != general);
                check_close(fused, general, 1e-4);
            }
        }
    }
}
