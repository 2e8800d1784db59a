#pragma once

#include <functional>
#include <harmonium/machine/rbm.hpp>

namespace harmonium::check {

/// Functions of a visible state whose means show whether samples follow a model. The first is the free energy, which
/// a wrong acceptance rule moves most. Then come the cells into which few units are cut, or else each of many units
/// and the sums over runs of them.
class Features {
  public:
    /// `exact` has a few thousand exact draws, in host memory.
    Features(const Rbm& rbm, ConstMatrix exact);

    int count() const { return 1 + (cells_ > 0 ? cells_ : width() + runs()); }
    bool has_cells() const { return cells_ > 0; }
    std::string name(int feature) const;

    /// Visits those of each row's features that are not 0. The states are in the back end's memory.
    void for_each(ConstMatrix states, const std::function<void(int row, int feature, double value)>& visit);

  private:
    static constexpr int run_length = 16;

    int width() const { return static_cast<int>(means_.size()); }
    int runs() const { return (width() + run_length - 1) / run_length; }
    int cell_of(const float* state) const;

    const Rbm& rbm_;
    Batch batch_;
    Array<double> energies_;
    std::vector<double> means_;
    /// Discrete units are cut between their values, and others at three quantiles.
    std::vector<std::vector<float>> cuts_;
    int cells_ = 0;
};

} // namespace harmonium::check
