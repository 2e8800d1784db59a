#include "tools/choose/search.hpp"
#include "engine/model/densities.hpp"

#include "engine/model/inference.hpp"
#include "engine/run/run.hpp"
#include "host/defaults.hpp"
#include "tools/verdict/judge.hpp"

#include <algorithm>
#include <harmonium/inference/partition.hpp>
#include <set>

namespace harmonium {
namespace {

struct Candidate {
    int hidden = 16;
    int epochs = 0;
    double rate = 0.05;
    bool natural = true;
    bool tempered = true;
    double l1b = 0;
    /// Of natural statistics; 0 leaves it open.
    double damping = 0;
    int factors = 0;
    double decay = 0;

    auto operator<=>(const Candidate&) const = default;
};

struct Trial {
    Candidate candidate{};
    /// The gain over independent columns, or half of it if the samples' shares are wrong.
    double score = -HUGE_VAL;
    /// The share of its gain on the training rows that the validation rows do not show.
    double excess = 0;
    /// Its likelihood then grows with the fault, so more of the same proves nothing.
    bool is_degenerate = false;
    /// It has gained only on the training rows. The best of several such trials still scores above 0 by chance.
    bool is_rote = false;
};

/// Keeps a trial's words from the user, who can still stop it.
class Hush final : public RunObserver {
  public:
    explicit Hush(Session& session) : session_(session), usual_(session.observer()) { session.observe(this); }
    Hush(const Hush&) = delete;
    Hush& operator=(const Hush&) = delete;
    ~Hush() override { session_.observe(&usual_); }

    bool should_stop() override { return usual_.should_stop(); }

  private:
    Session& session_;
    RunObserver& usual_;
};

/// In multiply-adds: about five seconds of one core for 500 rows of 20 values. It grows with the root of the size, and
/// from two minutes on with the cube root.
double budget_for(double cells) {
    constexpr double bend = 3e6;
    return 2e9 * std::sqrt(std::clamp(cells, 1e4, bend)) * std::cbrt(std::clamp(cells / bend, 1.0, 30.0));
}

/// Plain chains may lose the shares of far clusters, even if a short trial has them right.
bool has_far_clusters(Session& session, Setup& setup) {
    const Stage& stage = setup.model.stages.front();
    const int count = std::clamp(2'000'000 / stage.width, 50, 1000);
    const Rows rows =
        typical_rows(session, stage, setup.parts.front().split, count, Random(setup.plan.seed, "gaps")).rows;
    return !far_clusters(setup.model.preprocess.codebook ? setup.model.preprocess.codebook->to_units(rows) : rows)
                .empty();
}

/// How many statistics the hidden units see: an ordinal column has about three, however many bins it has.
int coupled_width(const Setup& setup) {
    int width = machine_of(*setup.model.stages.front().model)->visible().size();
    if (const std::optional<Codebook>& codebook = setup.model.preprocess.codebook) {
        for (const auto& [col, bins] : codebook->types().bins) {
            width -= std::max(bins.count() - 3, 0);
        }
    }
    return width;
}

class Search {
  public:
    Search(Session& session, const Node& config, Setup& setup)
        : session_(session), config_(config), setup_(setup), given_(setup.plan.layers.front()),
          rows_(setup.parts.front().split.rows.count()),
          width_(machine_of(*setup.model.stages.front().model)->visible().size()),
          budget_(budget_for(static_cast<double>(rows_) * coupled_width(setup))) {
        if (const std::optional<Codebook>& codebook = setup.model.preprocess.codebook) {
            binned_ = static_cast<int>(codebook->types().bins.size());
            reals_ = static_cast<int>(codebook->real_columns().size());
        }
    }

