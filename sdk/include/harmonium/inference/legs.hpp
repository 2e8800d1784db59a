#pragma once

#include <harmonium/inference/bases.hpp>
#include <harmonium/inference/path.hpp>
#include <harmonium/inference/pooling.hpp>

namespace harmonium {

/// Chains that have annealed from some bases along paths of one length, with their last states.
struct Legs {
    const Rbm& rbm;
    const Bases& bases;
    /// Its `progress` is told the steps that are done as a mean over the chains of one `add`.
    Path path;
    /// For each region, the one that it has been joined to; or none.
    std::vector<int> joined{};
    std::vector<ChainEnd> ends{};
    Rows states{rbm.visible().size()};

    /// Anneals so many more chains from each base, and pools all that there are. Throws if none has stayed finite.
    Pooled add(const std::vector<int>& sizes, Random& random);
    /// Anneals the first chains, as many from each base. Legs whose chains end alike are in one mode, and the borders
    /// between their regions would only add noise to an estimate from few chains. So it joins those regions.
    Pooled survey(int chains, Random& random);
};

} // namespace harmonium
