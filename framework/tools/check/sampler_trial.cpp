#include "tools/check/sampler_trial.hpp"

#include "tools/check/exam.hpp"
#include "tools/check/features.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>

namespace harmonium::check {
namespace {

constexpr int stretches = 10;

/// Exact draws, given the clamped unit if there is one.
class ExactSamples {
  public:
    ExactSamples(const Rbm& rbm, const SamplerTrial& trial)
        : rbm_(rbm), held_(trial.held), random_(trial.seed, "exact draws") {}

    /// In host memory, until the next call.
    ConstMatrix next() {
        constexpr int block = 4096;
        const int width = rbm_.visible().size();
        values_ = exact_draws(rbm_, block, random_);
        int kept = held_ ? 0 : block;
        for (auto row = values_.begin(); held_ && row != values_.end(); row += width) {
            if (row[held_->unit] == held_->value) {
                std::copy_n(row, width, values_.begin() + kept++ * width);
            }
        }
        return view_of(values_, kept, width);
    }

  private:
    const Rbm& rbm_;
    std::optional<HeldUnit> held_;
    Random random_;
    std::vector<float> values_;
};

/// Each feature's mean and variance under the model.
struct FeatureTruth {
    std::vector<double> sums;
    std::vector<double> squares;
    double count = 0;

    explicit FeatureTruth(int features) : sums(features), squares(features) {}

    void draw_until(double wanted, ExactSamples& exact, Features& features, Backend& backend) {
        for (Array<float> states(backend); count < wanted; count += states.rows()) {
            states.assign(exact.next());
            features.for_each(states, [this](int /*row*/, int feature, double value) {
                sums[feature] += value;
                squares[feature] += value * value;
            });
        }
    }
    double mean(int feature) const { return sums[feature] / count; }
    double variance(int feature) const { return std::max(squares[feature] / count - math::square(mean(feature)), 0.0); }
};

/// A feature's mean in each chain, and in each stretch of time.
struct FeatureMeans {
    std::vector<double> by_chain;
    std::vector<double> by_stretch;

    /// Samples depend on each other along a chain and, in some samplers, across chains. Whichever is worse counts.
    double variance() const { return std::max(variance_of_mean(by_chain), variance_of_mean(by_stretch)); }
};

class SamplerRun {
  public:
    SamplerRun(Sampler& sampler, const Rbm& target, const SamplerTrial& trial)
        : sampler_(sampler), trial_(trial), rbm_(target.clone()), data_(target, trial.chains), no_gradient_(target),
          random_(trial.seed, "check") {
        const Split split = foreign_rows(target, trial.chains);
        BatchLoader(target.backend(), split).load(target, 0, trial.chains, data_);
        move_to(trial.earlier != nullptr ? *trial.earlier : target.parameters, target.parameters, 0);
        sampler.start(rbm_, trial.chains, random_);
        if (trial.held) {
            Batch given(target, 1);
            given.clamped.resize(1, target.visible().size());
            fill(target.backend(), given.visible, trial.held->value);
            fill(target.backend(), given.clamped, 0);
            fill(target.backend(), given.clamped.view().col_range(trial.held->unit, 1), 1);
            sampler.clamp(rbm_, given, random_);
        }
        constexpr int updates = 20;
        for (int update = 1; trial.earlier != nullptr && update <= updates; ++update) {
            advance();
            move_to(*trial.earlier, target.parameters, static_cast<float>(update) / updates);
            end_step();
        }
        for (int step = 0; step < trial.burn_in; ++step) {
            advance();
            end_step();
        }
    }

    /// Samples beyond one for each chain are dealt out among the chains.
    std::vector<FeatureMeans> follow(Features& features, int stretch) {
        std::vector<FeatureMeans> means(features.count(),
                                        {std::vector<double>(trial_.chains), std::vector<double>(stretches)});
        for (int step = 0; step < stretches * stretch; ++step) {
            const Batch& samples = advance();
            const std::vector<float> weights = samples.weights.to_host();
            const double each = 1.0 / samples.rows() / stretch;
            features.for_each(samples.visible, [&](int row, int feature, double value) {
                const double share = (weights.empty() ? each : each * weights[row]) * value;
                means[feature].by_chain[row % trial_.chains] += share * trial_.chains / stretches;
                means[feature].by_stretch[step / stretch] += share;
            });
            end_step();
        }
        return means;
    }

  private:
    void move_to(const Parameters& from, const Parameters& to, float share) {
        rbm_.parameters.combine(1 - share, from, share, to);
        rbm_.update_inputs(data_);
        rbm_.update_means(data_);
    }

    const Batch& advance() {
        if (interrupt_requested()) {
            throw Interrupted();
        }
        const Batch& samples = sampler_.advance(rbm_, trial_.training ? &data_ : nullptr, random_).batch;
        expect(samples.rows() == trial_.chains || sampler_.weighs_samples(), "it gives ", samples.rows(),
               " samples for ", trial_.chains, " chains");
        return samples;
    }

    void end_step() {
        if (trial_.training) {
            sampler_.after_update({rbm_, no_gradient_, 0}, random_);
        }
    }

    Sampler& sampler_;
    const SamplerTrial& trial_;
    Rbm rbm_;
    Batch data_;
    Parameters no_gradient_;
    Random random_;
};

Discrepancy discrepancy_of(const std::vector<FeatureMeans>& means, const FeatureTruth& truth, const Features& features,
                           double effective) {
    Discrepancy found{.total_variation = features.has_cells() ? 0 : NAN, .effective = effective};
    for (int feature = 0; feature < features.count(); ++feature) {
        const double gap = std::abs(mean_of(means[feature].by_chain) - truth.mean(feature));
        // A rare state that no chain has met shows no variance of its own.
        const double own = std::max(means[feature].variance(), (truth.variance(feature) + 1 / effective) / effective);
        const double errors = gap / std::sqrt(own + truth.variance(feature) / truth.count);
        if (!(errors <= found.standard_errors)) {
            found.standard_errors = errors;
            found.worst = features.name(feature);
        }
        found.total_variation += feature > 0 ? gap / 2 : 0;
    }
    return found;
}

} // namespace

Discrepancy measure_sampler(Sampler& sampler, const Rbm& rbm, const SamplerTrial& trial) {
    constexpr double doubtful = 3.5;
    SamplerRun run(sampler, rbm, trial);
    ExactSamples exact(rbm, trial);
    Features features(rbm, exact.next());
    const double enough = trial.chains * (trial.steps / 3.0);
    Discrepancy found;
    for (int round = 0, stretch = trial.steps / stretches; round < trial.most_rounds; ++round, stretch *= 3) {
        const std::vector<FeatureMeans> means = run.follow(features, stretch);
        FeatureTruth truth(features.count());
        truth.draw_until(1, exact, features, rbm.backend());
        const double effective = std::clamp(truth.variance(0) / (means.front().variance() + 1e-30), 1.0,
                                            1.0 * trial.chains * stretches * stretch);
        truth.draw_until(2 * effective, exact, features, rbm.backend());
        const Discrepancy before = std::exchange(found, discrepancy_of(means, truth, features, effective));
        const bool has_grown = before.significant() && found.standard_errors >= before.standard_errors;
        if (has_grown || (found.standard_errors < doubtful && effective >= enough)) {
            break;
        }
    }
    return found;
}

} // namespace harmonium::check
