#include "recipe.hpp"

#include <algorithm>
#include <deque>
#include <harmonium/data/text_file.hpp>
#include <set>

namespace harmonium::halving {
namespace {

/// In multiply-adds: a few seconds of one core for 500 rows of 20 bits, and a minute or two for two million cells.
/// It grows with the size, then with its root, and then slowly; but the largest tables need some passes over their
/// rows, and get up to about eight minutes.
double budget_for(const Problem& task) {
    const double size =
        std::clamp(task.rows * (std::sqrt(1.0 * task.units * task.columns) + task.covariates), 1e4, 5e7) / 2e6;
    return 1.9e13 * std::min({4 * size, std::sqrt(size), std::max(std::pow(size, 0.2), size / 4)});
}

/// Successive halving (Jamieson, Talwalkar 2016), with a local search in each round.
class Search {
  public:
    Search(Trials& trials, double budget) : trials_(trials), task_(trials.task()), budget_(budget) {}

    void run() {
        begin();
        // The share of the budget at which a round ends, and how many recipes then go on.
        for (const auto& [share, kept] : {std::pair{0.2, 3}, {0.45, 2}, {0.7, 1}, {1.0, 1}, {1.0, 1}, {1.0, 0}}) {
            improve(share);
            lengthen(kept);
        }
    }

  private:
    struct Entry {
        /// The first recipe that it descends from.
        int family;
        Recipe recipe;
        /// The work that it was allowed.
        double work;
        Trial trial;
    };

    static constexpr double growth = 3;
    /// A trial's work over that of its training.
    static constexpr double judged = 1.3;
    static constexpr double fewest_updates = 300;

    /// Whether the validation rows show less than this share of the training rows' gain.
    static bool overfits(const Trial& trial, double share) { return trial.gain < share * trial.training_gain; }

    void begin() {
        const std::vector<Recipe> recipes = first_recipes(task_);
        double work = std::clamp(epoch_of(recipes.front()) * fewest_epochs(), budget_ / 150, budget_ / 30);
        // Whoever sets the epochs expects a time of that order.
        if (const std::optional<int> epochs = given_epochs()) {
            constexpr int most_trials = 12;
            work = epoch_of(recipes.front()) * std::max(*epochs, 1);
            budget_ = std::min(budget_, most_trials * charge_for(work));
        }
        for (int family = 0; family < std::ssize(recipes); ++family) {
            // A dear method may take longer, as it must to show anything. The dearest are otherwise left out.
            const double needed = epoch_of(recipes[family]) * fewest_epochs() / 2;
            if (recipes[family].method <= Recipe::Method::natural || given_epochs() || needed < growth * work) {
                attempt(family, recipes[family], given_epochs() ? work : std::clamp(needed, work, growth * work));
            }
        }
        if (std::isinf(leader().trial.gain)) {
            attempt(0, moved(moved(recipes.front(), Move::slower, task_), Move::slower, task_), work);
        }
        using enum Move;
        // The best rate depends on the size, so a machine grows before its rate does.
        std::deque moves =
            overfits(leader().trial, 0.9)
                ? std::deque{sparser, more_decay, slower, smaller, larger, faster, more_factors, denser}
                : std::deque{larger, faster, more_factors, denser, less_decay, more_sweeps, slower, sparser};
        for (int move = 0; move <= static_cast<int>(fewer_factors); ++move) {
            moves.insert(moves.end(), std::ranges::count(moves, Move(move)) == 0 ? 1 : 0, Move(move));
        }
        moves_.assign(recipes.size(), moves);
        if (!trials_.given("model.hidden.units") && !trials_.given("train.epochs")) {
            for (const Recipe& recipe : closed_recipes(task_)) {
                trials_.run(settings_of(recipe, trials_), 0, wanted_error(), work);
            }
        }
    }

    /// Changes one setting of the best recipe at a time. A move that gains is made again, and any other waits its turn.
    void improve(double share) {
        for (std::size_t idle = 0; idle < moves_.front().size() && std::isfinite(leader().trial.gain);) {
            const Entry best = leader();
            if (spent() + best.work / 2 > share * budget_) {
                return;
            }
            std::deque<Move>& moves = moves_[best.family];
            const Move move = moves.front();
            const Recipe next = moved(best.recipe, move, task_);
            // At equal work a short trial would always favour the smaller model.
            const double ratio =
                move == Move::larger || move == Move::smaller ? epoch_of(next) / epoch_of(best.recipe) : 1;
            const double work = std::pow(ratio, 0.8) * best.work;
            const std::size_t tried = entries_.size();
            double gain = attempt(best.family, next, work);
            // More hidden units make a plain step steeper, which shows where even the training rows lose.
            if (move == Move::larger && next.method == Recipe::Method::chains && entries_.size() > tried &&
                spent() < share * budget_ && gain < best.trial.gain &&
                (std::isinf(gain) || entries_.back().trial.training_gain < best.trial.training_gain)) {
                gain = attempt(best.family, moved(next, Move::slower, task_), work);
            }
            idle = gain > best.trial.gain ? 0 : idle + 1;
            const bool pays = gain > best.trial.gain + std::abs(best.trial.gain) / 1000;
            const Move waiting = pays ? Move(static_cast<int>(move) ^ 1) : move;
            std::erase(moves, waiting);
            moves.push_back(waiting);
            // What l1b gains grows with the hidden units, so the first trials say little of it.
            if (pays && move == Move::larger && next.l1b == 0 && bears_l1b(task_)) {
                std::erase(moves, Move::sparser);
                moves.insert(moves.begin() + 1, Move::sparser);
            }
        }
        // Small tables can be learned by heart in less than a first trial.
        for (double before = -HUGE_VAL;
             leader().trial.gain > before && overfits(leader().trial, 0.5) && spent() < share * budget_;) {
            const Entry best = leader();
            before = best.trial.gain;
            attempt(best.family, best.recipe, best.work / growth);
        }
    }

