#include "zoo.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/abilities/tested_on.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/preprocessor.hpp>
#include <harmonium/sampler.hpp>

using namespace harmonium;
using namespace harmonium::test;

namespace {

constexpr check::Verdict passed = check::Verdict::passed;
constexpr check::Verdict failed = check::Verdict::failed;
constexpr check::Verdict skipped = check::Verdict::skipped;

std::string planted(const std::string& fault, Kind kind, const std::string& name) {
    return Specimen(kind, name, fault).checks();
}

template <class Class> std::string written(const std::string& fault) {
    return Specimen::written<Class>(fault).checks();
}

/// Minimises the mean free energy.
class Energy final : public Estimator, public Measure, public Objective, public TestedOn {
  public:
    static constexpr auto name = "energy";
    static constexpr auto summary = "";

    explicit Energy(const Context& context) : fault_(context.options.text("fault")), sums_(context.host.backend()) {}

    Better better() const override { return fault_ == "direction" ? Better::higher : Better::lower; }
    bool is_log_likelihood() const override { return fault_ == "no log Z"; }
    TestCase tested_on() const override { return {.timings = {"seconds"}}; }
    Result measure(const Rbm& rbm, BatchLoader& rows, Random& /*random*/) override {
        static int calls = 0;
        if (!value_ || fault_ != "stale") {
            value_ = mean_of(free_energies(rbm, rows));
        }
        return {.numbers = {{"value", *value_},
                            {"seconds", ++calls},
                            {"extra", fault_ == "unseeded"     ? ++calls
                                      : fault_ == "not finite" ? NAN
                                                               : 0.0}}};
    }
    void require_applicable(const Rbm& rbm, const Split& /*split*/) const override {
        if (rbm.labels() != nullptr || !rbm.visible().bounded() || !rbm.hidden().bounded()) {
            throw InputError("it needs a binary model");
        }
    }
    void gradient(Update& update, Parameters& out) override {
        const float factor = fault_ == "0.8 times" ? 0.8F : 1;
        sums_.sum(out, {{{update.rbm, update.data}, factor / static_cast<float>(update.data.rows())}},
                  fault_ == "adds");
    }

  private:
    std::string fault_;
    FreeEnergyGradient sums_;
    std::optional<double> value_;
};

/// The likelihood's gradient by a sampler, and no value.
class Contrast final : public Estimator, public Objective, public TestedOn {
  public:
    static constexpr auto name = "contrast";
    static constexpr auto summary = "";

    explicit Contrast(const Context& context) : fault_(context.options.text("fault")) {}

    TestCase tested_on() const override { return {.climbs_likelihood = fault_ != "0.8 times, unclaimed"}; }
    bool uses_sampler() const override { return true; }
    void gradient(Update& update, Parameters& out) override {
        const Phase model = update.sampler->advance(update.rbm, &update.data, update.random);
        update.statistics.gather(update, model, out, fault_ == "none" ? 1 : 0.8F, false);
    }

  private:
    std::string fault_;
};

/// Divides by the mean of the first column.
class Divide final : public Preprocessor {
  public:
    static constexpr auto name = "divide";
    static constexpr auto summary = "";

    explicit Divide(const Context& context) : fault_(context.options.text("fault")) {}

    void fit(const Rows& training) override { divisor_ = static_cast<float>(Moments(training).mean[0]); }
    void apply(ConstMatrix in, Matrix out, int /*first_row*/, Random& /*random*/) const override {
        multiply(in, out, 1 / divisor_);
    }
    void invert(ConstMatrix in, Matrix out) const override { multiply(in, out, fault_ == "inverse" ? 1 : divisor_); }
    std::optional<double> log_determinant(const Rows& input) const override {
        return -std::log(divisor_) * (fault_ == "one column" ? 1 : input.width());
    }
    void state(State& state) override {
        if (fault_ != "forgetful") {
            state.field("divisor", divisor_);
        }
    }

  private:
    static void multiply(ConstMatrix in, Matrix out, float factor) {
        std::transform(in.data, in.data + in.size(), out.data, [factor](float value) { return factor * value; });
    }

