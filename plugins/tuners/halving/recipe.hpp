#pragma once

#include <harmonium/tuner.hpp>
#include <vector>

namespace harmonium::halving {

/// A way to train, of any length.
struct Recipe {
    /// From the cheapest on.
    enum class Method : std::uint8_t { chains, natural, tempering, pseudo_likelihood };

    Method method = Method::chains;
    int hidden = 0;
    int factors = 0;
    int sweeps = 1;
    double rate = 0;
    /// The penalties are priors, so these are divided by the number of rows.
    double decay = 0;
    double l1b = 0;
    bool starts_at_pairs = false;
};

/// Among a few columns l1b erases all.
bool bears_l1b(const Problem& task);

/// The recipes that a search begins with.
std::vector<Recipe> first_recipes(const Problem& task);

/// Recipes that are fitted without any epoch.
std::vector<Recipe> closed_recipes(const Problem& task);

/// A change of one setting. Each is followed by its opposite.
enum class Move : std::uint8_t {
    larger,
    smaller,
    faster,
    slower,
    sparser,
    denser,
    more_decay,
    less_decay,
    more_sweeps,
    fewer_sweeps,
    more_factors,
    fewer_factors
};

Recipe moved(Recipe recipe, Move move, const Problem& task);

/// As far as the user has left them open.
Settings settings_of(const Recipe& recipe, const Trials& trials);

/// In the multiply-adds of `sweep_cost`, with the user's own settings.
double cost_of_epoch(const Settings& settings, const Trials& trials);

} // namespace harmonium::halving
