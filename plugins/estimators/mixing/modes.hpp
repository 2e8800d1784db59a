#pragma once

#include <harmonium/inference/axes.hpp>
#include <harmonium/machine/rbm.hpp>

namespace harmonium::mixing {

/// A model's leading principal axes, along which its slow changes lie, and its modes as clusters there.
class Landscape {
  public:
    /// From states of equal weight.
    Landscape(const Rbm& rbm, const Rows& states, Random& random);

    int axis_count() const { return directions_.rows(); }
    int mode_count() const { return static_cast<int>(shares_.size()); }
    const std::vector<double>& shares() const { return shares_; }

    /// The states' coordinates, with a row for each axis.
    std::vector<float> places_of(const Batch& states);

    struct Whereabouts {
        int mode;
        /// Whether any other mode's center is over twice as far.
        bool is_inside;
    };
    /// Of the state in one column of such coordinates.
    Whereabouts locate(ConstMatrix places, int state) const;

  private:
    Array<float> directions_;
    Array<float> places_;
    /// Mode by mode.
    std::vector<std::vector<double>> centers_;
    std::vector<double> shares_;
};

/// Follows chains among the modes. A jump leads from inside one to inside another, so wavering at a border is none.
class Visits {
  public:
    Visits(const Landscape& landscape, int chains)
        : landscape_(landscape), last_(chains, -1), shares_(landscape.mode_count()) {}

    /// The samples of a step. The first ones are those of the chains.
    void add(ConstMatrix places, std::span<const float> weights);

    /// For each chain and step.
    double jump_rate() const;
    /// The largest miss of a mode's share.
    double share_error() const;

  private:
    const Landscape& landscape_;
    std::vector<int> last_;
    std::vector<double> shares_;
    std::int64_t jumps_ = 0;
    int steps_ = 0;
};

} // namespace harmonium::mixing
