#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/toolkit/ordered.hpp>

namespace harmonium {
namespace {

using Statistic = std::vector<double>;

/// A row of `out` for each statistic of each variable.
struct FindCoefficients {
    Matrix out;
    ConstMatrix values;
    ConstMatrix basis;
    int classes;

    HM_FN static float start(int /*row*/, int /*j*/) { return 0; }
    HM_FN float step(float sum, int row, int j, int k) const {
        const int unit = row / basis.cols * classes + k;
        return sum + basis(unit, row % basis.cols) * values(unit, j);
    }
    HM_FN void finish(float sum, int row, int j) const { out(row, j) = sum; }
};

struct SumStatistics {
    Matrix out;
    ConstMatrix coefficients;
    ConstMatrix basis;
    int classes;

    HM_FN static float start(int /*unit*/, int /*j*/) { return 0; }
    HM_FN float step(float sum, int unit, int j, int k) const {
        return sum + basis(unit, k) * coefficients(unit / classes * basis.cols + k, j);
    }
    HM_FN void finish(float sum, int unit, int j) const { out(unit, j) = sum; }
};

/// By Gram and Schmidt, after a constant. A statistic that the earlier ones explain is left out.
std::vector<Statistic> orthonormal(std::vector<Statistic> statistics, std::span<const double> shares) {
    const auto product = [&](const Statistic& one, const Statistic& other) {
        double sum = 0;
        for (std::size_t k = 0; k < shares.size(); ++k) {
            sum += shares[k] * one[k] * other[k];
        }
        return sum;
    };
    std::vector<Statistic> basis{Statistic(shares.size(), 1)};
    for (Statistic& next : statistics) {
        const double before = product(next, next);
        for (const Statistic& earlier : basis) {
            const double part = product(next, earlier);
            std::ranges::transform(next, earlier, next.begin(),
                                   [part](double own, double t) { return own - part * t; });
        }
        if (const double left = product(next, next); left > 1e-8 * before) {
            std::ranges::transform(next, next.begin(), [left](double own) { return own / std::sqrt(left); });
            basis.push_back(std::move(next));
        }
    }
    return basis;
}

} // namespace

OrderedWeights::OrderedWeights(const Rbm& rbm, const Moments& training, double share) {
    // A statistic is large where a share is small, and a rare class would then take steps that are too long.
    constexpr double even_part = 0.15;
    Backend& backend = rbm.backend();
    for (const Group& group : rbm.visible().groups()) {
        const auto* ordered = dynamic_cast<const OrderedClasses*>(group.unit.get());
        if (ordered == nullptr || group.size == 0 || rbm.wiring() != nullptr) {
            continue;
        }
        const int classes = group.unit->block(group.size);
        const std::span<const double> seen = std::span(training.mean).subspan(group.first, group.size);
        std::vector<double> shares(group.size);
        std::ranges::transform(seen, shares.begin(),
                               [&](double own) { return (1 - even_part) * own + even_part / classes; });
        std::vector<std::vector<Statistic>> bases;
        int rank = 1;
        for (int first = 0; first < group.size; first += classes) {
            bases.push_back(orthonormal(ordered->statistics(seen.subspan(first, classes)),
                                        std::span(shares).subspan(first, classes)));
            rank = std::max(rank, static_cast<int>(bases.back().size()));
        }
        const auto scaled = [&](const auto& factor) {
            std::vector<float> values(static_cast<std::size_t>(group.size) * rank);
            const Matrix table = view_of(values, group.size, rank);
            for (int unit = 0; unit < group.size; ++unit) {
                const std::vector<Statistic>& basis = bases[unit / classes];
                for (int index = 0; index < std::ssize(basis); ++index) {
                    table(unit, index) = static_cast<float>(factor(unit, index) * basis[index][unit % classes]);
                }
            }
            Array<float> array(backend);
            array.assign(table);
            return array;
        };
        spans_.push_back({group.first, classes, scaled([](int, int) { return 1.0; }),
                          scaled([&](int unit, int) { return shares[unit]; }),
                          scaled([share](int, int index) { return index == 0 ? 0 : share / (index * index); }),
                          Array<float>(backend, group.size / classes * rank, rbm.hidden().size())});
    }
}

void OrderedWeights::multiply(Matrix values, Array<float> Span::* left, Array<float> Span::* right) {
    for (Span& span : spans_) {
        Backend& backend = span.basis.backend();
        const Matrix own = values.row_range(span.first, span.basis.rows());
        fold(backend, {span.coefficients.rows(), own.cols, span.classes},
             FindCoefficients{span.coefficients, own, span.*right, span.classes});
        fold(backend, {own.rows, own.cols, span.basis.cols()},
             SumStatistics{own, span.coefficients, span.*left, span.classes});
    }
}

} // namespace harmonium
