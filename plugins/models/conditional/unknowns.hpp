#pragma once

#include <functional>
#include <harmonium/compute/random.hpp>
#include <map>
#include <span>
#include <vector>

namespace harmonium::conditional {

/// A row's features, as a function of one standard normal score for each covariate that it lacks.
struct Unknowns {
    int count = 0;
    std::function<std::vector<float>(std::span<const double> scores)> features;
};

/// A row's probability with its missing covariates summed out, and the share of each value that its features may have.
struct Marginal {
    double log_probability = 0;
    std::map<std::vector<float>, double> shares;
};

/// By sequential Monte Carlo from the scores' prior, since the modelled cells may pin a covariate down sharply.
Marginal sum_out(const Unknowns& unknowns, const std::function<double(const std::vector<float>&)>& log_probability,
                 int particles, Random random);

} // namespace harmonium::conditional
