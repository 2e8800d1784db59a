#pragma once

#include <harmonium/machine/unit.hpp>
#include <memory>
#include <string>
#include <vector>

namespace harmonium {

/// Neighbouring units of one type.
struct Group {
    /// Its name in configs and model files, which no other group of the model has: usually "visible", "label" or
    /// "hidden". The visible group that is called "label" holds the classes, and "given" clamped covariates.
    std::string role;
    /// The unit plugin's name.
    std::string type;
    std::shared_ptr<const Unit> unit;
    int size = 0;
    /// Its first column in the layer, which the layer sets.
    int first = 0;
    /// The unit's own list, which the layer keeps here so that an update need not ask for it.
    std::vector<UnitParameter> parameters{};
    /// For one-hot units: a data row holds each variable as the index of its category, in one column.
    bool indexed = false;
    /// In a deep machine, its layer's distance from the data. Only neighbouring layers are coupled.
    int depth = 0;

    /// On the visible side, whether the data's columns fill it.
    bool holds_data() const { return depth == 0 && role != "label"; }
    /// How many columns of a data row it takes.
    int columns() const { return indexed ? size / unit->block(size) : size; }

    /// This group's columns of a matrix that spans the layer.
    template <class T> View<T> part(View<T> whole) const { return whole.col_range(first, size); }
};

/// One side of an RBM: groups of units, side by side. Its functions are those of Unit, over all groups.
/// A layer's parameters are one matrix with a column for each unit; row 0 holds the biases.
class Layer {
  public:
    explicit Layer(std::vector<Group> groups);

    const std::vector<Group>& groups() const { return groups_; }
    int size() const { return size_; }
    /// The most parameters that any of its units has.
    int parameter_rows() const { return parameter_rows_; }
    bool bias_only() const { return bias_only_; }
    bool bounded() const;
    /// Whether all its units have declared Abilities::passes.
    bool takes_passes() const { return takes_passes_; }
    /// Its groups as a native sweep knows them; none unless all are discrete.
    std::span<const DiscreteGroup> discrete() const { return discrete_; }

    void sample(const UnitSetting& units, ConstMatrix inputs, Matrix out, Random& random) const;
    void log_partition(const UnitSetting& units, ConstMatrix inputs, RowSums sums) const;
    void log_weight(const UnitSetting& units, ConstMatrix states, RowSums sums) const;
    void cumulant(int order, ConstMatrix parameters, ConstMatrix inputs, Matrix out) const;
    void statistic(ConstMatrix parameters, ConstMatrix states, Matrix out) const;
    void scale(ConstMatrix parameters, Matrix out) const;

    /// Parameter matrices on the host: each unit's initial values, or those of Unit::match or Unit::start.
    std::vector<float> initial() const;
    std::vector<float> match(const Moments& moments) const { return fit(moments, &Unit::match); }
    std::vector<float> start(const Moments& moments) const { return fit(moments, &Unit::start); }

  private:
    std::vector<float> fit(const Moments& moments, void (Unit::*how)(const Moments&, Matrix) const) const;

    std::vector<Group> groups_;
    int size_ = 0;
    int parameter_rows_ = 1;
    bool bias_only_ = true;
    bool takes_passes_ = true;
    std::vector<DiscreteGroup> discrete_;
};

} // namespace harmonium
