#include "autocorrelation.hpp"
#include "gradients.hpp"
#include "modes.hpp"

#include <algorithm>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/abilities/review.hpp>
#include <harmonium/abilities/tested_on.hpp>
#include <harmonium/core/stopwatch.hpp>
#include <harmonium/sampler.hpp>
#include <harmonium/toolkit/particle_measure.hpp>

using namespace harmonium;
using namespace harmonium::mixing;

namespace {

/// Runs a sampler as training does, but at a rate of 0.
class Rehearsal {
  public:
    Rehearsal(std::unique_ptr<Sampler> sampler, const Rbm& rbm, const Split& split, int chains, Random& random)
        : sampler_(std::move(sampler)), review_(dynamic_cast<UpdateReview*>(sampler_.get())), rbm_(rbm.clone()),
          split_(split.drawn(std::max(20'000'000 / split.rows.width(), chains), random)),
          loader_(rbm.backend(), split_), data_(rbm, std::min(chains, loader_.count())), samples_(rbm, chains),
          no_gradient_(rbm), position_(loader_.count()) {
        sampler_->start(rbm_, chains, random);
        if (review_ != nullptr) {
            review_->start_reviews(rbm_);
        }
    }

    /// What lets the back end keep its copies of the weights from step to step.
    Pass whole_run() const { return {.fixed = review_ == nullptr ? rbm_.parameters.weights.view() : ConstMatrix()}; }

    /// The samples of one more step, with the model's own `inputs`. The sampler's time is added to `seconds`.
    Batch& step(Stopwatch& watch, double& seconds, Random& random) {
        load_data(random);
        Backend& backend = rbm_.backend();
        const Pass pass{.deferred = rbm_.takes_passes() && sampler_->plugin_abilities().passes,
                        .tolerance = review_ == nullptr ? Pass::for_samples : 0};
        const auto timed = [&](const auto& work) {
            backend.synchronize();
            watch.lap();
            in_pass(backend, pass, work);
            backend.synchronize();
            seconds += watch.lap();
        };
        const Batch* given = nullptr;
        timed([&] { given = &sampler_->advance(rbm_, &data_, random).batch; });
        samples_.resize(given->rows());
        copy(backend, samples_.visible, given->visible);
        samples_.weights.resize(given->weights.cols());
        copy(backend, samples_.weights, given->weights);
        timed([&] {
            sampler_->after_update({rbm_, no_gradient_, 0}, random);
            if (review_ != nullptr) {
                review_->review(rbm_, data_, 1, random);
            }
        });
        rbm_.update_inputs(samples_);
        return samples_;
    }

    const Sampler& sampler() const { return *sampler_; }

  private:
    void load_data(Random& random) {
        if (position_ + data_.rows() > loader_.count()) {
            loader_.reorder(random.permutation(loader_.count()));
            position_ = 0;
        }
        loader_.load(rbm_, position_, data_.rows(), data_);
        position_ += data_.rows();
        constexpr int gap_sweeps = 8;
        draw_gaps(rbm_, data_, data_.masked() ? gap_sweeps : 0, random);
        rbm_.update_means(data_);
    }

    std::unique_ptr<Sampler> sampler_;
    UpdateReview* review_;
    Rbm rbm_;
    Split split_;
    BatchLoader loader_;
    Batch data_;
    Batch samples_;
    Parameters no_gradient_;
    int position_;
};

} // namespace

class Mixing final : public ParticleMeasure, public Quantities, public TestedOn {
  public:
    static constexpr auto name = "mixing";
    static constexpr auto summary =
        "How a sampler fares on the fixed model: autocorrelation time, jumps between modes, the gradient's errors";
    static constexpr std::array options{
        Option::plugin("sampler", Kind::sampler, "pcd", "the sampler with its options; by default it has 100 chains"),
        Option::integer("steps", 1000, "the steps that are measured; each is what the sampler does for one update")
            .at_least(10),
        Option::integer("burn_in", automatic, "the steps before those; by default half as many").at_least(0),
        Stopwatch::option,
        particles_option,
    };

    explicit Mixing(const Context& context)
        : ParticleMeasure(context), options_(context.options), steps_(options_.integer("steps")),
          burn_in_(options_.has("burn_in") ? options_.integer("burn_in") : steps_ / 2),
          chains_(options_.has("sampler.chains") ? options_.integer("sampler.chains") : 100) {}

    Better better() const override { return Better::lower; }
    TestCase tested_on() const override { return {.timings = {"effective_per_second", "seconds_per_step"}}; }

    std::string quantity(std::string_view figure) const override {
        return figure == "value" || figure == "autocorrelation_time" ? "autocorrelation time (steps)"
               : figure == "effective_per_second"                    ? "effective samples (per second)"
               : figure == "mode_jumps"                              ? "mode jumps (per chain and 1,000 steps)"
                                                                     : "";
    }