    /// The best recipes of the best few families train on, for three times as long or for all that is left.
    void lengthen(int kept) {
        std::vector<Entry> ranked = entries_;
        std::ranges::stable_sort(ranked, std::greater(), [](const Entry& entry) { return entry.trial.gain; });
        const double least = ranked.front().trial.gain - std::abs(ranked.front().trial.gain) / 5;
        std::set<int> families;
        std::erase_if(ranked, [&](const Entry& entry) {
            return entry.trial.gain < least || !families.insert(entry.family).second;
        });
        ranked.resize(std::min<std::size_t>(ranked.size(), kept));
        for (const Entry& entry : ranked) {
            const double work = std::min((kept == 1 ? 1.5 : 1) * growth * entry.work, (budget_ - spent()) / judged);
            if (std::isfinite(entry.trial.gain) && work > 1.5 * entry.work && !lost_by_length(entry)) {
                attempt(entry.family, entry.recipe, work);
            }
            if (const std::optional<Entry> longer = lost_by_length(entry); longer && kept == 1) {
                restrain(*longer);
            }
        }
    }

    /// What loses by training on has too high a rate or too little penalty for that length. Both change, and the
    /// penalty goes on rising for as long as that gains.
    void restrain(Entry longer) {
        Recipe next = moved(longer.recipe, Move::slower, task_);
        while (judged * longer.work <= budget_ - spent()) {
            next = moved(next, Move::more_decay, task_);
            if (!(attempt(longer.family, next, longer.work) > longer.trial.gain)) {
                return;
            }
            longer = entries_.back();
        }
    }

    /// A longer trial of the same settings that has done worse.
    std::optional<Entry> lost_by_length(const Entry& entry) const {
        const auto found = std::ranges::find_if(entries_, [&](const Entry& other) {
            return other.trial.settings == entry.trial.settings && other.trial.epochs > entry.trial.epochs &&
                   other.trial.gain < entry.trial.gain;
        });
        return found != entries_.end() ? std::optional(*found) : std::nullopt;
    }

    /// Gives the gain, or -infinity for a trial that has been made before.
    double attempt(int family, const Recipe& recipe, double work) {
        const Settings settings = settings_of(recipe, trials_);
        const double epoch = cost_of_epoch(settings, trials_);
        const std::optional<int> given = given_epochs();
        const int epochs = given.value_or(static_cast<int>(std::clamp(std::round(work / epoch), 1.0, 1e6)));
        const bool is_known = std::ranges::any_of(entries_, [&](const Entry& entry) {
            return entry.trial.settings == settings && entry.trial.epochs == epochs;
        });
        const double cost = epoch * epochs;
        if (is_known || (!entries_.empty() && cost > (given ? budget_ - spent() : 3 * work))) {
            return -HUGE_VAL;
        }
        spent_ += charge_for(std::max(cost, work / 3));
        entries_.push_back(
            {family, recipe, work, trials_.run(settings, epochs, wanted_error(), std::max(cost, work) / 3)});
        return entries_.back().trial.gain;
    }

    /// Even a short inference must first find the clusters, among fewer rows the wider they are; and the narrow modes,
    /// if there are rows enough.
    double charge_for(double training) const {
        return judged * training + (task_.rows < 160 ? 1.5e8 : 2.5e8) * std::min(task_.units, 6000);
    }

    std::optional<int> given_epochs() const {
        const std::optional<std::string> given = trials_.given("train.epochs");
        return given ? std::optional(static_cast<int>(parse_number(*given).value_or(0))) : std::nullopt;
    }

    double epoch_of(const Recipe& recipe) const { return cost_of_epoch(settings_of(recipe, trials_), trials_); }
    double fewest_epochs() const { return fewest_updates / std::ceil(task_.rows / 100.0); }

    const Entry& leader() const {
        return *std::ranges::max_element(entries_, {}, [](const Entry& entry) { return entry.trial.gain; });
    }

    /// Recipes that are worth comparing differ by a few thousandths of what they gain.
    double wanted_error() const { return entries_.empty() ? 0.3 : std::clamp(leader().trial.gain / 250, 0.02, 0.4); }

    double spent() const { return std::max(spent_, trials_.time_spent() * budget_); }

    Trials& trials_;
    const Problem& task_;
    double budget_;
    double spent_ = 0;
    std::vector<Entry> entries_;
    /// Each family has its own order, since what has failed for one says little of another.
    std::vector<std::deque<Move>> moves_;
};

class Halving final : public Tuner {
  public:
    static constexpr auto name = "halving";
    static constexpr auto summary = "Short trials of a few recipes, of which the best are varied and trained on";
    static constexpr std::array options{
        Option::real("effort", 1, "multiplies the work, which otherwise follows the size of the table")
            .above(0)
            .at_most(1e4),
    };

    explicit Halving(const Context& context) : effort_(context.options.real("effort")) {}

    void search(Trials& trials) override {
        // What a slow core does in a second.
        constexpr double speed = 1e11;
        const std::optional<std::string> seconds = trials.given("train.seconds");
        const double budget = effort_ * budget_for(trials.task());
        Search(trials, seconds ? std::min(budget, speed * parse_number(*seconds).value_or(0)) : budget).run();
    }

  private:
    double effort_;
};

} // namespace
} // namespace harmonium::halving

HARMONIUM_PLUGIN(harmonium::halving::Halving)