    void search() {
        constexpr int first_updates = 2000;
        // Tempering keeps thousands of dense rows.
        constexpr int widest_tempered = 10'000;
        best_.candidate = within_settings(
            {.epochs = (first_updates - 1) / updates_in_epoch() + 1, .tempered = width_ <= widest_tempered});
        has_bins() ? climb_with_bins() : climb();
        try_factor_analysis();
        if (!std::isinf(best_.score) && (best_.score < 0 || best_.is_rote) && is_open("model.hidden.units") &&
            is_open("train.epochs")) {
            session_.notice("no trial did better than independent columns, so the model is just those");
            best_ = {.candidate = {.hidden = 0, .natural = false, .tempered = false}, .score = 0};
        }
        if (!tried_.empty() && std::isinf(best_.score)) {
            replan(session_, setup_, config_);
            session_.notice("no trial had a likelihood to choose by, so the usual defaults stay");
            return;
        }
        Candidate chosen = lengthened(best_);
        // Plain chains pass between far clusters less and less as the weights grow, so the longer run must prove
        // itself.
        if ((is_clustered_ || has_bins()) && !chosen.tempered && chosen != best_.candidate) {
            compete(chosen);
            chosen = best_.candidate;
        }
        replan(session_, setup_, config_of(chosen));
        session_.notice(text("chosen", tried_.size() > 1 ? text(" after ", tried_.size(), " trials") : "", ": ",
                             description(chosen)));
    }

  private:
    static constexpr double small_excess = 0.1;
    static constexpr int most_hidden = 1024;

    bool is_open(const char* path) const { return config_.at(path).empty(); }
    /// Whether the user has named no plugin there, and set none of its options but these.
    bool is_open(const char* path, const std::vector<std::string>& shared) const {
        const Node node = config_.at(path);
        return node.value.empty() && std::ranges::all_of(node.children, [&](const Node& child) {
                   return std::ranges::count(shared, child.key) > 0;
               });
    }
    int updates_in_epoch() const { return (rows_ - 1) / given_.train.options.integer("batch") + 1; }

    /// From the best so far it goes on in each direction for as long as that helps.
    void climb() {
        attempt(best_.candidate);
        if (!tried_.empty() && std::isinf(best_.score)) {
            follow([](Candidate& next) { next = {next.hidden, next.epochs, next.rate / 5, false, false}; }, 1);
        }
        if (std::isinf(best_.score)) {
            return;
        }
        if (!best_.is_degenerate) {
            follow([&](Candidate& next) { next = steadied(grown(next, 8)); }, 1);
        }
        follow([&](Candidate& next) { next = plainer(next); }, 1);
        if (best_.excess > small_excess) {
            follow([&](Candidate& next) { next.l1b = next.l1b > 0 ? 3 * next.l1b : usual_l1b(); }, 2);
        }
        if (best_.excess > small_excess) {
            follow([](Candidate& next) { next.epochs = std::max(next.epochs / 3, 1); });
            follow([](Candidate& next) { next.hidden = std::max(next.hidden / 4, 1); });
        }
        if (best_.excess < 3 * small_excess && !best_.is_degenerate) {
            // A short trial favours a higher rate than a long run does, and the other two kinds start high already.
            follow([](Candidate& next) { next.rate *= 3; }, best_.candidate.rate == Candidate().rate ? 2 : 0);
            follow([&](Candidate& next) { next = grown(next, 4); });
            follow([](Candidate& next) { next.epochs *= 3; }, best_.excess > small_excess ? 4 : 0);
        }
    }

    bool has_bins() const { return binned_ > 0; }

    /// Ordinal columns have few weights, which learn best from plain chains at a high rate, and which l1b does not
    /// suit.
    void climb_with_bins() {
        const Candidate usual = best_.candidate;
        const auto more_decay = [](Candidate& next) { next.decay *= 6; };
        // Without any decay, a long run grows modes that its chains never leave.
        best_.candidate = within_settings({.hidden = usual.hidden,
                                           .epochs = usual.epochs,
                                           .rate = reals_ == 0 ? 1 : 0.2,
                                           .natural = false,
                                           .tempered = false,
                                           .decay = 0.0003});
        attempt(best_.candidate);
        if (!tried_.empty() && std::isinf(best_.score)) {
            follow([](Candidate& next) { next.rate /= 5; }, 1);
        }
        if (best_.excess > 3 * small_excess) {
            follow(more_decay, 3);
        }
        follow([&](Candidate& next) { next.hidden = std::min(4 * next.hidden, 4 * coupled_width(setup_)); }, 1);
        follow([&](Candidate& next) { next.factors = std::min((binned_ + reals_) / 2, 12); }, 1);
        if (best_.excess > small_excess) {
            follow(more_decay, 2);
        }
        if (best_.excess > 3 * small_excess) {
            follow([](Candidate& next) { next.hidden = std::max(next.hidden / 4, 1); });
            follow([](Candidate& next) { next.epochs = std::max(next.epochs / 3, 1); });
        }
        if (is_clustered_ || reals_ > 0) {
            attempt(usual);
        }
    }

