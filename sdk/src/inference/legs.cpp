#include <algorithm>
#include <harmonium/inference/legs.hpp>
#include <numeric>

namespace harmonium {

Pooled Legs::add(const std::vector<int>& sizes, Random& random) {
    const int most_rows = std::max(16, 2'000'000 / (rbm.visible().size() + rbm.hidden().size()));
    const int total = std::reduce(sizes.begin(), sizes.end());
    std::int64_t before = 0;
    for (int leg = 0; leg < std::ssize(sizes); ++leg) {
        for (int left = sizes[leg]; left > 0; left -= most_rows) {
            Batch batch(rbm, std::min(left, most_rows));
            Path own{path.steps, path.schedule, &bases[leg]};
            if (path.progress) {
                own.progress = [&](int done) {
                    path.progress(static_cast<int>((before + std::int64_t{done} * batch.rows()) / total));
                };
            }
            const std::vector<double> log_weights = anneal(rbm, own, batch, random);
            const std::vector<int> regions = bases.regions_of(batch);
            for (int row = 0; row < batch.rows(); ++row) {
                ends.push_back({leg, joined.empty() ? regions[row] : joined[regions[row]],
                                std::isfinite(log_weights[row]) ? log_weights[row] : -HUGE_VAL});
            }
            const std::vector<float> values = batch.visible.to_host();
            states.append(view_of(values, batch.rows(), states.width()));
            before += std::int64_t{path.steps} * batch.rows();
        }
    }
    Pooled found(ends, bases.count());
    if (!std::isfinite(found.log_z)) {
        throw RunError(
            "the chains ran off to infinity, so this model is no distribution; use bounded units on one side");
    }
    return found;
}

Pooled Legs::survey(int chains, Random& random) {
    constexpr double least_overlap = 0.7;
    add(std::vector(bases.count(), chains), random);
    std::vector counts(bases.count(), std::vector<double>(bases.count()));
    for (const ChainEnd& end : ends) {
        ++counts[end.leg][end.region];
    }
    // The chance that two chains of these legs end in one region.
    const auto overlap = [&](int one, int other) {
        const double pairs = std::inner_product(counts[one].begin(), counts[one].end(), counts[other].begin(), 0.0);
        return one == other ? (pairs - chains) / chains / (chains - 1) : pairs / chains / chains;
    };
    joined = evenly_spaced(0, bases.count());
    for (int one = 0; one < bases.count(); ++one) {
        for (int other = 0; other < one; ++other) {
            if (bases.has_region(other) &&
                overlap(one, other) > least_overlap * std::max(overlap(one, one), overlap(other, other))) {
                const int former = joined[one];
                const int kept = joined[other];
                std::ranges::replace(joined, former, kept);
            }
        }
    }
    for (ChainEnd& end : ends) {
        end.region = joined[end.region];
    }
    return {ends, bases.count()};
}

} // namespace harmonium
