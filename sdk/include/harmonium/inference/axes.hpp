#pragma once

#include <harmonium/machine/rows.hpp>
#include <vector>

namespace harmonium {

/// The directions in which some rows vary most.
struct Axes {
    std::vector<double> mean;
    /// From the largest down.
    std::vector<double> variances;
    /// Unit vectors, one for each variance.
    std::vector<std::vector<double>> directions;

    /// Each row's coordinates around the mean, as rows x axes.
    std::vector<double> project(const Rows& rows) const;
};

/// At most `count` axes, and fewer if the rows span fewer. It looks at no more than a few thousand evenly spaced
/// rows, and its time is linear in their width.
Axes leading_axes(const Rows& rows, int count);

} // namespace harmonium
