// Every plugin that the registry lists, on the back end under test.
#include "rig.hpp"

#include <cmath>
#include <cstring>
#include <harmonium/abilities/filter_measure.hpp>
#include <harmonium/abilities/tested_on.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/gaps.hpp>

using namespace harmonium;
using namespace harmonium::test;

namespace {

using Findings = std::map<std::string, Doubles>;

/// Two sessions, to run the same thing on. Random numbers are the same on both, so even chains agree.
struct Pair {
    std::unique_ptr<Session> tested = target_session();
    std::unique_ptr<Session> reference = reference_session();

    /// Whether there was anything to compare.
    template <class Run> bool agree(const Run& run, double tolerance) const {
        const Findings actual = run(*tested);
        const Findings expected = run(*reference);
        REQUIRE(actual.size() == expected.size());
        for (const auto& finding : expected) {
            INFO(finding.first);
            check_close(actual.at(finding.first), finding.second, tolerance);
        }
        return !expected.empty();
    }

    bool agree_on_updates(const Setup& setup) const {
        INFO(setup.description());
        return agree(
            [&](Session& session) -> Findings {
                Rig rig(session, setup);
                if (!rig.start_training()) {
                    return {};
                }
                const Doubles before = rig.parameters();
                for (int update = 0; update < 4; ++update) {
                    rig.update();
                }
                CHECK(rig.parameters() != before);
                CHECK_FALSE(rig.learner->diverged());
                return {{"parameters", rig.parameters()}};
            },
            2e-5);
    }
};

void add_result(Findings& findings, const Result& result) {
    // A figure that is undefined must be so on both back ends.
    const auto defined = [](double value) { return std::isnan(value) ? HUGE_VAL : value; };
    for (const auto& [name, value] : result.numbers) {
        findings[name].push_back(defined(value));
    }
    for (const auto& [name, series] : result.series) {
        std::ranges::transform(series, std::back_inserter(findings[name]), defined);
    }
}

Findings run_unit(Session& session, const std::string& type) {
    constexpr int rows = 5;
    constexpr int cols = 67;
    Backend& backend = session.backend();
    const Rbm rbm = random_model(session, {cols, 1, 1, type});
    const Unit& unit = *rbm.data_units().unit;
    const ConstMatrix parameters = rbm.parameters.visible;
    const Guarded<float> inputs(backend, rows, cols, random_values(std::size_t{rows} * cols, 5));
    const Guarded<float> betas(backend, 1, rows, {1, 0.8F, 0.5F, 0.1F, 0});
    const Guarded<float> states(backend, rows, cols);
    const Guarded<float> out(backend, rows, cols);
    const Guarded<double> sums(backend, 1, rows);
    Random random(6, "units");
    Findings findings;

    for (const auto& [name, beta] : std::map<std::string, InverseTemperature>{
             {"cold", {}}, {"warm", 0.4F}, {"a ladder", View<const float>(betas)}}) {
        unit.sample(rbm.visible_at(beta), inputs, states, random);
        findings["sample, " + name] = states.read();
        unit.log_partition(rbm.visible_at(beta), inputs, {sums});
        findings["log_partition, " + name] = sums.read();
        unit.log_weight(rbm.visible_at(beta), states, {.out = sums, .scale = -0.5, .add = true});
        findings["log_weight, " + name] = sums.read();
    }
    for (const int order : {1, 2, 3}) {
        unit.cumulant(order, parameters, inputs, out);
        findings[text("cumulant ", order)] = out.read();
    }
    unit.statistic(parameters, states, out);
    findings["statistic"] = out.read();
    unit.scale(parameters, out.view().row(0));
    findings["scale"] = out.read();
    for (int index = 0; !unit.bias_only() && index < parameters.rows; ++index) {
        unit.log_partition_derivative(index, parameters, inputs, out);
        findings[text("log_partition_derivative ", index)] = out.read();
        unit.log_weight_derivative(index, parameters, states, inputs, out);
        findings[text("log_weight_derivative ", index)] = out.read();
    }
    return findings;
}

Findings run_measure(Session& session, const Setup& setup) {
    Rig rig(session, setup);
    const std::unique_ptr<Estimator> estimator = rig.estimator();
    Findings findings;
    if (auto* measure = dynamic_cast<Measure*>(estimator.get())) {
        Random random(4, "measure");
        measure->prepare(rig.rbm, random);
        add_result(findings, measure->measure(rig.rbm, rig.loader, random));
    }
    if (const auto* tested = dynamic_cast<const TestedOn*>(estimator.get())) {
        for (const std::string& timing : tested->tested_on().timings) {
            findings.erase(timing);
        }
    }
    return findings;
}

/// Pearson's statistic of binary rows against a model's exact distribution.
double chi_square(const Oracle& oracle, const Doubles& samples) {
    const int rows = static_cast<int>(samples.size()) / oracle.visible;
    std::map<Doubles, int> counts;
    for (auto row = samples.begin(); row != samples.end(); row += oracle.visible) {
        ++counts[Doubles(row, row + oracle.visible)];
    }
    double total = 0;
    for (unsigned state = 0; state < 1U << oracle.visible; ++state) {
        const Doubles x = bits_of(state, oracle.visible);
        const double expected = rows * std::exp(-oracle.free_energy(x) - oracle.log_z());
        total += std::pow(counts[x] - expected, 2) / expected;
    }
    return total;
}

} // namespace