    std::string fault_;
    float divisor_ = 1;
};

/// Persistent Gibbs chains.
class Gibbs final : public Sampler, public TestedOn {
  public:
    static constexpr auto name = "gibbs";
    static constexpr auto summary = "";

    explicit Gibbs(const Context& context) : fault_(context.options.text("fault")), chains_(context.host.backend()) {
        if (fault_ == "throws") {
            throw RunError("it cannot start");
        }
    }

    TestCase tested_on() const override { return {.visible = fault_ == "only spins" ? "spin" : ""}; }
    bool biased() const override { return fault_ == "stale model, biased"; }

    void start(const Rbm& rbm, int chains, Random& random) override {
        if (fault_ == "only spins" && rbm.data_units().type != "spin") {
            throw InputError("it needs spins");
        }
        chains_.start(rbm, chains, random);
        first_.emplace(rbm.clone());
    }
    void clamp(const Rbm& rbm, const Batch& given, Random& random) override {
        if (fault_ == "clamps afterwards") {
            given_.emplace(rbm, given.rows());
            given_->clamp(given);
        } else if (fault_ != "idle clamp") {
            chains_.clamp(rbm, given, random);
        }
    }
    Phase advance(const Rbm& rbm, const Batch* /*data*/, Random& random) override {
        static Random shared(1, "not the caller's");
        const bool is_stale = fault_.starts_with("stale model");
        chains_.sweep(is_stale && first_ ? *first_ : rbm, fault_ == "unseeded" ? shared : random);
        if (given_) {
            chains_.Batch::clamp(*given_);
            chains_.clamped.resize(0, 0);
        }
        if (is_stale || given_) {
            rbm.update_inputs(chains_);
        }
        if (fault_ == "stale inputs") {
            rbm.visible().sample(rbm.visible_at(), rbm.visible_inputs(chains_.hidden), chains_.visible, random);
        }
        if (fault_ == "host read") {
            seen_ += chains_.inputs.view()(0, 0);
        }
        return {rbm, chains_};
    }
    Abilities plugin_abilities() const override { return {.passes = true}; }
    void state(State& state) override {
        state.field("chains", chains_);
        state.field("seen", seen_);
    }

  private:
    std::string fault_;
    Chains chains_;
    std::optional<Rbm> first_;
    std::optional<Batch> given_;
    float seen_ = 0;
};

} // namespace

TEST_CASE("check catches faults in units") {
    CHECK(planted("wrong_variance", Kind::unit, "gaussian") == "samples");
    CHECK_MENTIONS(planted("wrong_partition", Kind::unit, "spin"), "log-partition");
    CHECK_MENTIONS(planted("jump_at_cut_off", Kind::unit, "truncated_exponential"), "derivatives");
}

TEST_CASE("check catches faults in samplers") {
    CHECK(Specimen(Kind::sampler, "pt", "swap_sign").findings({.only = "distribution, binary"}).at(0).verdict ==
          failed);
    CHECK(Specimen(Kind::sampler, "cast", "forgotten_clock").findings({.only = "restore"}).at(0).verdict == failed);
    CHECK(Specimen(Kind::sampler, "cd", "hidden_bias").findings({.only = "distribution, binary"}).at(0).verdict ==
          failed);
    CHECK(written<Gibbs>("none").empty());
    CHECK(written<Gibbs>("unseeded") == "same seed, save and restore");
    CHECK_MENTIONS(written<Gibbs>("stale inputs"), "inputs");
    CHECK(written<Gibbs>("host read") == "same seed");
    CHECK(written<Gibbs>("throws") == "setup");
}

