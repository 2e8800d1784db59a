#include "tools/compare/design.hpp"

#include "engine/io/safetensors.hpp"
#include "engine/run/setup.hpp"
#include "host/config/schema.hpp"
#include "host/defaults.hpp"
#include "tools/compare/spaces.hpp"

#include <algorithm>
#include <harmonium/data/text_file.hpp>

namespace harmonium {
namespace {

constexpr std::array compare_options{
    Option::integer("seeds", 1, "how many seeds, from the config's own on").at_least(1),
    Option::integer("folds", automatic, "cross-validate: one fold tests, the next validates, and the rest train")
        .at_least(3),
    Option::text("tune_by", nullptr, "the estimator that picks among the values under `tune`"),
    Option::text("also", nullptr, "further numbers of the measures for the tables, such as \"gabor.edge_share\""),
};
constexpr double most_jobs = 100'000;

// Each kind of override counts as later than those before it.
constexpr int variant_order = 1 << 8;
constexpr int grid_order = 1 << 12;
constexpr int tune_order = 1 << 16;

/// Paths of the config, each with the values to try.
using Axes = std::vector<std::pair<Node, std::vector<std::string>>>;

/// Jobs take these from the comparison's own session, whatever their configs say.
void refuse_shared_keys(const Node& overrides) {
    for (const char* shared : {"seed", "threads", "backend", "compare"}) {
        if (const Node* found = overrides.find(shared)) {
            throw found->error("all jobs share this; set it outside `compare`, and run one comparison for each value");
        }
    }
}

void collect_axes(const Node& node, const std::string& path, Axes& axes) {
    for (const Node& child : node.children) {
        Node axis = child;
        axis.path = text(path, path.empty() ? "" : ".", child.key);
        std::vector<std::string> values = words_of(child.value);
        // Without quotes, a list's second value is read as a key.
        if ((values.empty() && child.children.empty()) || (path.empty() && parse_number(child.key))) {
            throw child.error("list the values to try in quotes, such as \"16 64\"");
        }
        if (std::set(values.begin(), values.end()).size() < values.size()) {
            throw child.error("a value stands twice in ", in_quotes(child.value),
                              "; separate values by spaces, with a point for decimals");
        }
        if (axis.path == "seed" || axis.path.starts_with("data.fold")) {
            throw child.error("compare.seeds and compare.folds vary this; remove it here");
        }
        if (!values.empty()) {
            axes.emplace_back(axis, std::move(values));
        }
        collect_axes(child, axis.path, axes);
    }
}

struct Combination {
    Settings settings;
    Node overrides;
};

std::vector<Combination> combinations_of(const Node& section) {
    require_no_value(section);
    Axes axes;
    collect_axes(section, "", axes);
    refuse_shared_keys(section);
    std::vector<Combination> all(1);
    for (const auto& [axis, values] : axes) {
        if (static_cast<double>(all.size() * values.size()) > most_jobs) {
            throw section.error("there are more than ", most_jobs,
                                " combinations, which is the limit; list fewer values");
        }
        std::vector<Combination> longer;
        for (const Combination& shorter : all) {
            for (const std::string& value : values) {
                longer.push_back(shorter);
                longer.back().settings[axis.path] = value;
                longer.back().overrides.set(axis.path, value, {axis.origin.name, axis.origin.folder});
            }
        }
        all = std::move(longer);
    }
    return all;
}

/// All of a resolved config that decides a job's rows, and whether its units can take them.
std::string rows_key(const Node& config) {
    const Node layers = config.at("layers");
    const bool is_stack = !layers.children.empty();
    return text(config.at("seed").value, to_info(config.at("data")), to_info(config.at("preprocess")),
                (is_stack ? layers.children.front() : config).at("model.visible").value,
                (is_stack ? layers.children.back() : config).at("model.labels").value);
}

struct Candidate {
    Settings values;
    Space space;
    Measurement judged;
};

class Designer {
  public:
    Designer(Session& session, const Node& config)
        : session_(session), compare_(config.at("compare")), base_(config), seed_(read_seed(config)),
          options_(read_options(compare_, compare_options, "compare", {"variants", "grid", "tune", "executor"})),
          folds_(options_.has("folds") ? options_.integer("folds") : 0) {
        require_no_value(compare_);
        base_.erase("compare");
        if (base_.find("verdict") == nullptr) {
            base_.add("verdict", "false");
        }
        if (base_.at("train.balance").empty()) {
            base_.reach("train.balance").value = "false";
        }
        if (folds_ > 0) {
            base_.set("data.folds", text(folds_), compare_.origin);
            base_.set("data.fold", "1", compare_.origin);
        }
        design_.manifest.config = to_info(config);
        design_.manifest.tune_by = options_.has("tune_by") ? options_.text("tune_by") : "";
        design_.manifest.also = words_of(options_.has("also") ? options_.text("also") : "");
    }

