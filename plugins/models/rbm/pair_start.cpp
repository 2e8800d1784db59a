#include "pair_start.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>

namespace harmonium {
namespace {

struct Pair {
    float deviance;
    int first;
    int second;
};

/// Each unit's best partner among the later ones, if that is beyond chance. `counts` is 0 for a unit that takes no
/// part.
std::vector<Pair> best_pairs(const Batch& rows, const std::vector<float>& counts) {
    constexpr int step = 256;
    const auto units = static_cast<int>(counts.size());
    const auto total = static_cast<float>(rows.rows());
    const float telling = 4 * std::log(static_cast<float>(units)) + 5;
    std::vector<Pair> pairs;
    Array<float> products(rows.visible.backend());
    for (int first = 0; first < units; first += step) {
        const ConstMatrix later = rows.visible.view().col_range(first, units - first);
        products.resize(std::min(step, later.cols), later.cols);
        multiply(products.backend(), products,
                 {.left = later.col_range(0, products.rows()), .right = later, .transpose_left = true});
        const std::vector<float> values = products.to_host();
        const ConstMatrix together = view_of(values, products.rows(), products.cols());
        for (int row = 0; row < together.rows; ++row) {
            const float share = counts[first + row] / total;
            Pair best{telling, first + row, -1};
            for (int col = row + 1; share > 0 && col < together.cols; ++col) {
                const float expected = share * counts[first + col];
                const float excess = together(row, col) - expected;
                const float slack = (1 - share) * (1 - counts[first + col] / total);
                // The deviance of a count is at most its squared excess over its variance, which is quicker to find.
                if (excess * std::abs(excess) > best.deviance * expected * slack && expected * slack > 0) {
                    const float deviance = 2 * (together(row, col) * std::log1p(excess / expected) - excess) / slack;
                    best = deviance > best.deviance ? Pair{deviance, first + row, first + col} : best;
                }
            }
            pairs.insert(pairs.end(), best.second >= 0 ? 1 : 0, best);
        }
    }
    return pairs;
}

} // namespace

void start_at_pairs(Rbm& rbm, const Split& training, int most, Random random) {
    constexpr float weight = 2;
    Backend& backend = rbm.backend();
    const int units = rbm.visible().size();
    const Split some = training.drawn(std::clamp(40'000'000 / units, 100, 2000), random);
    Batch rows(rbm, 0);
    BatchLoader(backend, some).load(rbm, 0, some.rows.count(), rows);
    Array<float> sums(backend, units);
    sum_columns(backend, sums, rows.visible, 1);
    std::vector<float> counts = sums.to_host();
    for (const Group& group : rbm.visible().groups()) {
        if (const Support support = group.unit->support();
            support.values != 2 || support.low != 0 || support.high != 1) {
            std::fill_n(counts.begin() + group.first, group.size, 0);
        }
    }
    std::vector<Pair> pairs = best_pairs(rows, counts);
    std::ranges::stable_sort(pairs, std::greater(), &Pair::deviance);
    for (int unit = 0; unit < std::min<std::ptrdiff_t>(most, std::ssize(pairs)); ++unit) {
        const Matrix own = rbm.parameters.weights.view().col_range(unit, 1);
        fill(backend, own, 0);
        fill(backend, own.row(pairs[unit].first), weight);
        fill(backend, own.row(pairs[unit].second), weight);
        fill(backend, rbm.parameters.hidden.view().row(0).col_range(unit, 1), -1.5F * weight);
    }
}

} // namespace harmonium
