#include "recipe.hpp"

#include <algorithm>
#include <harmonium/data/text_file.hpp>
#include <harmonium/inference/target.hpp>

namespace harmonium::halving {
namespace {

using Method = Recipe::Method;

constexpr int most_hidden = 1024;
/// Each row of a conditional model has a Z of its own, which is a short sum up to there.
constexpr int most_conditional = 12;
constexpr double usual_l1b = 100;

int numeric_columns(const Problem& task) { return task.covariates > 0 ? 0 : task.reals + task.ordinals; }

/// Two digits are enough, and read well in a config.
std::string rounded(double value) {
    const double digit = value > 0 ? std::pow(10, std::floor(std::log10(value)) - 1) : 1;
    return text(static_cast<float>(std::round(value / digit) * digit));
}

} // namespace

bool bears_l1b(const Problem& task) { return task.columns >= 16; }

std::vector<Recipe> first_recipes(const Problem& task) {
    constexpr int enumerable = 16;
    const int many = std::clamp(4 * task.columns, enumerable, 128);
    // Real values make a step steeper.
    const double rate = task.reals > 0 ? 0.05 : 0.5;
    if (task.covariates > 0) {
        return {{.hidden = 2 * most_conditional / 3, .sweeps = 3, .rate = 0.5, .decay = 1},
                {.hidden = 2 * most_conditional / 3, .sweeps = 3, .rate = 0.1, .decay = 1}};
    }
    std::vector<Recipe> recipes{
        {.hidden = many, .sweeps = 3, .rate = rate, .decay = 1},
        {.hidden = many, .sweeps = 3, .rate = rate, .l1b = usual_l1b},
        {.hidden = enumerable, .sweeps = 3, .rate = rate, .decay = 1},
        {.method = Method::natural, .hidden = std::max(many / 4, enumerable), .sweeps = 5, .rate = 0.1, .decay = 1},
        {.method = Method::natural, .hidden = 5 * many / 2, .sweeps = 3, .rate = 0.05, .l1b = usual_l1b / 2},
        {.method = Method::tempering, .hidden = enumerable, .rate = 0.1, .decay = 1},
    };
    // A model so small bears long natural steps.
    if (!bears_l1b(task)) {
        std::erase_if(recipes, [](const Recipe& recipe) { return recipe.l1b > 0; });
        recipes.insert(recipes.begin() + 1,
                       {.method = Method::natural, .hidden = many, .sweeps = 5, .rate = 2 * rate, .decay = 1});
    }
    // Only a few weights for each unit can be learned then, and l1b is a mean over all.
    if (constexpr int widest = 1 << 16; task.units > task.rows && task.units <= widest && task.reals == 0) {
        const double l1b = std::max(usual_l1b, task.units / 10.0);
        recipes.insert(recipes.begin() + 1,
                       {.hidden = many, .sweeps = 3, .rate = rate, .l1b = l1b, .starts_at_pairs = true});
    }
    if (task.missing == 0 && task.reals == 0) {
        recipes.push_back({.method = Method::pseudo_likelihood, .hidden = enumerable, .rate = 0.2, .decay = 1});
    }
    if (numeric_columns(task) > 1) {
        recipes.push_back(moved({.hidden = many / 2, .sweeps = 3, .rate = rate, .decay = 1}, Move::more_factors, task));
    }
    return recipes;
}

// Numbers that rise and fall together need no bits.
std::vector<Recipe> closed_recipes(const Problem& task) {
    constexpr int widest = 200;
    const int columns = numeric_columns(task);
    if (columns < 2 || columns > widest) {
        return {};
    }
    return {{.factors = std::max(columns / 4, 1)},
            {.factors = std::min(std::max(2 * columns / 3, task.reals - 1), 32)}};
}

Recipe moved(Recipe recipe, Move move, const Problem& task) {
    const int most_factors = std::clamp(numeric_columns(task) - 1, 0, 32);
    switch (move) {
    case Move::larger:
        recipe.hidden = std::min({5 * (recipe.hidden + 1) / 2 / 2 * 2,
                                  task.covariates > 0 ? most_conditional : most_hidden, 8 * task.units});
        break;
    case Move::smaller:
        recipe.hidden = std::max(2 * recipe.hidden / 5, 1);
        break;
    case Move::faster:
        recipe.rate *= 2.5;
        break;
    case Move::slower:
        recipe.rate /= 2.5;
        break;
    case Move::sparser:
        recipe.l1b = recipe.l1b > 0 ? 3 * recipe.l1b : usual_l1b / 3;
        break;
    case Move::denser:
        recipe.l1b = recipe.l1b > usual_l1b / 6 ? recipe.l1b / 3 : 0;
        break;
    case Move::more_decay:
        recipe.decay = recipe.decay > 0 ? 4 * recipe.decay : 1;
        break;
    case Move::less_decay:
        recipe.decay = recipe.decay > 0.25 ? recipe.decay / 4 : 0;
        break;
    case Move::more_sweeps:
        recipe.sweeps = std::min(2 * recipe.sweeps, 40);
        break;
    case Move::fewer_sweeps:
        // Under three save little of an update, and leave false modes that no short trial shows.
        recipe.sweeps = std::min(recipe.sweeps, std::max(recipe.sweeps / 2, 3));
        break;
    case Move::more_factors:
        recipe.factors =
            std::min(recipe.factors > 0 ? 2 * recipe.factors : std::min(most_factors / 2 + 1, 12), most_factors);
        break;
    case Move::fewer_factors:
        recipe.factors /= 2;
        break;
    }
    return recipe;
}

Settings settings_of(const Recipe& recipe, const Trials& trials) {
    const Problem& task = trials.task();
    Settings settings{{"model.hidden.units", text(recipe.hidden)}};
    // Whoever sets the number of hidden units means all of them.
    if (recipe.factors > 0 && !trials.given("model.hidden.units")) {
        settings["model.factors"] = text(recipe.factors);
    }
    if (recipe.starts_at_pairs) {
        settings["model.init.pairs"] = "0.75";
    }
    if (recipe.rate == 0) {
        return trials.within_given(settings);
    }
    settings.insert({{"train.optimizer", "sgd"},
                     {"train.optimizer.rate", rounded(recipe.rate)},
                     {"train.weight_decay", rounded(recipe.decay / task.weight)},
                     {"train.l1b", rounded(recipe.l1b / task.weight)},
                     // Up to there a longer trial is the same run, so it can go on from there.
                     {"train.schedule", "linear"},
                     {"train.schedule.start", "0.4"}});
    if (recipe.method == Method::pseudo_likelihood && !trials.given("train.sampler")) {
        settings.emplace("train.estimator", "pseudo_likelihood");
    } else {
        settings.emplace("train.sampler", recipe.method == Method::tempering ? "ptt" : "pcd");
        settings["train.sampler.steps"] = text(recipe.sweeps);
    }
    if ((recipe.method == Method::natural || recipe.method == Method::tempering) && !trials.given("train.optimizer")) {
        settings.emplace("train.statistics", "natural");
    } else if (!trials.given("train.early_stopping")) {
        settings.emplace("train.average", "0.1");
    }
    // Where few cells are missing, a row's hardly depend on each other.
    if (task.missing > 0 && task.missing < 0.05) {
        settings.emplace("model.gap_sweeps", "2");
    }
    return trials.within_given(settings);
}

// The factors are rough ratios to a native sweep, from the benchmark.
double cost_of_epoch(const Settings& settings, const Trials& trials) {
    constexpr double overhead = 4e6;
    const auto word = [&](const char* key, const char* usual) {
        return trials.given(key).value_or(settings.contains(key) ? settings.at(key) : usual);
    };
    const auto number = [&](const char* key, const char* usual) { return parse_number(word(key, usual)).value_or(0); };
    const Problem& task = trials.task();
    const double batch = std::clamp<double>(number("train.batch", "100"), 1, task.rows);
    const double factors = number("model.factors", "0");
    const double chains = std::max(number("train.sampler.chains", "0"), batch) * number("train.sampler.steps", "1");
    double sweeps = 2.5 * batch + chains + (task.missing > 0 ? batch * number("model.gap_sweeps", "8") : 0);
    sweeps *= factors > 0 || task.reals > 0 || task.covariates > 0 ? 2.5 : task.ordinals > 0 ? 1.5 : 1;
    sweeps += (number("train.l1b", "0") > 0 ? 100 : 0) + (word("train.statistics", "") == "natural" ? 10 * batch : 0) +
              (word("train.sampler", "") == "ptt" ? 100 * batch : 0) +
              (word("train.estimator", "") == "pseudo_likelihood" ? 30 * batch : 0);
    const int hidden = static_cast<int>(number("model.hidden.units", "0") + factors) + 2 * task.covariates;
    const double one_hot = 100.0 * (task.units - task.columns);
    return std::ceil(task.rows / batch) * (sweeps * (sweep_cost(task.units + task.covariates, hidden) + one_hot) +
                                           (task.covariates > 0 ? 5 : 1) * overhead);
}

} // namespace harmonium::halving
