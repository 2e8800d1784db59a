#pragma once

#include "library.hpp"

#include <cmath>
#include <span>
#include <vector>

namespace harmonium::hdf5 {

/// What a dataset's stored numbers stand for, by the attributes of netCDF and the CF conventions.
class Packing {
  public:
    /// The numbers stand for themselves.
    Packing() = default;
    Packing(hid_t dataset, const std::string& origin);

    /// Gives NaN for those that mark a missing value, and scales the others.
    void unpack(std::span<double> numbers) const;
    bool marks_gaps() const { return !marks_.empty() || std::isfinite(low_) || std::isfinite(high_); }
    /// For Table::decisions; empty if nothing changes.
    std::string description() const;

  private:
    std::vector<double> marks_;
    double low_ = -HUGE_VAL;
    double high_ = HUGE_VAL;
    bool is_range_unpacked_ = false;
    /// What to add to a negative number, if signed ones stand for unsigned ones.
    double wrap_ = 0;
    double scale_ = 1;
    double offset_ = 0;
};

} // namespace harmonium::hdf5
