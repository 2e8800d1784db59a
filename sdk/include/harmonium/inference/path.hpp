#pragma once

#include <functional>
#include <harmonium/machine/rbm.hpp>
#include <vector>

namespace harmonium {

/// The inverse temperatures 0 = β_0 < ... < β_steps = 1 between a base and a model.
struct Path {
    /// Each maps the share of the steps that is done to β: closer toward the model, even, or closer at both ends.
    static double cold(double share);
    static double linear(double share);
    static double sigmoid(double share);

    int steps;
    double (*schedule)(double) = cold;
    /// The base; if null, the model's own.
    const Base* base = nullptr;
    /// It is told the steps that are done, every few, and may throw.
    std::function<void(int done)> progress{};
    /// The step after which `anneal` stops short of the model, and from which `anneal_back` starts; 0 for the last.
    int stop = 0;

    float beta_after(int done) const {
        return done == 0 ? 0 : static_cast<float>(schedule(static_cast<double>(done) / steps));
    }

    /// Takes chains that are no batch of one machine along it. Each call of `step` weighs and moves them.
    void follow(const std::function<void(float from, float to)>& step) const {
        for (int done = 1; done <= steps; ++done) {
            step(beta_after(done - 1), beta_after(done));
            if (progress) {
                progress(done);
            }
        }
    }
};

/// A pass for chains that are weighed against the true model in the end, so that a discrete one may be rounded.
inline Pass rounded_pass(const Rbm& rbm) { return rbm.fixed_pass(rbm.is_discrete() ? Pass::for_proposals : 0); }

/// Annealed importance sampling (Neal 2001). The batch's rows start as draws from the base, and end as samples of the
/// model, with their `inputs`. A step from β to β' adds F_β(x) - F_β'(x) to a chain's log-weight, and then sweeps at
/// β'. The log-weights start at the base's log Z, so the exponential of each is an unbiased estimate of Z.
std::vector<double> anneal(const Rbm& rbm, const Path& path, Batch& chains, Random& random);

/// The same without a wait for the device, which is left to the function that it gives.
std::function<std::vector<double>()> queue_annealing(const Rbm& rbm, const Path& path, Batch& chains, Random& random);

/// Takes the batch's rows, with their `inputs`, from the model to the base, and gives each one's estimate of log Z. For
/// samples of the model, the mean of those is at least log Z.
std::vector<double> anneal_back(const Rbm& rbm, const Path& path, Batch& chains, Random& random);

} // namespace harmonium