    /// Real columns that are correlated linearly need no bits, and no training.
    void try_factor_analysis() {
        constexpr int widest = 200;
        if (reals_ < 2 || reals_ > widest || !is_open("model.hidden.units") || !is_open("train.epochs") ||
            !is_open("model.factors")) {
            return;
        }
        for (const int factors : std::set{std::max(reals_ / 4, 1), std::min(reals_ - 1, 32)}) {
            compete({.hidden = 0, .natural = false, .tempered = false, .factors = factors});
        }
    }

    double effective_rows() const { return setup_.parts.front().loader(session_.backend()).effective_count(); }

    /// 0.1 for 3,600 rows, to one digit.
    double usual_l1b() const {
        const double exact = std::min(std::pow(780 / effective_rows(), 1.5), 0.3);
        const double digit = std::pow(10, std::floor(std::log10(exact)));
        return std::round(exact / digit) * digit;
    }

    /// A fitted weight costs held-out rows 1 / (2 rows) nats. Where that adds up to much of the gain, l1b holds most at
    /// 0.
    Candidate grown(Candidate candidate, int factor) const {
        candidate.hidden = std::min({candidate.hidden * factor, most_hidden, 8 * width_});
        if (!has_bins() && candidate.l1b == 0 &&
            width_ / effective_rows() * candidate.hidden / 2 > 0.15 * best_.score) {
            candidate.l1b = usual_l1b();
        }
        return candidate;
    }

    /// The noise of many weights shakes the shares of far clusters, and more damping at a higher rate holds them.
    Candidate steadied(Candidate candidate) const {
        if (is_clustered_ && candidate.natural && candidate.hidden > best_.candidate.hidden) {
            candidate.damping = 0.5;
            candidate.rate *= 2;
        }
        return candidate;
    }

    /// Centered statistics and plain chains, which take more and larger steps for the same work.
    Candidate plainer(Candidate candidate) const {
        candidate.epochs *= candidate.tempered ? 2 : 1;
        candidate.rate = Candidate().rate * (setup_.model.stages.front().model->is_discrete() ? 6 : 1);
        candidate.natural = candidate.tempered = false;
        return candidate;
    }

    template <class Step> void follow(const Step& step, int most = 4) {
        for (int taken = 0; taken < most; ++taken) {
            Candidate next = best_.candidate;
            step(next);
            if (!attempt(within_settings(next))) {
                return;
            }
        }
    }

    /// Whether the candidate was new, affordable, and the best so far.
    bool attempt(const Candidate& candidate) {
        // Over half of the budget is kept for the run itself.
        const double cost = cost_of(candidate) * 1.25 + light_work / (candidate.hidden > 16 ? 1 : 4);
        if (std::ranges::count(tried_, candidate) > 0 ||
            spent_ + cost > budget_ * (tried_.empty() ? 1 : 0.45) + 2 * light_work) {
            return false;
        }
        spent_ += cost;
        return compete(candidate);
    }

    /// Whether the candidate is the best so far.
    bool compete(const Candidate& candidate) {
        tried_.push_back(candidate);
        std::string outcome;
        const Trial trial = run(candidate, outcome);
        session_.notice(text("tried ", description(candidate), ": ", outcome));
        // A dearer model must be worth its cost.
        const double margin = cost_of(candidate) > cost_of(best_.candidate) && best_.score > 0 ? best_.score / 200 : 0;
        const bool is_better = trial.score > best_.score + margin;
        best_ = is_better ? trial : best_;
        return is_better;
    }

