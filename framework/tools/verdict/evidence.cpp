#include "tools/verdict/evidence.hpp"

#include "engine/model/conditional.hpp"
#include "engine/model/densities.hpp"
#include "engine/model/inference.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <harmonium/inference/narrow_modes.hpp>
#include <harmonium/toolkit/deep.hpp>
#include <harmonium/toolkit/inference.hpp>

namespace harmonium {
namespace {

class Gatherer {
  public:
    Gatherer(Session& session, Setup& setup, const Summary& summary, Part& held_out)
        : session_(session), setup_(setup), summary_(summary), held_out_(held_out), top_(setup.model.stages.back()),
          random_(setup.plan.seed, "verdict") {}

    Evidence gather(std::optional<Precision> precision) {
        if (has_inference(*top_.model)) {
            from_machine(*machine_of(*top_.model), precision);
        } else if (machine_of(*top_.model) != nullptr) {
            found_.log_z.method = "both layers are unbounded, so Z may be infinite";
        } else if (!top_.given.empty()) {
            from_covariates();
        } else {
            from_abilities();
        }
        return std::move(found_);
    }

  private:
    /// As many as take 10 MB, within limits.
    static int samples_of(int width) { return std::clamp(2'500'000 / width, 24, 2000); }

    /// Why the rows have no likelihood; or nothing.
    std::string obstacle(const Rbm& rbm) const {
        if (setup_.model.stages.size() > 1) {
            return "a stack has none as a whole";
        }
        const bool is_on_support = is_allowed([&] {
            require_on_support(rbm, held_out_.split);
            require_on_support(rbm, setup_.parts.front().split);
        });
        return is_on_support ? ""
                             : text(rbm.data_units().type, " units have one only for ",
                                    rbm.data_units().unit->support().description());
    }

    void from_machine(const Rbm& rbm, std::optional<Precision> precision) {
        Stack& model = setup_.model;
        const std::string why_not = obstacle(rbm);
        const Particles& particles =
            particles_of(session_, model, model.stages.size() == 1 ? &setup_.parts.front().split : nullptr,
                         setup_.plan.seed, precision);
        if (const Result* exact = measurement(defaults::exact_measure);
            exact != nullptr && why_not.empty() && model.inferred) {
            model.inferred->particles.log_z = {.value = exact->numbers.at("log_z"), .method = defaults::exact_measure};
        }
        found_.log_z = why_not.empty() ? particles.log_z : Estimate{.method = why_not};
        if (why_not.empty() && rbm.is_deep() && !is_allowed([&] { require_summable(rbm); })) {
            found_.log_z.method =
                text("a lower bound, with log Z ", found_.log_z.error > 0 ? "by " : "", found_.log_z.method);
        }
        // A trial is judged by its likelihood alone.
        if (precision) {
            return;
        }
        const int count = samples_of(rbm.visible().size());
        Batch drawn = batch_of(rbm, particles.states.select(resample(particles.log_weights, count, random_)));
        rbm.sweep(drawn, random_);
        Rows samples(rbm.data_columns());
        append_data(samples, rbm, drawn.visible);
        found_.samples = pass_down(model, std::move(samples), &random_);
        found_.effective_samples = std::min<double>(count, effective_count(particles.log_weights));
        if (why_not.empty()) {
            weigh_narrow_modes(rbm, to_rows(rbm.backend(), drawn.visible));
        }
    }

    void weigh_narrow_modes(const Rbm& rbm, const Rows& samples) {
        const Rows rows = hints_from(rbm, setup_.parts.front().split, random_);
        const NarrowModes modes(rbm, rows);
        const std::vector<double> wanted = modes.shares(rows);
        const std::vector<double> found = modes.shares(samples);
        for (int mode = 0; mode < modes.count(); ++mode) {
            if (found[mode] - wanted[mode] > found_.narrow.of_samples - found_.narrow.of_rows) {
                found_.narrow = {wanted[mode], found[mode]};
            }
        }
    }

    /// Each row has a Z of its own, which its log p already has in it.
    void from_covariates() {
        const bool is_exact = has_exact_density(*top_.model);
        const Split some =
            setup_.parts.front().split.drawn(std::min(samples_of(top_.width), is_exact ? 1000 : 200), random_);
        found_.samples = draw_given(session_, top_, some.rows, {.host = &session_}, random_);
        found_.effective_samples = some.rows.count();
        found_.log_z = {.value = 0, .method = is_exact ? defaults::exact_measure : "estimated for each row"};
    }

    void from_abilities() {
        constexpr int chains = 100;
        const int steps = std::clamp(20'000'000 / top_.width / top_.width, 20, 2000);
        // Annealed samples are dear.
        constexpr int most_annealed = 200;
        const bool is_exact = has_exact_density(*top_.model);
        const int count = std::min(samples_of(top_.width) / 2, is_exact ? 1000 : most_annealed);
        found_.samples = draw_samples(session_, setup_.model, {count, std::max(steps / 10, 20)}, std::nullopt, random_);
        found_.effective_samples = count;
        if (is_exact) {
            found_.log_z = {.value = dynamic_cast<const Density&>(*top_.model).exact_log_z(),
                            .method = defaults::exact_measure};
        } else if (const auto* variational = dynamic_cast<const Variational*>(top_.model.get())) {
            const Result* given = measurement(defaults::bound_measure);
            set_bound(given != nullptr ? *given : variational->estimate_log_z(chains, steps, random_));
        } else {
            found_.log_z.method = text(top_.choice.name(), " gives none");
        }
    }

    void set_bound(const Result& estimate) {
        constexpr double fewest_chains = 5;
        const auto number = [&](const char* name, double fallback) {
            return estimate.numbers.contains(name) ? estimate.numbers.at(name) : fallback;
        };
        found_.log_z = {.value = number("log_z", NAN),
                        .error = number("stderr", 0),
                        .method = pairwise_of(*top_.model) != nullptr ? "annealing" : "a lower bound"};
        const double effective = number("effective_sample_size", HUGE_VAL);
        found_.effective_samples = std::min(found_.effective_samples, effective);
        if (!(effective >= fewest_chains)) {
            found_.log_z.doubt = text("an effective ", std::lround(effective), " chains carry the estimate of log Z");
        } else if (!estimate.warnings.empty()) {
            found_.log_z.doubt = estimate.warnings.front();
        }
    }

    const Result* measurement(const std::string& key) const {
        const auto found = std::ranges::find_if(summary_.measurements, [&](const Measurement& made) {
            return made.split == held_out_.name && made.key == key;
        });
        return found != summary_.measurements.end() ? &found->result : nullptr;
    }

    Session& session_;
    Setup& setup_;
    const Summary& summary_;
    Part& held_out_;
    const Stage& top_;
    Random random_;
    Evidence found_;
};

} // namespace

Evidence gather_evidence(Session& session, Setup& setup, const Summary& summary, Part& held_out,
                         std::optional<Precision> precision) {
    return Gatherer(session, setup, summary, held_out).gather(precision);
}

} // namespace harmonium
