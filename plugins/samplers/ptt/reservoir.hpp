#pragma once

#include <harmonium/inference/population.hpp>
#include <harmonium/machine/chains.hpp>

namespace harmonium::ptt {

/// Samples of the last rung L, with which the chains of the model θ trade their states.
class Reservoir {
  public:
    Reservoir(const Rbm& rbm, int size, int chains);

    /// Takes new samples.
    void fill(Population& population, Random& random) { population.draw(rows_, random); }
    /// Notes F of the chains under the model that has drawn them, before an update moves it.
    void note_chains(const Rbm& rbm, const Chains& chains);
    /// Pairs each chain x with a row y of its own. With D = F_θ - F_L, they swap with min(1, exp(D(x) - D(y))). It
    /// neither allocates nor waits for the device.
    void swap(const Rbm& rbm, const Rbm& rung, Chains& chains, Random& random);
    /// The mean of that probability at the last swap, with many partners for each chain. The chains lag one update,
    /// so each counts by how much that has favoured it. It waits for the device.
    double acceptance() const;

    void state(State& state) { state.field("rows", rows_.visible); }

  private:
    Batch rows_;
    /// The chains, and under them their partners.
    Batch pairs_;
    /// Of each row of `pairs_`, F_θ and F_L; and of each chain, F before the update.
    Array<double> energies_;
    Array<double> rung_energies_;
    Array<double> earlier_;
    /// The row of `pairs_` that each chain goes on with.
    Array<int> picks_;
};

} // namespace harmonium::ptt
