#include <algorithm>
#include <cmath>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/path.hpp>
#include <harmonium/machine/two_valued.hpp>

namespace harmonium {
namespace {

/// df/dβ = (b - b0) x, for units whose only parameter is a bias.
struct BiasGain {
    ConstMatrix states;
    ConstMatrix bias;
    ConstMatrix base;
    HM_FN float operator()(int row, int col) const { return (bias[col] - base[col]) * states(row, col); }
};

/// A_to(I) - A_from(I) of two-valued units. The same exponential gives the probability of the high value at `to`.
struct PartitionGain {
    TwoValued unit;
    ConstMatrix inputs;
    ConstMatrix bias;
    ConstMatrix base;
    float from;
    float to;
    Matrix probabilities;

    HM_FN static float tail(float z) { return math::detail::exp_in_range(math::max(-math::abs(z), -60)); }

    HM_FN float operator()(int row, int col) const {
        const float slope = inputs(row, col) + bias[col] - base[col];
        const float before = unit.log_odds(base[col] + from * slope);
        const float after = unit.log_odds(base[col] + to * slope);
        // softplus(z) = max(z, 0) + log(1 + e^-|z|), and the two logarithms make one of a ratio r, which is
        // 2 atanh(s) with s = (r - 1) / (r + 1) in [-1/3, 1/3].
        const float tail_before = tail(before);
        const float tail_after = tail(after);
        probabilities(row, col) = math::select(after < 0, tail_after, 1) / (1 + tail_after);
        const float s = ((1 + tail_after) - (1 + tail_before)) / (2 + tail_after + tail_before);
        return unit.low * (to - from) * slope + (math::max(after, 0) - math::max(before, 0)) +
               s * math::polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13);
    }
};

struct DrawFromProbabilities {
    static constexpr Draws draws{.uniforms = 1};
    float low;
    float high;
    Matrix values;
    HM_FN void operator()(int row, int col, Noise noise) const {
        values(row, col) = math::select(noise.uniform() < values(row, col), high, low);
    }
};

/// Chains with their log-weights. -F_β = Σ f_β(x) + Σ A_β(I), and each sum has a short cut for simple units.
class WeightedChains {
  public:
    WeightedChains(const Rbm& rbm, Batch& chains)
        : rbm_(rbm), chains_(chains), hidden_(two_valued(rbm.backend(), rbm.hidden())),
          log_weights_(rbm.backend(), chains.rows()) {
        fill(rbm.backend(), log_weights_, 0);
    }

    void step(float from, float to, Random& random) {
        const NativeMove move{.kind = NativeMove::Kind::draw_hidden, .log_weights = log_weights_, .from = from};
        if (!rbm_.is_discrete() || !rbm_.moves_natively(move, chains_, &random, to)) {
            weigh_visible(from, to);
            weigh_and_draw_hidden(from, to, random);
        }
        rbm_.draw_visible(chains_, random, to);
    }

    /// A step between the true model and the one with rounded weights, whose inputs a pass with a tolerance gives.
    void step_to(float tolerance, float beta) {
        rbm_.free_energy(chains_, adding(1), beta);
        in_pass(rbm_.backend(), rbm_.fixed_pass(tolerance), [&] { rbm_.update_inputs(chains_); });
        rbm_.free_energy(chains_, adding(-1), beta);
    }

    Download<double> log_weights() const { return log_weights_.queue_to_host(); }

  private:
    RowSums adding(double scale) { return {.out = log_weights_, .scale = scale, .add = true}; }

    void weigh_visible(float from, float to) {
        if (rbm_.visible().bias_only()) {
            sum_rows(rbm_.backend(), extent_of(chains_.visible.view()), adding(static_cast<double>(to) - from),
                     BiasGain{chains_.visible, rbm_.parameters.visible, rbm_.base.visible});
        } else {
            rbm_.visible().log_weight(rbm_.visible_at(to), chains_.visible, adding(1));
            rbm_.visible().log_weight(rbm_.visible_at(from), chains_.visible, adding(-1));
        }
    }

