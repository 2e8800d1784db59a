#include "legs.hpp"

#include "potts_chains.hpp"

#include <algorithm>
#include <harmonium/inference/partition.hpp>
#include <harmonium/inference/pooling.hpp>
#include <numeric>

namespace harmonium::bm {
namespace {

constexpr int chains_in_leg = 24;
constexpr int first_steps = 32;
constexpr double wanted_error = 0.15;

class RegionLegs {
  public:
    RegionLegs(const Form& form, const Setting& setting, std::span<const float> modes, Random& random)
        : form_(form), energy_(setting.energy), random_(random),
          bases_{download(setting.host.backend(), energy_.offsets)}, is_bit_(bases_.front().size(), true) {
        for (const Variable& variable : variables_of(setting.visible.visible())) {
            std::fill_n(is_bit_.begin() + variable.first, variable.size, variable.is_bit);
        }
        add_bases(modes, setting.visible.visible().size());
        const Rows quenched =
            form.swept(form.anneal(bases_.front(), 4 * chains_in_leg, 1, random).states, first_steps, random);
        if (const std::optional<Partition> found = modes_of(quenched)) {
            add_bases(cluster_means(found->cut(quenched), energy_), quenched.width());
        }
        visits_.assign(bases_.size(), std::vector<double>(bases_.size()));
        for (std::size_t leg = 0; leg < bases_.size(); ++leg) {
            visits_[leg][leg] = 1;
        }
    }

    int count() const { return static_cast<int>(bases_.size()); }

    Particles anneal(const std::vector<int>& sizes, int steps) {
        const std::vector<std::vector<double>> earlier = visits_;
        std::vector<ChainEnd> ends;
        Rows states(static_cast<int>(is_bit_.size()));
        for (int leg = 0; leg < count(); ++leg) {
            const Particles own = form_.anneal(bases_[leg], sizes[leg], steps, random_);
            own.states.for_each_block([&](int first, ConstMatrix block) {
                states.append(block);
                for (int row = 0; row < block.rows; ++row) {
                    const int region = region_of(block.row(row));
                    const std::vector<double>& shares = earlier[region];
                    ends.push_back({leg, own.log_weights[first + row] +
                                             std::log(shares[leg] / std::reduce(shares.begin(), shares.end()))});
                    visits_[region][leg] += static_cast<double>(steps) * chains_in_leg / sizes[leg];
                }
            });
        }
        last_ = std::make_unique<Pooled>(ends, count());
        return {std::move(states), last_->log_weights, {.value = last_->log_z, .error = last_->error}};
    }

    /// About so many chains, by the legs' shares of the last estimate.
    std::vector<int> sizes_for(double chains) const {
        std::vector<int> sizes = last_->share_out(chains);
        std::ranges::for_each(sizes, [](int& size) { size = std::max(size, chains_in_leg / 2); });
        return sizes;
    }

  private:
    /// Units that the means lack keep their offsets.
    void add_bases(std::span<const float> means, int width) {
        for (; !means.empty(); means = means.subspan(width)) {
            std::vector<float> base = bases_.front();
            std::ranges::copy(means.first(width), base.begin());
            bases_.push_back(std::move(base));
        }
    }

    int region_of(ConstMatrix state) const {
        std::vector<double> densities;
        for (const std::vector<float>& base : bases_) {
            double& sum = densities.emplace_back();
            for (int unit = 0; unit < state.cols; ++unit) {
                const double share = (base[unit] - energy_.low) / energy_.span;
                sum += state[unit] > energy_.low ? std::log(share) : is_bit_[unit] ? std::log1p(-share) : 0;
            }
        }
        return static_cast<int>(std::ranges::max_element(densities) - densities.begin());
    }

    const Form& form_;
    Energy energy_;
    Random& random_;
    /// The means of all units.
    std::vector<std::vector<float>> bases_;
    std::vector<bool> is_bit_;
    /// Regions x legs. Longer chains count for more.
    std::vector<std::vector<double>> visits_;
    std::unique_ptr<Pooled> last_;
};

} // namespace

std::vector<float> cluster_means(const std::vector<Rows>& clusters, const Energy& energy) {
    constexpr double margin = 0.005;
    std::vector<float> means;
    for (const Rows& cluster : clusters) {
        for (const double mean : Moments(cluster).mean) {
            means.push_back(static_cast<float>(
                std::clamp(mean, energy.low + margin * energy.span, energy.low + (1 - margin) * energy.span)));
        }
    }
    return means;
}

Particles anneal_legs(const Form& form, const Setting& setting, std::span<const float> modes, int samples,
                      int most_steps, Random& random) {
    RegionLegs legs(form, setting, modes, random);
    const std::vector<int> even(legs.count(), std::max(chains_in_leg, 100 / legs.count()));
    int halvings = 1;
    while (most_steps >> (halvings + 1) >= first_steps) {
        ++halvings;
    }
    const auto steps = [&] { return std::max(most_steps >> halvings, 1); };
    // The first chains only tell where the legs go.
    legs.anneal(even, steps());
    Particles found = legs.anneal(even, steps());
    bool has_settled = false;
    while (halvings > 0 && !has_settled) {
        --halvings;
        const Estimate shorter = found.log_z;
        found = legs.anneal(even, steps());
        has_settled = found.log_z.error < wanted_error &&
                      found.log_z.value - shorter.value < 2 * std::hypot(found.log_z.error, shorter.error) + 0.05;
    }
    // Chains that were stopped for looking good would flatter, so the answer is that of fresh ones.
    const double worth = effective_count(found.log_weights) / found.states.count();
    found = legs.anneal(legs.sizes_for(samples / std::max(worth, 0.4)), steps());
    if (!has_settled || !(found.log_z.error < 2 * wanted_error)) {
        found.log_z.doubt = text("annealing has not settled in ", steps(), " steps");
    }
    return found;
}

} // namespace harmonium::bm
