#pragma once

#include <harmonium/sampler.hpp>
#include <optional>

namespace harmonium::check {

struct HeldUnit {
    int unit;
    float value;
};

struct SamplerTrial {
    int chains = 128;
    int burn_in = 60;
    /// Rounded down to a multiple of 10.
    int steps = 200;
    /// As in training at rate 0, with a batch of other rows; otherwise as in `harmonium sample`.
    bool training = true;
    std::uint64_t seed = 1;
    /// While the samples are in doubt, or worth too few independent ones, another round follows, three times as long.
    /// Only the last counts, so a slow sampler has time to arrive, and a wrong one stands out the more.
    int most_rounds = 1;
    /// The sampler starts on these parameters, which then turn into the model's over some updates; or null.
    const Parameters* earlier = nullptr;
    /// A discrete visible unit that is clamped in all chains.
    std::optional<HeldUnit> held{};
};

/// How far samples are from the model's distribution, by their Features.
struct Discrepancy {
    /// The largest gap between a feature's mean and its true one, in standard errors, and that feature's name.
    double standard_errors = 0;
    std::string worst{};
    /// Over the visible states or cells of them; NaN if there are too many.
    double total_variation = 0;
    /// How many independent samples they are worth.
    double effective = 0;

    /// Chance passes this limit about once in 10^4 comparisons.
    bool significant() const { return !(standard_errors < 5); }
};

/// Starts a sampler on a model with a small discrete layer, and compares its samples with exact ones.
Discrepancy measure_sampler(Sampler& sampler, const Rbm& rbm, const SamplerTrial& trial = {});

} // namespace harmonium::check