TEST_CASE("every unit's kernels agree with the reference, at every kind of temperature") {
    const Pair pair;
    for (const std::string& type : plugin_names(Kind::unit)) {
        INFO(type);
        pair.agree([&](Session& session) { return run_unit(session, type); }, 1e-4);
    }
}

TEST_CASE("every unit's draws have the mean that it states") {
    constexpr int rows = 4001;
    constexpr int cols = 3;
    const auto session = target_session();
    Backend& backend = session->backend();
    for (const std::string& type : plugin_names(Kind::unit)) {
        INFO(type);
        const Rbm rbm = random_model(*session, {cols, 1, 1, type});
        const Guarded<float> inputs(backend, 1, cols, {-1.5F, 0.1F, 1});
        const Guarded<float> moments(backend, 3, cols);
        Array<float> draws(backend, rows, cols);
        Random random(9, "draws");
        rbm.visible().sample(rbm.visible_at(), inputs.view().repeated(rows), draws, random);
        rbm.visible().statistic(rbm.parameters.visible, draws, draws);
        sum_columns(backend, moments.view().row(0), draws, 1.0F / rows);
        rbm.visible().cumulant(1, rbm.parameters.visible, inputs, moments.view().row(1));
        rbm.visible().cumulant(2, rbm.parameters.visible, inputs, moments.view().row(2));
        const Doubles values = moments.read();
        for (int col = 0; col < cols; ++col) {
            CHECK(std::abs(values[col] - values[cols + col]) < 4.5 * std::sqrt(values[2 * cols + col] / rows));
        }
    }
}

TEST_CASE("free energies and exact agree with float64") {
    const auto session = target_session();
    for (const ModelShape& shape : {ModelShape{67, 5}, ModelShape{5, 9}, ModelShape{35, 5, 0.3F, "gaussian"}}) {
        const Setup setup{.shape = shape, .estimator = "exact"};
        Rig rig(*session, setup);
        const Oracle oracle(rig.rbm);
        const std::vector<float> rows = dense(rig.split.rows);
        const auto energy = [&](int row, int /*col*/) {
            return oracle.mean_free_energy(std::span(rows).subspan(row * shape.visible, shape.visible));
        };
        check_close(free_energies(rig.rbm, rig.loader), table(Rig::rows, 1, energy), 5e-6);
        check_close(run_measure(*session, setup).at("log_z"), {oracle.log_z()}, 1e-6);
    }
}

