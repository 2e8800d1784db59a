#pragma once

#include "engine/model/stack.hpp"

#include <harmonium/abilities/pairwise.hpp>

/// What any model with a density can say of single rows, which may have gaps.
namespace harmonium {

/// Whether `log_weights` is exact for rows without gaps, and no lower bound. Throws if the model has neither.
bool has_exact_weights(const Model& model);
/// Whether a model that is no bipartite machine can be measured by `exact`.
bool has_exact_density(const Model& model);
/// Null unless its log p has only terms of one and two units.
const Pairwise* pairwise_of(const Model& model);

/// log p(x) + log Z of each of a loader's rows, or its bound; of the cells present, where a row has gaps.
std::vector<double> log_weights(Session& session, const Stage& stage, BatchLoader& rows);

/// What a model expects in the gaps of one row. All of it is in the model's space.
struct Filling {
    struct Cell {
        int column;
        double mean = 0;
        /// The likeliest value of a discrete cell or a block, an atom that is likelier than not, and otherwise the
        /// mean.
        double best = 0;
        /// The values of a discrete cell, with their probabilities. Counts stop where these have become negligible.
        std::vector<std::pair<float, double>> states{};
        /// Whether its mean and draws are the numbers of a column with bins, and not their indices.
        bool is_number = false;
    };

    std::vector<Cell> cells;
    /// Joint draws of the cells, as dense rows.
    std::vector<float> draws{};
    double log_weight = 0;
};

/// Adds a share of one filling's cells to those of a mixture.
void add_share(std::vector<Filling::Cell>& sums, const std::vector<Filling::Cell>& cells, double share);
/// Sets `best`.
void choose_best(Filling::Cell& cell);

/// Visits the positions of a loader whose rows have gaps.
void for_each_filling(Session& session, const Stage& stage, BatchLoader& rows, int draws, Random& random,
                      const std::function<void(int position, const Filling& filling)>& visit);
void for_each_filling(const Rbm& machine, BatchLoader& rows, int draws, Random& random,
                      const std::function<void(int position, const Filling& filling)>& visit);

/// The same distribution for rows that hold the index of their class as a last column, which may be a gap too.
Rbm with_label_as_column(const Rbm& machine);

/// At most `count` rows that stand for a split's, without weights, and with their gaps drawn by the model.
Split typical_rows(Session& session, const Stage& stage, const Split& split, int count, Random random);

/// The values of a discrete unit that is not one-hot, if they are finitely many; otherwise none.
std::vector<float> values_of(const Support& support);

} // namespace harmonium
