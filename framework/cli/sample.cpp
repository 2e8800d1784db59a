#include "cli/open_model.hpp"
#include "engine/data/classes.hpp"
#include "engine/data/lags.hpp"
#include "engine/data/writing.hpp"
#include "engine/io/files.hpp"
#include "engine/io/tables.hpp"
#include "host/config/schema.hpp"
#include "host/defaults.hpp"
#include "tools/report/mosaic.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium::cli {
namespace {

constexpr std::array sample_options{
    Option::integer("count", automatic, "how many chains").at_least(1),
    Option::integer("steps", 1000, "sampler steps").at_least(1),
    Option::integer("every", automatic, "steps between the states that are written").at_least(1),
    Option::real("temperature", 1, "what the energy is divided by").at_least(1e-3).at_most(1e3),
};

int label_index(const Stack& model, const std::string& label) {
    if (model.classes.empty()) {
        throw InputError("--label: this model has no labels; leave the flag out, or train with model { labels true }");
    }
    const std::optional<int> found = find_class(model.classes, label);
    if (!found) {
        throw InputError("--label: the model has no class ", in_quotes(label), "; choose from ", joined(model.classes));
    }
    return *found;
}

void require_consistent(const Invocation& invocation, const Options& options, const Node& from, const Node& sampler) {
    if (!options.has("count") && from.empty()) {
        throw InputError("sample needs --count N, or --from FILE; usage: harmonium sample MODEL --count N --out FILE");
    }
    if (invocation.has("from") && invocation.has("given")) {
        throw InputError("--given: its rows are no starts of chains; leave out --from");
    }
    if (!from.empty() && !invocation.has("given") && (!invocation.has("from") || !sampler.empty())) {
        throw InputError(invocation.has("from")
                             ? "--from: chains from given rows are plain Gibbs chains; remove the sampler"
                             : "data: these reader options have no file; give --from FILE");
    }
    if (options.has("every") && options.integer("every") > options.integer("steps")) {
        throw InputError("--every: the chains take only ", options.text("steps"), " steps; lower it, or raise --steps");
    }
}

int sample(const Invocation& invocation) {
    const std::filesystem::path out = output_file(invocation, {".npy", ".png", ".csv", ".fasta"});
    Node config = invocation.config({}, {{"count", "count"},
                                         {"steps", "steps"},
                                         {"every", "every"},
                                         {"temperature", "temperature"},
                                         {"sampler", "sampler"},
                                         {"from", "data"},
                                         {"given", "data"}});
    const std::vector<std::string> keys{"count", "steps", "every", "temperature", "sampler", "data"};
    std::vector<std::string> known = keys;
    known.emplace_back("inference");
    allow_only(config, known, "sample");
    const Options options =
        read_options(config, sample_options, "sample", {"seed", "threads", "backend", "inference", "sampler", "data"});
    const Node sampler = config.at("sampler");
    const Node from = config.at("data");
    require_consistent(invocation, options, from, sampler);
    for (const std::string& key : keys) {
        config.erase(key);
    }
    Session session = invocation.session(config);
    const Choice choice = session.choose(Kind::sampler, sampler, defaults::sampler);
    FittedModel fitted = model_of(invocation, session, config);
    const Stack& model = fitted.stack;
    const bool inverted = !invocation.has("model-space");
    if (out.extension() == ".fasta" && (model.schema.alphabet.empty() || !inverted)) {
        throw InputError("--out: only samples of a model of an alignment are sequences; name a .csv or .npy file");
    }
    if (invocation.has("gaps") && (!inverted || out.extension() == ".png" || out.extension() == ".fasta")) {
        throw InputError("--gaps: only a table's own columns can have missing values; name a .csv or .npy file, and "
                         "leave out --model-space");
    }
    if (invocation.has("gaps") && model.gap_pattern.empty()) {
        session.warn("--gaps: this model knows of no missing values in its training rows, so the samples have none");
    }
    if (!sampler.at("chains").empty()) {
        throw choice.options.error("chains", "--count is the number of chains here; remove this setting");
    }
    if (const Stage& top = model.stages.back(); !sampler.empty() && machine_of(*top.model) == nullptr) {
        session.notice(text(top.choice.name(), " draws its own samples, so the sampler does not apply"));
    }
    const int label = invocation.has("label") ? label_index(model, invocation.value("label")) : -1;
    if (options.real("temperature") != 1) {
        at_place("--temperature", [&] { fitted.set_temperature(options.real("temperature")); });
    }

    const Rows rows =
        fitted.sample({.chains = {.count = options.has("count") ? options.integer("count") : 0,
                                  .steps = options.integer("steps"),
                                  .label = label},
                       .sampler = sampler.empty() ? std::nullopt : std::optional(choice),
                       .from = invocation.has("from") ? std::optional(Asked{from}) : std::nullopt,
                       .every = options.has("every") ? std::optional(options.integer("every")) : std::nullopt,
                       .in_model_space = !inverted,
                       .with_gaps = invocation.has("gaps"),
                       .given = invocation.has("given") ? std::optional(Asked{from}) : std::nullopt});
    if (out.extension() == ".png") {
        write_file(out, mosaic_png(rows, rows.width() == model.preprocess.input_width() ? model.image : ImageShape{},
                                   Shading::shared_range));
    } else {
        const bool as_input = inverted || (model.preprocess.steps().empty() && !model.preprocess.coding);
        write_columns(out, rows, as_input ? without_lags(model.schema, model.preprocess.input_width()) : Schema());
    }
    report_output(invocation, out, rows.count(), rows.width());
    return 0;
}

} // namespace

Command sample_command() {
    return {"sample",
            "MODEL",
            "Draw rows from the model's own distribution, or follow chains",
            1,
            1,
            {{"count", "N", "how many samples; with --from or --given, by default one for each row"},
             {"steps", "K", "further sweeps for each, or the steps of a chain (default 1000)"},
             {"sampler", "NAME", "run plain chains of this sampler; its option is --set sampler.OPTION=VALUE"},
             {"from", "FILE", "start the chains at these rows; a reader's option is --set data.OPTION=VALUE"},
             {"given", "FILE", "for a conditional model: the covariates of each sample, or the series to continue"},
             {"every", "K", "write the states of all chains after each K steps, and not only the last"},
             {"temperature", "T", "draw from the energy divided by T; under 1, likely rows become likelier"},
             {"label", "CLASS", "hold the label at this class"},
             {"gaps", nullptr, "leave cells empty as often, and in such rows, as in the training file"},
             {"model-space", nullptr, "do not map the states back through the preprocessors"},
             {"out", "FILE", "a .npy, .csv, .png or .fasta file", true}},
            sample};
}

} // namespace harmonium::cli
