#include "family.hpp"

#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/machine/batch_loader.hpp>

namespace harmonium::columns {
namespace {

std::vector<double> log_masses(const std::vector<Family::Filled>& all) {
    std::vector<double> masses(all.size());
    std::ranges::transform(all, masses.begin(), [](const auto& own) { return own.log_weight + own.log_prior; });
    return masses;
}

} // namespace

std::vector<Family> Family::all_of(const Coding& coding) {
    std::vector<int> order = evenly_spaced(0, coding.width());
    std::erase_if(order, [&](int col) { return coding.columns[col].base < 0; });
    std::ranges::stable_sort(order, {}, [&](int col) { return coding.depth(col); });
    std::vector<Family> all;
    // By column: the family, and the place in it.
    std::map<int, std::pair<std::size_t, int>> homes;
    const auto join = [&](std::size_t family, int col, int base) {
        homes[col] = {family, all[family].size()};
        all[family].columns_.push_back(col);
        all[family].bases_.push_back(base);
    };
    for (const int col : order) {
        const int base = coding.columns[col].base;
        if (!homes.contains(base)) {
            all.push_back(Family(coding));
            join(all.size() - 1, base, -1);
        }
        join(homes[base].first, col, homes[base].second);
    }
    return all;
}

Family::Values Family::cells_of(ConstMatrix row) const {
    Values cells{};
    std::ranges::transform(columns_, cells.begin(), [&](int col) { return as_written(row[col]); });
    return cells;
}

Family::Values Family::guessed(ConstMatrix row) const {
    Values cells = cells_of(row);
    for (int member = size() - 1; member > 0; --member) {
        if (const Column& own = column(member); std::isnan(cells[bases_[member]])) {
            cells[bases_[member]] = cells[member] - own.lead - own.bins->mean(own.bins->count() / 2);
        }
    }
    return cells;
}

double Family::number(const Values& cells, int member) const {
    return member == 0 ? cells[0] : cells[member] - cells[bases_[member]] - column(member).lead;
}

/// The indices on a member's lattice at which the density of a number that it makes known changes.
std::vector<double> Family::cuts_for(int member, const Values& cells) const {
    constexpr double slack = 1e-3;
    const Lattice& lattice = column(member).steps->lattice;
    Values at_origin = cells;
    at_origin[member] = lattice.origin;
    std::vector<double> cuts;
    for (int other = 0; other < size(); ++other) {
        const double start = other == member || bases_[other] == member ? number(at_origin, other) : NAN;
        for (const double edge : std::isnan(start) ? std::vector<double>() : column(other).bins->edges()) {
            // The member's own number rises with it, and those that rest on it fall.
            cuts.push_back(other == member ? std::ceil((edge - start) / lattice.step - slack)
                                           : std::floor((start - edge) / lattice.step + slack) + 1);
        }
    }
    std::ranges::sort(cuts);
    cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
    return cuts;
}

void Family::fill_one(int member, const Filled& before, Random* random, std::vector<Filled>& out) const {
    const Lattice& lattice = column(member).steps->lattice;
    const std::vector<double> cuts = cuts_for(member, before.cells);
    std::vector<float> shares(cuts.size(), 0.5);
    if (random != nullptr) {
        random->fill_uniform(view_of(shares));
    }
    for (std::size_t at = 1; at < cuts.size(); ++at) {
        const double width = cuts[at] - cuts[at - 1];
        Filled& next = out.emplace_back(before);
        next.cells[member] = lattice.value(cuts[at - 1] + std::min(std::floor(shares[at] * width), width - 1));
        next.log_weight += std::log(width * lattice.step);
        for (int other = 0; other < size(); ++other) {
            const double own = other == member || bases_[other] == member ? number(next.cells, other) : NAN;
            if (const Bins& bins = *column(other).bins; !std::isnan(own)) {
                const std::int64_t index = bins.lattice().index(own);
                next.log_prior += bins.log_marginal(index);
                // Rather a new extreme of the root than a difference that breaks a bound.
                next.oddness += bins.draws(index) ? 0 : other == 0 ? 1 : 2;
            }
        }
    }
}

std::vector<Family::Filled> Family::fill(ConstMatrix row, bool for_fills, Random* random) const {
    constexpr int most_carried = 32;
    if (std::ranges::none_of(columns_, [&](int col) { return std::isnan(row[col]); })) {
        return {};
    }
    const Values cells = cells_of(row);
    const Values guess = guessed(row);
    std::vector<Filled> all;
    for (int member = size() - 1; member >= 0; --member) {
        if (!std::isnan(cells[member]) || std::isnan(guess[member])) {
            continue;
        }
        const std::vector<Filled> carried =
            all.empty() ? std::vector<Filled>{{cells}} : thinned(all, most_carried, Random(0, "hidden cells"));
        all.clear();
        for (const Filled& before : carried) {
            fill_one(member, before, random, all);
        }
        if (for_fills && !all.empty()) {
            const int least = std::ranges::min(all, {}, &Filled::oddness).oddness;
            std::erase_if(all, [least](const Filled& own) { return own.oddness > least; });
        }
    }
    return all;
}

std::vector<Family::Filled> Family::thinned(const std::vector<Filled>& all, int count, Random random) {
    const std::vector<double> masses = log_masses(all);
    const double each = log_sum_exp(masses) - std::log(count);
    std::vector<Filled> kept;
    for (const int index : resample(masses, count, random)) {
        kept.push_back(all[index]);
        kept.back().log_weight = each - kept.back().log_prior;
    }
    return kept;
}

double Family::log_chance_of_hidden(ConstMatrix row) const {
    const std::vector<Filled> all = fill(row, false, nullptr);
    if (all.empty()) {
        return 0;
    }
    const Bins& bins = *column(0).bins;
    return log_sum_exp(log_masses(all)) -
           (std::isnan(row[columns_.front()]) ? bins.log_share(bins.bin_of(static_cast<float>(root_in(row)))) : 0);
}

} // namespace harmonium::columns
