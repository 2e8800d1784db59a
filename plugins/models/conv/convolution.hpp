#pragma once

#include <harmonium/machine/rows.hpp>
#include <harmonium/machine/wiring.hpp>

namespace harmonium::conv {

/// Each filter, a column of the stored weights, has a hidden unit wherever it fits inside the picture. The hidden units
/// go filter by filter, and line by line within each.
class Convolution final : public Wiring {
  public:
    Convolution(Backend& backend, ImageShape picture, ImageShape filter, int filters);

    /// That of one filter's hidden units.
    ImageShape map() const { return map_; }

    void to_hidden(ConstMatrix stored, ConstMatrix visible, Matrix out) const override;
    void to_visible(ConstMatrix stored, ConstMatrix hidden, Matrix out) const override;
    void add_gradient(ConstMatrix visible, ConstMatrix hidden, float scale, Matrix out) const override;

  private:
    /// The maps with a margin of zeros, and with lines as long as the picture's.
    ConstMatrix widened(ConstMatrix hidden) const;
    ConstMatrix taps_of(ConstMatrix stored) const;

    Backend& backend_;
    ImageShape picture_;
    ImageShape map_;
    /// In such wide lines, a filter's last weight lies this far from its first, and a map takes so many places.
    int reach_;
    int span_;
    /// How far each weight lies from the filter's first.
    Array<int> offsets_;
    mutable Array<float> taps_;
    mutable Array<float> maps_;
    mutable Array<float> wide_;
    mutable Array<double> sums_;
};

} // namespace harmonium::conv