    void weigh_and_draw_hidden(float from, float to, Random& random) {
        if (hidden_) {
            const TwoValued unit = *hidden_;
            const Matrix states = chains_.hidden;
            sum_rows(rbm_.backend(), extent_of(states), adding(1),
                     PartitionGain{unit, chains_.inputs, rbm_.parameters.hidden, rbm_.base.hidden, from, to, states});
            for_each(rbm_.backend(), extent_of(states), random,
                     DrawFromProbabilities{unit.low, unit.low + unit.span, states});
        } else {
            rbm_.hidden().log_partition(rbm_.hidden_at(to), chains_.inputs, adding(1));
            rbm_.hidden().log_partition(rbm_.hidden_at(from), chains_.inputs, adding(-1));
            rbm_.draw_hidden(chains_, random, to);
        }
    }

    const Rbm& rbm_;
    Batch& chains_;
    std::optional<TwoValued> hidden_;
    Array<double> log_weights_;
};

Rbm with_base(const Rbm& rbm, const Path& path) {
    Rbm copied = rbm.clone();
    if (path.base != nullptr) {
        copy(rbm.backend(), copied.base.visible, path.base->visible);
        copy(rbm.backend(), copied.base.hidden, path.base->hidden);
    }
    return copied;
}

// The path's cold end may be a model with rounded weights. One more step, between that and the true one, keeps the
// estimate unbiased.
std::function<std::vector<double>()> follow(const Rbm& model, const Path& path, Batch& chains, bool to_model,
                                            Random& random) {
    Backend& backend = model.backend();
    const float tolerance = rounded_pass(model).tolerance;
    const int steps = path.stop > 0 ? path.stop : path.steps;
    WeightedChains weighted(model, chains);
    if (tolerance > 0 && to_model) {
        in_pass(backend, model.fixed_pass(tolerance), [&] { model.update_inputs(chains); });
    } else if (tolerance > 0) {
        weighted.step_to(tolerance, path.beta_after(steps));
    }

    // Runs are long enough to be one pass, and short enough to show progress.
    const double work =
        static_cast<double>(chains.rows()) * static_cast<double>(model.parameters.weights.view().size());
    const int run = static_cast<int>(std::clamp(4e9 / std::max(work, 1.0), 1.0, 50.0));
    const auto beta_after = [&](int done) { return path.beta_after(to_model ? done : steps - done); };
    in_pass(backend, model.fixed_pass(tolerance), [&] {
        for (int done = 0; done < steps;) {
            in_pass(backend, {.deferred = model.takes_passes(), .repeated = true}, [&] {
                for (const int end = done + std::min(run, steps - done); done < end; ++done) {
                    weighted.step(beta_after(done), beta_after(done + 1), random);
                }
            });
            if (path.progress) {
                path.progress(done);
            }
        }
    });
    if (tolerance > 0 && to_model) {
        weighted.step_to(0, path.beta_after(steps));
    }
    return [to_model, log_weights = weighted.log_weights(), base_log_z = model.queue_base_log_z()] {
        std::vector<double> estimates = log_weights.get();
        for (double& estimate : estimates) {
            estimate = base_log_z.get().front() + (to_model ? estimate : -estimate);
        }
        return estimates;
    };
}

} // namespace

double Path::cold(double share) { return 1 - (1 - share) * (1 - share); }
double Path::linear(double share) { return share; }
double Path::sigmoid(double share) { return (1 + std::tanh(4 * share - 2) / std::tanh(2.0)) / 2; }

std::vector<double> anneal(const Rbm& rbm, const Path& path, Batch& chains, Random& random) {
    return queue_annealing(rbm, path, chains, random)();
}

std::function<std::vector<double>()> queue_annealing(const Rbm& rbm, const Path& path, Batch& chains, Random& random) {
    const Rbm model = with_base(rbm, path);
    model.draw_base(chains, random);
    return follow(model, path, chains, true, random);
}

std::vector<double> anneal_back(const Rbm& rbm, const Path& path, Batch& chains, Random& random) {
    const Rbm model = with_base(rbm, path);
    return follow(model, path, chains, false, random)();
}

} // namespace harmonium
