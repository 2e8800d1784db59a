#include "engine/data/writing.hpp"
#include "engine/model/trajectories.hpp"
#include "engine/run/application.hpp"

#include "cli/command.hpp"
#include "engine/data/classes.hpp"
#include "engine/data/sources.hpp"
#include "engine/io/files.hpp"
#include "engine/io/tables.hpp"
#include "engine/run/plan.hpp"
#include "engine/run/record.hpp"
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
    if (!from.empty() && (!invocation.has("from") || !sampler.empty())) {
        throw InputError(invocation.has("from")
                             ? "--from: chains from given rows are plain Gibbs chains; remove the sampler"
                             : "data: these reader options have no file; give --from FILE");
    }
    if (options.has("every") && options.integer("every") > options.integer("steps")) {
        throw InputError("--every: the chains take only ", options.text("steps"), " steps; lower it, or raise --steps");
    }
}

Rows draw_as_asked(Session& session, Stack& model, const Options& options, Node from,
                   const std::optional<Choice>& sampler, int label, std::uint64_t seed) {
    Random random(seed, "sample");
    TrajectoryRequest request{{.count = options.has("count") ? options.integer("count") : 0,
                               .steps = options.integer("steps"),
                               .label = label},
                              options.integer(options.has("every") ? "every" : "steps")};
    if (from.empty()) {
        return options.has("every") ? draw_trajectories(session, model, request, sampler, random)
                                    : draw_samples(session, model, request.chains, sampler, random);
    }
    if (from.find("missing") == nullptr) {
        from.add("missing", "keep");
    }
    Application starts(session, model, model.stages.size() - 1, seed, Application::Purpose::inquiry,
                       choose_source(session, from, {}));
    request.from = &starts.part().split;
    request.chains.count = options.has("count") ? options.integer("count") : request.from->rows.count();
    return draw_trajectories(session, model, request, sampler, random);
}

int sample(const Invocation& invocation) {
    const std::filesystem::path out = output_file(invocation, {".npy", ".png", ".csv", ".fasta"});
    Node config = invocation.config(
        {}, {{"count", "count"}, {"steps", "steps"}, {"every", "every"}, {"sampler", "sampler"}, {"from", "data"}});
    const std::vector<std::string> keys{"count", "steps", "every", "sampler", "data"};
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
    Stack model = open_model(session, invocation.operands.front());
    require_known_rows(model, "sample");
    follow_inference(session, model, config);
    repeat_warnings(session, model);
    const bool inverted = !invocation.has("model-space");
    if (out.extension() == ".fasta" && (model.intake.columns.alphabet.empty() || !inverted)) {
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

    Rows rows = draw_as_asked(session, model, options, from, sampler.empty() ? std::nullopt : std::optional(choice),
                              label, read_seed(config));
    if (inverted) {
        Random random(read_seed(config), "cells");
        rows = model.preprocess.invert(std::move(rows), random);
        rows = invocation.has("gaps") ? model.gap_pattern.blank(rows, random) : std::move(rows);
    }
    if (out.extension() == ".png") {
        write_file(out, mosaic_png(rows, rows.width() == model.preprocess.input_width() ? model.image : ImageShape{},
                                   Shading::shared_range));
    } else {
        const bool as_input = inverted || (model.preprocess.steps().empty() && !model.preprocess.codebook);
        write_columns(out, rows, as_input ? model.intake.columns : Columns());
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
            {{"count", "N", "how many samples; with --from, by default one for each row"},
             {"steps", "K", "further sweeps for each, or the steps of a chain (default 1000)"},
             {"sampler", "NAME", "run plain chains of this sampler; its option is --set sampler.OPTION=VALUE"},
             {"from", "FILE", "start the chains at these rows; a reader's option is --set data.OPTION=VALUE"},
             {"every", "K", "write the states of all chains after each K steps, and not only the last"},
             {"label", "CLASS", "hold the label at this class"},
             {"gaps", nullptr, "leave cells empty as often, and in such rows, as in the training file"},
             {"model-space", nullptr, "do not map the states back through the preprocessors"},
             {"out", "FILE", "a .npy, .csv, .png or .fasta file", true}},
            sample};
}

} // namespace harmonium::cli