    void require_applicable(const Rbm& rbm, const Split& split) const override {
        ParticleMeasure::require_applicable(rbm, split);
        require_memory(sizeof(float) * (followed_axes + 2.0) * chains_ * steps_,
                       text("following ", chains_, " chains for ", steps_, " steps"));
        Random random(0, "trial");
        host().create_part<Sampler>(options_, "sampler")->start(rbm, chains_, random);
    }

  private:
    static constexpr int followed_axes = 4;

    Result measure_particles(const Rbm& rbm, const Particles& particles, const Split& split, Random& random) override {
        constexpr int most_clustered = 2000;
        constexpr int most_gradients = 500;
        const int clustered = std::min(most_clustered, particles.states.count());
        Landscape landscape(rbm, particles.states.select(resample(particles.log_weights, clustered, random)), random);
        Visits visits(landscape, chains_);
        GradientErrors gradients(rbm, particles, chains_, random);
        // That of the free energy, and then those along the axes.
        std::vector traces(1 + std::min(followed_axes, landscape.axis_count()), Trace(chains_, steps_));
        Rehearsal rehearsal(host().create_part<Sampler>(options_, "sampler"), rbm, split, chains_, random);
        Array<double> energies(rbm.backend());
        Stopwatch watch(options_);
        double seconds = 0;
        in_pass(rbm.backend(), rehearsal.whole_run(), [&] {
            for (int step = -burn_in_; step < steps_; ++step) {
                host().progress(name, std::int64_t{burn_in_} + step, std::int64_t{burn_in_} + steps_);
                seconds = step == 0 ? 0 : seconds;
                Batch& samples = rehearsal.step(watch, seconds, random);
                if (step < 0) {
                    continue;
                }
                const std::vector<float> weights = samples.weights.to_host();
                const std::vector<float> values = landscape.places_of(samples);
                const ConstMatrix places = view_of(values, landscape.axis_count(), samples.rows());
                energies.resize(samples.rows());
                rbm.free_energy(samples, {energies});
                traces.front().add(energies.to_host(), weights);
                for (int axis = 0; axis + 1 < std::ssize(traces); ++axis) {
                    const float* own = places.row(axis).data;
                    traces[axis + 1].add(std::vector<double>(own, own + places.cols), weights);
                }
                visits.add(places, weights);
                if (step % std::max(steps_ / most_gradients, 1) == 0) {
                    gradients.add(samples, 2 * std::int64_t{step} >= steps_);
                }
            }
        });

        Result result = summary_of(traces, seconds);
        result.numbers["modes"] = landscape.mode_count();
        result.numbers["mode_jumps"] = 1000 * visits.jump_rate();
        result.numbers["mode_share_error"] = visits.share_error();
        result.merge(gradients.result());
        warn(result, effective_count(particles.log_weights), rehearsal.sampler().weighs_samples());
        result.merge(rehearsal.sampler().diagnostics());
        return result;
    }

    Result summary_of(const std::vector<Trace>& traces, double seconds) const {
        std::vector<double> times(traces.size());
        std::ranges::transform(traces, times.begin(), &Trace::autocorrelation_time);
        if (!std::ranges::all_of(times, [](double time) { return std::isfinite(time); })) {
            throw RunError("the samples of ", options_.text("sampler"), " are not finite; try another sampler");
        }
        const double longest = std::ranges::max(times);
        // A clock may be too coarse to see a very short run.
        const double each = std::max(seconds, 1e-6) / steps_;
        return {.numbers = {{"value", longest},
                            {"autocorrelation_time", longest},
                            {"energy_autocorrelation_time", times.front()},
                            {"seconds_per_step", each},
                            {"effective_per_second", chains_ / longest / each}},
                .series = {{"axis_autocorrelation_times", {times.begin() + 1, times.end()}}}};
    }

    void warn(Result& result, double particles, bool is_weighted) const {
        const double time = result.numbers.at("value");
        // Under weights, the time counts their noise too, which more steps do not lengthen.
        if (5 * time > steps_ && !is_weighted) {
            result.warnings.push_back(text("the chains of ", options_.text("sampler"), " have not mixed in ", steps_,
                                           " steps, so autocorrelation_time is a lower bound and effective_per_second "
                                           "an upper one; raise ",
                                           options_.path("steps")));
        }
        // Four standard errors of a share of one half.
        const double chance = 2 * std::sqrt(1 / particles + time / steps_ / chains_);
        if (const double miss = result.numbers.at("mode_share_error"); miss > std::max(chance, 0.1)) {
            result.warnings.push_back(text("the samples of ", options_.text("sampler"), " miss a mode's share by ",
                                           std::round(100 * miss) / 100,
                                           ", which effective_per_second does not show; see gradient_bias"));
        }
    }

    Options options_;
    int steps_;
    int burn_in_;
    int chains_;
};

HARMONIUM_PLUGIN(Mixing)
