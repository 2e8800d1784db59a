#pragma once

#include "tools/report/chart.hpp"

#include <harmonium/toolkit/detail/couplings.hpp>

namespace harmonium {

/// The strongest pairs of sites that are no neighbours along the chain, twice as many as there are sites.
Chart contact_map(Couplings scores);

struct Logos {
    std::string svg;
    std::string csv;
    int shown;
};

/// A sequence logo of each row of weights, which has one for each site and letter. Long sequences get fewer.
Logos sequence_logos(const Rows& weights, const std::string& alphabet);

} // namespace harmonium
