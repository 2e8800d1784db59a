#include "tools/check/features.hpp"

#include "tools/check/exam.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/chains.hpp>

namespace harmonium::check {
namespace {

std::vector<float> between_values(const Support& support) {
    const float half = (support.high - support.low) / static_cast<float>(2 * (support.values - 1));
    return evenly_spaced(support.low + half, support.high - half, support.values - 1);
}

std::vector<float> quantiles(ConstMatrix exact, int col) {
    std::vector<float> values(exact.rows);
    for (int row = 0; row < exact.rows; ++row) {
        values[row] = exact(row, col);
    }
    std::ranges::sort(values);
    return {values[values.size() / 8], values[values.size() / 2], values[values.size() * 7 / 8]};
}

} // namespace

Features::Features(const Rbm& rbm, ConstMatrix exact)
    : rbm_(rbm), batch_(rbm, 0), energies_(rbm.backend()), means_(Moments(Rows(exact)).mean) {
    constexpr double most_cells = 256;
    double cells = 1;
    for (const Group& group : rbm.visible().groups()) {
        const Support support = group.unit->support();
        for (int col = group.first; col < group.first + group.size; ++col) {
            cuts_.push_back(support.values > 0 ? between_values(support) : quantiles(exact, col));
            cells *= static_cast<double>(cuts_.back().size()) + 1;
        }
    }
    cells_ = cells <= most_cells ? static_cast<int>(cells) : 0;
}

std::string Features::name(int feature) const {
    if (feature == 0 || has_cells()) {
        return feature == 0 ? "the mean free energy" : "the share of a state";
    }
    const int first = (feature - 1 - width()) * run_length;
    return feature <= width()
               ? text("the mean of unit ", feature)
               : text("the sum over the units ", first + 1, " to ", std::min(first + run_length, width()));
}

int Features::cell_of(const float* state) const {
    int cell = 0;
    for (const std::vector<float>& cuts : cuts_) {
        cell = cell * static_cast<int>(cuts.size() + 1) +
               static_cast<int>(std::lower_bound(cuts.begin(), cuts.end(), *state++) - cuts.begin());
    }
    return cell;
}

void Features::for_each(ConstMatrix states, const std::function<void(int, int, double)>& visit) {
    batch_.resize(states.rows);
    energies_.resize(states.rows);
    copy(rbm_.backend(), batch_.visible, states);
    rbm_.update_inputs(batch_);
    rbm_.free_energy(batch_, {energies_});
    const std::vector<double> energies = energies_.to_host();
    const std::vector<float> values = batch_.visible.to_host();
    for (int row = 0; row < states.rows; ++row) {
        expect(std::isfinite(energies[row]), "a sample is not finite");
        visit(row, 0, energies[row]);
        const float* state = &values[static_cast<std::size_t>(row) * width()];
        if (has_cells()) {
            visit(row, 1 + cell_of(state), 1);
            continue;
        }
        // A bit counts where it has its rarer value, so that too much or too little heat adds up along a run.
        for (int run = 0; run < runs(); ++run) {
            double sum = 0;
            for (int col = run * run_length; col < std::min((run + 1) * run_length, width()); ++col) {
                if (const double value = means_[col] < 0.5 ? state[col] : 1 - state[col]; value != 0) {
                    visit(row, 1 + col, value);
                    sum += value;
                }
            }
            visit(row, 1 + width() + run, sum);
        }
    }
}

} // namespace harmonium::check
