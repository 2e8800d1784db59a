#pragma once

#include <harmonium/machine/batch_loader.hpp>
#include <vector>

/// How strongly a model ties two columns, apart from what passes through the others.
namespace harmonium {

/// A symmetric matrix with a line for each column of the data, and a diagonal of 0.
struct Couplings {
    int columns = 0;
    std::vector<float> strengths{};
    /// In the same order: J_ij of the term J_ij x_i x_j in log p, where both columns have a single unit; otherwise 0.
    std::vector<float> values{};

    explicit Couplings(int width);
    float& operator()(int i, int j) { return strengths[static_cast<std::size_t>(i) * columns + j]; }

    /// Subtracts S_i· S_·j / S_·· from each S_ij: what two columns show just by varying much (Dunn, Wahl, Gloor 2008).
    void correct_average_product();
};

/// The Frobenius norm of J_il(k, k') = Σ_j v_j W_ij(k) W_lj(k') in the zero-sum gauge, where v_j is the mean over
/// the rows of hidden unit j's variance (Tubiana, Cocco, Monasson 2019), or of its slope where it is saturated. Where
/// the columns' types differ, each state counts by its share of the rows, and a number in its standard deviations. The
/// machine is not deep, and its hidden units are not one-hot.
Couplings couplings_of(const Rbm& rbm, BatchLoader& rows, Random& random);

/// The same norm of couplings that are known, as a symmetric matrix over a layer of two-valued and one-hot units.
Couplings couplings_of(const Layer& layer, std::span<const float> pairs);

} // namespace harmonium