TEST_CASE("check catches a sampler that ignores updates or clamps, with every seed") {
    CHECK(Specimen::written<Gibbs>("none").seeds_with(passed, "updates") == 10);
    CHECK(Specimen::written<Gibbs>("stale model").seeds_with(failed, "updates", "earlier parameters") == 10);
    CHECK(Specimen::written<Gibbs>("stale model, biased").seeds_with(failed, "updates", "do not follow") == 10);
    CHECK(Specimen::written<Gibbs>("none").seeds_with(passed, "held units") == 10);
    CHECK(Specimen::written<Gibbs>("idle clamp").seeds_with(failed, "held units", "was clamped at") == 10);
    CHECK(Specimen::written<Gibbs>("none").seeds_with(passed, "clamped") == 10);
    CHECK(Specimen::written<Gibbs>("clamps afterwards").seeds_with(failed, "clamped", "given the clamped") == 10);
}

TEST_CASE("check catches a slightly wrong acceptance rule with every seed, and passes the right one") {
    for (const auto& [name, fault, only] : {std::tuple{"metropolis", "eager_metropolis", "distribution, binary"},
                                            std::tuple{"pt", "eager_swaps", "distribution, binary"},
                                            std::tuple{"gwg", "ratio_of_32", "distribution, wide visible"}}) {
        CAPTURE(std::string(fault));
        const Settings quick{{"steps", name == std::string("gwg") ? "4" : "1"}};
        CHECK(Specimen(Kind::sampler, name).with(quick).seeds_with(passed, only) == 10);
        CHECK(Specimen(Kind::sampler, name, fault).with(quick).seeds_with(failed, only) == 10);
    }
}

TEST_CASE("check skips what a plugin refuses, and runs it on the units that it names") {
    Specimen spins = Specimen::written<Gibbs>("only spins");
    CHECK(spins.checks(failed).empty());
    CHECK(spins.checks(passed) == "distribution, updates, held units, same seed, save and restore, inputs");
    const std::vector<check::Finding> findings = spins.findings({.only = "binary"});
    CHECK(findings.at(0).verdict == skipped);
    CHECK(findings.at(0).detail == "it needs spins");
    CHECK(Specimen::written<Energy>("none").checks(skipped) == "value");
}

TEST_CASE("check tells a gradient that is 0.8 times the right one, also through a sampler's noise") {
    const std::string only = "gradient, binary";
    CHECK(Specimen::written<Energy>("0.8 times").seeds_with(failed, only, "is 0.8 times") == 10);
    CHECK(Specimen::written<Contrast>("none").seeds_with(passed, only) == 10);
    CHECK(Specimen::written<Contrast>("0.8 times").seeds_with(failed, only, "times") == 10);
    const check::Finding unclaimed = Specimen::written<Contrast>("0.8 times, unclaimed").findings({.only = only}).at(0);
    CHECK(unclaimed.verdict == check::Verdict::measured);
    CHECK(std::stod(unclaimed.detail) == doctest::Approx(0.8).epsilon(0.02));
}

TEST_CASE("check catches faults in statistics and optimizers") {
    CHECK(planted("forgotten_offsets", Kind::statistics, "centered") == "save and restore");
    CHECK(planted("ignored_decay", Kind::optimizer, "sgd") == "ascent");
}

TEST_CASE("check catches faults in estimators") {
    CHECK(written<Energy>("none").empty());
    CHECK(written<Energy>("direction") == "gradient");
    CHECK_MENTIONS(written<Energy>("adds"), "gradient");
    CHECK(written<Energy>("no log Z") == "value, updates");
    CHECK(written<Energy>("unseeded") == "value");
    CHECK(written<Energy>("not finite") == "value, updates");
    CHECK(written<Energy>("stale") == "updates");
}

TEST_CASE("check catches faults in preprocessors") {
    CHECK(written<Divide>("none").empty());
    CHECK(written<Divide>("inverse") == "inverse");
    CHECK(written<Divide>("one column") == "log-determinant");
    CHECK(written<Divide>("forgetful") == "save and restore");
}

TEST_CASE("check measures a declared bias, and passes nothing that it has not checked") {
    Session session = make_session(1);
    CHECK(Specimen(Kind::sampler, "cd").findings({.only = "binary"}).at(0).verdict == check::Verdict::measured);
    const std::vector<check::Finding> findings = check::examine(session, session.backend_choice());
    REQUIRE(findings.size() == 1);
    CHECK(findings.front().verdict == check::Verdict::skipped);
}