    Trial run(const Candidate& candidate, std::string& outcome) {
        Node config = config_of(candidate);
        config.erase("evaluate");
        config.reach("evaluate");
        config.set("train.balance", "false", chosen_origin());
        if (!given_.train.early_stopping) {
            config.set("train.monitor.every", "0", chosen_origin());
        }
        try {
            const Hush hush(session_);
            replan(session_, setup_, config);
            const Judgement found =
                judge(session_, setup_, Run(session_, setup_).execute(), std::max(light_work, cost_of(candidate) / 4));
            const Verdict& verdict = found.verdict;
            const auto has = [&](const char* code) {
                return std::ranges::count(verdict.warnings, code, &Verdict::Warning::code) > 0;
            };
            // A sound bracket's low end would hold every estimated model back against an enumerated one.
            const double gain = (has("uncertain") ? verdict.low : verdict.value) - verdict.independent;

            outcome = std::isnan(gain)
                          ? "no likelihood"
                          : text(rounded(verdict.value), " (independent columns ", rounded(verdict.independent), ")");
            for (const Verdict::Warning& warning : verdict.warnings) {
                outcome += ", " + warning.code;
            }
            if (!std::isnan(gain)) {
                const bool is_risky = is_clustered_ && !candidate.tempered;
                const bool is_unsure = found.has_shifted_shares || has("uncertain") || verdict.high - verdict.low > 2;
                const double doubt =
                    has("modes") || (is_risky && is_unsure) ? 0.5 : 0.02 * static_cast<double>(is_risky);
                return {candidate, gain - doubt * std::abs(gain),
                        found.training_gain > 0 ? 1 - (verdict.value - verdict.independent) / found.training_gain : 0,
                        has("degenerate"), has("no_gain") && has("overfit")};
            }
        } catch (const RunError& error) {
            outcome = error.what();
        } catch (const InputError& error) {
            outcome = error.what();
        }
        return {candidate};
    }

    /// Trials are short. A model that is far from learning its rows by heart gets the rest of the budget.
    Candidate lengthened(const Trial& trial) const {
        Candidate longer = trial.candidate;
        const bool was_tried = std::ranges::any_of(tried_, [&](const Candidate& other) {
            return other.hidden == longer.hidden && other.tempered == longer.tempered && other.epochs > longer.epochs;
        });
        const bool is_largest =
            std::ranges::none_of(tried_, [&](const Candidate& other) { return other.hidden > longer.hidden; });
        if (longer.epochs > 0 && !was_tried && !trial.is_degenerate && trial.excess < 0.25) {
            // The excess grows about as the length does, and as the size does.
            double room = std::max(0.5 / std::max(trial.excess, 0.005), 1.0);
            const auto affordable = [&](const Candidate& candidate) { return (budget_ - spent_) / cost_of(candidate); };
            constexpr double least_lengthening = 4;
            const bool may_grow = is_largest && !is_clustered_ && !has_bins() && tried_.size() > 1;
            while (may_grow && room > 2 * least_lengthening) {
                const Candidate larger = within_settings(grown(longer, 2));
                if (larger.hidden == longer.hidden || affordable(larger) < least_lengthening) {
                    break;
                }
                longer = larger;
                room /= 2;
            }
            // Tempering weighs far clusters less surely as the weights grow.
            const double most = std::min(room, is_clustered_ && longer.tempered ? 3.0 : has_bins() ? 5.0 : 16.0);
            longer.epochs = static_cast<int>(longer.epochs * std::clamp(affordable(longer), 1.0, most));
        }
        return within_settings(longer);
    }

    /// In multiply-adds. Tempering and natural statistics each cost about as much as the plain update, and so does
    /// weighing far modes.
    double cost_of(const Candidate& candidate) const {
        constexpr double overhead = 5e5;
        const Options& sampler = given_.train.sampler.options;
        const double rows =
            std::min(given_.train.options.integer("batch"), rows_) + sampler.real("chains") * sweeps_of(candidate);
        return (rows * sweep_cost(width_, candidate.hidden + candidate.factors) + overhead) * candidate.epochs *
               updates_in_epoch() *
               (1 + (candidate.natural ? 1 : 0) + (candidate.tempered ? 1 : 0) +
                (candidate.tempered && is_clustered_ ? 1 : 0));
    }

    /// Chains over bins move slowly, since neighbouring bins are alike.
    double sweeps_of(const Candidate& candidate) const {
        const bool takes_more = has_bins() && !candidate.tempered && is_open("train.sampler", {"chains"});
        return takes_more ? 3 : given_.train.sampler.options.real("steps");
    }

    /// Where few cells are missing, a row's hardly depend on each other.
    bool has_few_gaps() const {
        const Rows& rows = setup_.parts.front().split.rows;
        std::int64_t gaps = 0;
        rows.for_each_block([&](int /*first*/, ConstMatrix block) {
            gaps += std::count_if(block.data, block.data + block.size(), [](float value) { return std::isnan(value); });
        });
        return gaps > 0 && 20 * gaps < std::int64_t{rows.count()} * rows.width();
    }