    Design design() {
        require_no_value(compare_.at("variants"));
        std::vector<Node> variants = compare_.at("variants").children;
        if (variants.empty()) {
            variants.push_back({.key = compare_.find("grid") != nullptr ? "" : "base"});
        }
        for (Node& variant : variants) {
            require_no_value(variant);
            const std::vector<Combination> candidates =
                combinations_of(variant.find("tune") != nullptr ? variant.at("tune") : compare_.at("tune"));
            variant.erase("tune");
            refuse_shared_keys(variant);
            for (const Combination& cell : combinations_of(compare_.at("grid"))) {
                add_cell(variant, cell, candidates);
            }
        }
        return std::move(design_);
    }

  private:
    void add_cell(const Node& variant, const Combination& cell, const std::vector<Combination>& candidates) {
        std::set<std::string> distinct;
        first_candidate_.reset();
        const std::size_t first = design_.manifest.jobs.size();
        for (const Combination& candidate : candidates) {
            Node config = base_;
            config.overlay(variant, variant_order);
            config.overlay(cell.overrides, grid_order);
            config.overlay(candidate.overrides, tune_order);
            Job job{.variant = variant.key, .grid = cell.settings, .tune = candidate.settings};
            at_place(text("in ", in_quotes(job.cell())), [&] {
                const Node resolved = resolve(config, candidates.size() > 1, job);
                // Values that change nothing here, such as a rate for a baseline, need no run of their own.
                if (distinct.insert(to_info(resolved)).second) {
                    add_repeats(job, config, resolved);
                }
            });
            session_.progress("checking jobs", 0, 1);
        }
        if (candidates.size() > 1 && distinct.size() == 1) {
            for (Job& job : std::span(design_.manifest.jobs).subspan(first)) {
                job.tune.clear();
            }
        }
    }

    /// What tuning will judge a job by, short of its numbers.
    Measurement judged_in(const Setup& setup) {
        const std::optional<InputSpace>& reached = setup.parts.front().input_space;
        Measurement made{"validation", defaults::exact_measure, {}, Better::higher, true};
        const Stage& top = setup.model.stages.back();
        if (const auto judge = std::ranges::find(setup.plan.evaluate, design_.manifest.tune_by, &Choice::name);
            judge != setup.plan.evaluate.end()) {
            made.key = judge->name();
            made.is_log_likelihood = dynamic_cast<Measure&>(*session_.make<Estimator>(*judge)).is_log_likelihood();
            made.layer = setup.model.stages.size() > 1 ? top.name : "";
        }
        const bool is_density = made.is_log_likelihood && !top.model->is_discrete();
        made.input_space = is_density && reached ? reached->name : "";
        return made;
    }

    void require_comparable(const Job& job, Setup& setup) {
        Tensors fitted;
        State::saving(fitted).field("preprocess", setup.model.preprocess);
        Candidate candidate{
            job.tune, {session_, setup.plan.resolved(), setup.data_fingerprint, fitted}, judged_in(setup)};
        if (!first_candidate_) {
            first_candidate_ = std::move(candidate);
            return;
        }
        const Candidate& first = *first_candidate_;
        if (const std::string why = first.space.input_obstacle(first.judged, candidate.space, candidate.judged);
            !why.empty()) {
            throw options_.error("tune", design_.manifest.tune_by, " cannot rank ",
                                 in_quotes(settings_text(first.values)), " against ",
                                 in_quotes(settings_text(job.tune)), ", since ", why,
                                 "; put these values under `grid`, or tune by a measure of the labels");
        }
    }

