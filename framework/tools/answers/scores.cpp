#include "engine/data/rare_words.hpp"
#include "engine/model/densities.hpp"
#include "engine/model/inference.hpp"
#include "engine/run/summary.hpp"
#include "host/defaults.hpp"
#include "tools/answers/hidden_bases.hpp"

namespace harmonium {
namespace {

void tell_log_z(Session& session, const Estimate& log_z) {
    session.notice(text("log Z is ", rounded(log_z.value), log_z.error > 0 ? " ± " + rounded_error(log_z.error) : "",
                        ", by ", log_z.method, log_z.error > 0 ? "; all rows share its error" : ""));
}

double inferred_log_z(const Inquiry& inquiry) {
    const bool is_new = known_particles(inquiry.model) == nullptr;
    const Estimate& log_z =
        particles_of(inquiry.session, inquiry.model, &inquiry.rows.part().split, inquiry.seed).log_z;
    tell_log_z(inquiry.session, log_z);
    if (!log_z.settled() && (is_new || inquiry.model.warnings.empty())) {
        inquiry.session.warn(log_z.warning());
    }
    return log_z.value;
}

/// An estimator measures rows too, and a few with their gaps filled serve it.
double log_z_by(const Inquiry& inquiry, const Choice& estimator) {
    constexpr int few_rows = 256;
    Session& session = inquiry.session;
    Model& model = *inquiry.stage().model;
    Part part("test", typical_rows(session, inquiry.stage(), inquiry.rows.part().split, few_rows,
                                   Random(inquiry.seed, "gaps")));
    Measures measures(session, {estimator}, &inquiry.model, inquiry.seed);
    if (!measures.any_log_likelihood()) {
        throw InputError("--with: ", estimator.name(), " gives no log-likelihood; choose one such as ",
                         defaults::exact_measure, " or ", defaults::objective);
    }
    measures.require_applicable(model, part);
    model.prepare_measures(Occasion::loaded, part.loader(session.backend()));
    const Result found = measures.measure(model, "", {&part}, Random(inquiry.seed, "evaluate")).front().result;
    for (const std::string& warning : found.warnings) {
        session.warn(text(estimator.name(), ": ", warning));
    }
    const double log_z =
        mean_of(log_weights(session, inquiry.stage(), part.loader(session.backend()))) - found.numbers.at("value");
    tell_log_z(session, {log_z, found.numbers.contains("stderr") ? found.numbers.at("stderr") : 0, estimator.name()});
    return found.numbers.contains("log_z") ? found.numbers.at("log_z") : log_z;
}

double find_log_z(const Inquiry& inquiry, const std::optional<Choice>& estimator) {
    const Model& model = *inquiry.stage().model;
    if (!inquiry.stage().given.empty()) {
        if (estimator) {
            throw InputError(
                "--with: each row of a conditional model has a Z of its own, which no estimator finds; leave it out");
        }
        return 0;
    }
    if (estimator) {
        return log_z_by(inquiry, *estimator);
    }
    if (has_inference(model)) {
        return inferred_log_z(inquiry);
    }
    const bool is_exact = has_exact_weights(model) && (pairwise_of(model) == nullptr || has_exact_density(model));
    const char* name = is_exact ? defaults::exact_measure : defaults::bound_measure;
    return log_z_by(inquiry, inquiry.session.choose(Kind::estimator, {.path = text("evaluate.", name)}, name));
}

} // namespace

Scores score_rows(const Inquiry& inquiry, const std::optional<Choice>& estimator, std::optional<double> log_z) {
    const Part& part = inquiry.rows.part();
    const Model& model = *inquiry.stage().model;
    if (const Rbm* machine = machine_of(model)) {
        require_finite_partition(*machine);
        require_on_support(*machine, part.split);
    }
    Scores scores{log_z ? *log_z : find_log_z(inquiry, estimator),
                  log_weights(inquiry.session, inquiry.stage(), inquiry.loader())};
    inquiry.add_given_labels(scores.log_probabilities, inquiry.loader(), inquiry.rows.given_classes());
    for (int row = 0; part.table && part.table->has_gaps() && row < part.table->count(); ++row) {
        if (const std::optional<HiddenBases> hidden = HiddenBases::of(inquiry, row)) {
            scores.log_probabilities[row] = hidden->log_weight() - part.log_jacobians[row];
        }
    }
    std::ranges::transform(scores.log_probabilities,
                           log_chances_of_unseen(inquiry.rows.input(), part.split.rows.count(), inquiry.model.schema),
                           scores.log_probabilities.begin(), std::plus());
    inquiry.warn_of_approximations();

    const Pipeline& pipeline = inquiry.model.preprocess;
    std::vector<double> shifts(part.split.rows.count());
    if (pipeline.coding) {
        shifts = part.log_jacobians;
    } else if (!pipeline.steps().empty()) {
        const bool goes_back = part.input_space && !model.is_discrete();
        shifts = goes_back ? part.input_space->of_rows : shifts;
        inquiry.session.notice(
            text("log_p is in the space of ",
                 goes_back ? part.input_space->name : "the output of " + pipeline.steps().back().choice.name()));
    }
    std::ranges::transform(scores.log_probabilities, shifts, scores.log_probabilities.begin(),
                           [&](double weight, double shift) { return weight + shift - scores.log_z; });
    return scores;
}

} // namespace harmonium