TEST_CASE("an update is the rate times the float64 gradient between the batch and the chains") {
    const auto session = target_session();
    for (const ModelShape& shape : {ModelShape{13, 5}, ModelShape{7, 3, 0.3F, "gaussian"}}) {
        Rig rig(*session, {.shape = shape}, Rig::batch_rows);
        REQUIRE(rig.start_training());
        const Oracle before(rig.rbm);
        rig.update();
        const Oracle after(rig.rbm);

        Tensors saved;
        State state = State::saving(saved);
        rig.learner->state(state);
        const std::vector<std::byte>& bytes = saved.at("sampler.chains.visible").bytes;
        std::vector<float> chains(bytes.size() / sizeof(float));
        std::memcpy(chains.data(), bytes.data(), bytes.size());
        const std::vector<float> data = dense(rig.split.rows);
        const auto gap = [&](const Oracle& model) {
            return model.mean_free_energy(chains) - model.mean_free_energy(data);
        };
        for (const auto part : {&Oracle::weights, &Oracle::visible_bias, &Oracle::hidden_bias}) {
            const Doubles derivatives = before.derivatives(part, gap);
            const auto stepped = [&](int /*row*/, int index) {
                return (before.*part)[index] + Rig::rate * derivatives[index];
            };
            check_close(after.*part, table(1, static_cast<int>(derivatives.size()), stepped), 1e-6);
        }
    }
}

TEST_CASE("updates agree with the reference for every sampler, statistics and optimizer") {
    const Pair pair;
    for (const auto& [kind, choice] :
         {std::pair{Kind::sampler, &Setup::sampler}, std::pair{Kind::statistics, &Setup::statistics},
          std::pair{Kind::optimizer, &Setup::optimizer}}) {
        for (const std::string& name : plugin_names(kind)) {
            int compared = 0;
            for (Setup setup : model_setups()) {
                setup.*choice = name;
                setup.controls = kind != Kind::sampler;
                compared += pair.agree_on_updates(setup) ? 1 : 0;
            }
            CHECK_MESSAGE(compared > 0, name, " applies to no model here");
        }
    }
}

TEST_CASE("updates that a back end may fuse agree with the reference, with momentum, controls and weights") {
    const Pair pair;
    for (const std::string statistics : {"plain", "centered", "enhanced"}) {
        for (int turn = 0; turn < 8; ++turn) {
            INFO("turn ", turn);
            CHECK(pair.agree_on_updates({.shape = turn % 3 == 0 ? ModelShape{9, 37} : ModelShape{37, 9, 0.3F, "spin"},
                                         .classes = turn < 4 ? 3 : 0,
                                         .statistics = statistics,
                                         .controls = (turn & 1) != 0,
                                         .clips = false,
                                         .optimizer_settings = {{"momentum", (turn & 2) != 0 ? "0.5" : "0"}},
                                         .weighs_rows = (turn & 4) != 0}));
        }
    }
}

TEST_CASE("the posteriors of rows with gaps agree with the reference, in the rows' order") {
    constexpr int rows = 300;
    const Pair pair;
    // The free units are listed in the first, and mostly the hidden ones in the second.
    for (const ModelShape& shape : {ModelShape{6, 9}, ModelShape{9, 2, 0.3F, "gaussian"}}) {
        const auto run = [&](Session& session) {
            const Rig rig(session, {.shape = shape}, rows);
            Split split = rig.split;
            Random random(7, "gaps");
            split.rows = split.rows.mapped(shape.visible, [&](ConstMatrix in, Matrix out) {
                random.fill_uniform(out);
                for (int cell = 0; cell < in.size(); ++cell) {
                    float& value = out(cell / in.cols, cell % in.cols);
                    value = value < 0.4F ? NAN : in(cell / in.cols, cell % in.cols);
                }
            });
            BatchLoader loader(session.backend(), split);
            Findings findings;
            const auto note = [&](int position, const RowPosterior& posterior) {
                findings["position"].push_back(position);
                findings["log_weight"].push_back(posterior.log_weight());
                std::ranges::copy(posterior.means(), std::back_inserter(findings["means"]));
                std::ranges::copy(posterior.hidden_means(), std::back_inserter(findings["hidden_means"]));
            };
            for_each_posterior(rig.rbm, loader, Label::free, note, true);
            return findings;
        };
        CHECK(pair.agree(run, 2e-5));
    }
}