    /// Prepares one seed and fold, unless another job has had the same rows, and gives their fingerprint.
    std::string check_rows(Node config, const Node& resolved, const Job& job) {
        std::string& known = fingerprints_[rows_key(resolved)];
        if (known.empty()) {
            config.reach("seed").value = text(job.seed);
            if (job.fold > 0) {
                config.reach("data.fold").value = text(job.fold);
            }
            known = at_place(text("seed ", job.seed, job.fold > 0 ? text(", fold ", job.fold) : ""),
                             [&] { return prepare_run(session_, config).data_fingerprint; });
            session_.progress("checking jobs", 0, 1);
        }
        return known;
    }

    Node resolve(Node& config, bool is_tuned, Job& job) {
        const std::string& judge = design_.manifest.tune_by;
        if (is_tuned && judge.empty()) {
            throw options_.error("tune_by", "name the estimator that picks among the values under `tune`");
        }
        if (is_tuned && config.at("evaluate").find(judge) == nullptr) {
            config.reach("evaluate").add(judge).path = options_.path("tune_by");
        }
        Setup setup = prepare_run(session_, config);
        if (is_tuned && !setup.plan.data.has("validation")) {
            throw options_.error(
                "tune", "tuning needs validation rows; set data.validation, data.validation_fraction or compare.folds");
        }
        if (is_tuned && !can_rank(session_, setup.plan.evaluate, judge) && setup.plan.layers.back().train.iterates()) {
            throw options_.error("tune_by", judge,
                                 " does not say which of two models is better; choose an estimator that does");
        }
        const auto& sources = setup.plan.data.sources;
        job.shares_test_rows = folds_ == 0 && sources.back().first == "test";
        if (is_tuned) {
            require_comparable(job, setup);
        }
        Node resolved = setup.plan.resolved();
        fingerprints_[rows_key(resolved)] = setup.data_fingerprint;
        return resolved;
    }

    void add_repeats(Job job, const Node& given, Node config) {
        if (static_cast<double>(design_.configs.size()) + options_.real("seeds") * std::max(folds_, 1) > most_jobs) {
            throw compare_.error("there are more than ", most_jobs,
                                 " jobs, which is the limit; use fewer seeds, folds or values");
        }
        std::vector<std::string> words{job.variant.empty() ? "cell" : job.variant};
        for (const Settings* settings : {&job.grid, &job.tune}) {
            std::ranges::transform(*settings, std::back_inserter(words), &Settings::value_type::second);
        }
        for (int repeat = 0; repeat < options_.integer("seeds"); ++repeat) {
            for (job.fold = std::min(folds_, 1); job.fold <= folds_; ++job.fold) {
                job.seed = seed_ + repeat;
                job.name = text(joined(words, "-"), "-seed", job.seed, job.fold > 0 ? text("-fold", job.fold) : "");
                if (!names_.insert(job.name).second) {
                    throw compare_.error("two jobs would both be called ", in_quotes(job.name), "; rename a variant");
                }
                config.reach("seed").value = text(job.seed);
                if (job.fold > 0) {
                    config.reach("data.fold").value = text(job.fold);
                }
                job.fingerprint = check_rows(given, config, job);
                const std::string settings = to_info(config);
                job.stamp = text(checksum(settings.data(), settings.size()), " ", job.fingerprint);
                design_.manifest.jobs.push_back(job);
                design_.configs.push_back(config);
            }
        }
    }

    Session& session_;
    Node compare_;
    Node base_;
    std::uint64_t seed_;
    Options options_;
    int folds_;
    std::set<std::string> names_;
    std::map<std::string, std::string> fingerprints_;
    /// Of the cell that is being added.
    std::optional<Candidate> first_candidate_;
    Design design_;
};

} // namespace

Design design_comparison(Session& session, const Node& config) {
    if (config.find("compare") == nullptr) {
        throw config.error("there is no `compare` section; add one such as: compare { seeds 3  variants { cd { "
                           "train.sampler cd }  pcd { } } }");
    }
    return Designer(session, config).design();
}

} // namespace harmonium