    /// What the user has set stays, so that candidates which differ only there are one.
    Candidate within_settings(Candidate candidate) const {
        if (!is_open("model.hidden.units")) {
            candidate.hidden = given_.model.options.integer("hidden.units");
        }
        if (!is_open("train.epochs")) {
            candidate.epochs = given_.train.options.integer("epochs");
        }
        candidate.l1b = is_open("train.l1b") ? candidate.l1b : 0;
        candidate.decay = is_open("train.weight_decay") ? candidate.decay : 0;
        // Whoever sets the number of hidden units means all of them.
        candidate.factors = is_open("model.factors") && is_open("model.hidden.units") ? candidate.factors : 0;
        candidate.rate = is_open("train.optimizer", {"momentum"}) ? candidate.rate : 0;
        candidate.natural =
            candidate.natural && is_open("train.statistics") && is_open("train.optimizer", {"rate", "momentum"});
        candidate.damping = candidate.natural ? candidate.damping : 0;
        candidate.tempered =
            candidate.tempered && is_open("train.sampler", {"chains", "steps"}) && candidate.hidden > 0;
        return candidate;
    }

    Node config_of(const Candidate& candidate) const {
        Node config = config_;
        const auto offer = [&](const char* path, const std::string& value, bool is_wanted) {
            if (is_wanted) {
                config.set(path, value, chosen_origin());
            }
        };
        offer("model.hidden.units", text(candidate.hidden), is_open("model.hidden.units"));
        offer("train.epochs", text(candidate.epochs), is_open("train.epochs"));
        offer("train.sampler", defaults::tempering_sampler, candidate.tempered);
        offer("train.sampler.steps", text(sweeps_of(candidate)),
              sweeps_of(candidate) != given_.train.sampler.options.real("steps"));
        offer("train.average", "0.1",
              has_bins() && !candidate.tempered && candidate.epochs > 0 && is_open("train.average") &&
                  !given_.train.early_stopping);
        offer("model.factors", text(candidate.factors), candidate.factors > 0);
        offer("model.gap_sweeps", "2", has_bins() && is_open("model.gap_sweeps") && has_few_gaps());
        offer("train.weight_decay", text(static_cast<float>(candidate.decay)), candidate.decay > 0);
        offer("train.balance", "true", is_open("train.balance") && balances_by_default(config_.at("train")));
        offer("train.statistics", defaults::natural_statistics, candidate.natural);
        offer("train.statistics.damping", text(candidate.damping), candidate.damping > 0);
        offer("train.l1b", text(static_cast<float>(candidate.l1b)), candidate.l1b > 0);
        offer("train.optimizer.rate", text(static_cast<float>(candidate.rate)), candidate.rate > 0);
        return config;
    }

    std::string description(const Candidate& candidate) const {
        if (candidate.epochs == 0 && candidate.factors > 0) {
            return text("factor analysis with ", candidate.factors, candidate.factors == 1 ? " factor" : " factors");
        }
        return text(candidate.hidden, " hidden units, ",
                    candidate.factors > 0 ? text(candidate.factors, " factors, ") : "", candidate.epochs, " epochs, ",
                    candidate.tempered ? defaults::tempering_sampler : given_.train.sampler.name(), ", ",
                    candidate.natural ? defaults::natural_statistics : given_.train.statistics.name(),
                    candidate.damping > 0 ? text(", damping ", candidate.damping) : "",
                    candidate.rate > 0 ? text(", rate ", static_cast<float>(candidate.rate)) : "",
                    candidate.l1b > 0 ? text(", l1b ", static_cast<float>(candidate.l1b)) : "",
                    candidate.decay > 0 ? text(", weight_decay ", static_cast<float>(candidate.decay)) : "");
    }

    Session& session_;
    const Node& config_;
    Setup& setup_;
    /// The user's settings, with the usual defaults.
    const LayerPlan given_;
    int rows_;
    int width_;
    /// How many of a table's columns have bins, and how many real-valued units.
    int binned_ = 0;
    int reals_ = 0;
    double budget_;
    double spent_ = 0;
    bool is_clustered_ = has_far_clusters(session_, setup_);
    std::vector<Candidate> tried_;
    Trial best_;
};

} // namespace

void search_training(Session& session, const Node& config, Setup& setup) { Search(session, config, setup).search(); }

} // namespace harmonium