TEST_CASE("updates agree with the reference under held-out weights and an adaptive rate") {
    const Pair pair;
    for (Setup setup : model_setups()) {
        setup.statistics = "centered";
        setup.sampler = "pmcmc";
        setup.sampler_settings = {{"weights", "held_out"}, {"effective_share", "0.999"}};
        setup.adapts_rate = true;
        CHECK(pair.agree_on_updates(setup));
    }
}

TEST_CASE("updates agree with the reference for every unit, visible and hidden") {
    const Pair pair;
    for (const std::string& type : plugin_names(Kind::unit)) {
        CHECK(pair.agree_on_updates({.shape = {13, 7, 0.3F, type}}));
        CHECK(pair.agree_on_updates({.shape = {13, 7, 0.3F, "bernoulli", type}}));
    }
}

TEST_CASE("every estimator agrees with the reference, as a measure and as an objective") {
    const Pair pair;
    for (const std::string& name : plugin_names(Kind::estimator)) {
        if (dynamic_cast<FilterMeasure*>(pair.reference->create<Estimator>(name).get()) != nullptr) {
            continue; // It sees no back end.
        }
        int compared = 0;
        for (Setup setup : model_setups()) {
            setup.estimator = name;
            INFO(setup.description());
            compared += pair.agree([&](Session& session) { return run_measure(session, setup); }, 1e-4) ? 1 : 0;
            compared += pair.agree_on_updates(setup) ? 1 : 0;
        }
        CHECK_MESSAGE(compared > 0, name, " applies to no model here");
    }
}

TEST_CASE("every unbiased sampler draws the exact distribution of a tiny model") {
    const auto session = target_session();
    const Rbm rbm = random_model(*session, {3, 3, 1});
    for (const std::string& name : plugin_names(Kind::sampler)) {
        INFO(name);
        const auto sampler = session->create<Sampler>(name, {{"steps", "20"}});
        if (sampler->biased()) {
            continue;
        }
        Random random(5, "chains");
        sampler->start(rbm, 1001, random);
        const Batch& samples = sampler->advance(rbm, nullptr, random).batch;
        // With 7 degrees of freedom, chance passes 35 once in 90,000 times.
        CHECK(chi_square(Oracle(rbm), doubles_of(session->backend(), samples.visible.view())) < 35);
    }
}

TEST_CASE("a run that is saved on one back end goes on on the other") {
    const Pair pair;
    const Setup setup{.shape = {11, 5, 0.3F, "gaussian"}, .statistics = "centered"};
    for (const bool from_tested : {true, false}) {
        Rig first(from_tested ? *pair.tested : *pair.reference, setup, Rig::batch_rows);
        Rig second(from_tested ? *pair.reference : *pair.tested, setup, Rig::batch_rows);
        REQUIRE(first.start_training());
        REQUIRE(second.start_training());
        first.update();
        Tensors tensors;
        for (auto [rig, state] :
             {std::pair{&first, State::saving(tensors)}, std::pair{&second, State::restoring(tensors)}}) {
            state.field("model", rig->rbm.parameters);
            state.field("learner", *rig->learner);
        }
        CHECK(second.parameters() == first.parameters());
        first.update();
        second.update();
        check_close(second.parameters(), first.parameters(), 1e-5);
    }
}

TEST_CASE("a parameter that is not a number shows as divergence") {
    const auto session = target_session();
    Rig rig(*session, {});
    REQUIRE(rig.start_training());
    fill(session->backend(), rig.rbm.parameters.weights.view().row(12).col_range(6, 1), NAN);
    CHECK(rig.learner->diverged());
}
