// pmcmc's held-out weights, coupled and tap, against float64 arithmetic and enumeration.
#include "support/oracle.hpp"
#include "trainer.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/detail/start.hpp>
#include <harmonium/toolkit/inference.hpp>
#include <harmonium/toolkit/own_term.hpp>
#include <numeric>

using namespace harmonium;
using namespace harmonium::test;

namespace {

Batch whole_batch(const Rbm& rbm, const Split& split) {
    Batch batch(rbm, 0);
    BatchLoader(rbm.backend(), split).load(rbm, 0, split.rows.count(), batch);
    rbm.update_means(batch);
    return batch;
}

double effective_size_of(const Doubles& log_weights, double power = 1) {
    double sum = 0;
    double squares = 0;
    for (const double log_weight : log_weights) {
        sum += std::exp(power * (log_weight - log_weights[0]));
        squares += std::exp(2 * power * (log_weight - log_weights[0]));
    }
    return sum * sum / squares;
}

/// Hands updates on to the likelihood, and keeps the last samples.
class Spy final : public Estimator, public Objective {
  public:
    explicit Spy(std::vector<float>& samples) : samples_(samples) {}
    bool uses_sampler() const override { return true; }
    void gradient(Update& update, Parameters& out) override {
        const Phase model = update.sampler->advance(update.rbm, &update.data, update.random);
        samples_ = model.batch.visible.to_host();
        update.statistics.gather(update, model, out, weight, false);
    }
    static constexpr float weight = 0.5F;

  private:
    std::vector<float>& samples_;
};

Doubles hidden_means_of(const Oracle& model, const Doubles& x) {
    Doubles means = model.hidden_bias;
    for (int j = 0; j < model.hidden; ++j) {
        for (int i = 0; i < model.visible; ++i) {
            means[j] += x[i] * model.weights[i * model.hidden + j];
        }
        means[j] = 1 / (1 + std::exp(-means[j]));
    }
    return means;
}

/// The model that a step would have reached without one chain's term, which is measured from the offsets μ and λ.
Oracle without_term(Oracle model, const Doubles& x, const Doubles& p, const Doubles& mu, const Doubles& lambda,
                    double rate) {
    for (int i = 0; i < model.visible; ++i) {
        model.visible_bias[i] += rate * (x[i] - mu[i]);
        for (int j = 0; j < model.hidden; ++j) {
            const double step = rate * (x[i] - mu[i]) * (p[j] - lambda[j]);
            model.weights[i * model.hidden + j] += step;
            model.visible_bias[i] -= step * lambda[j];
            model.hidden_bias[j] -= step * mu[i];
        }
    }
    for (int j = 0; j < model.hidden; ++j) {
        model.hidden_bias[j] += rate * (p[j] - lambda[j]);
    }
    return model;
}

/// The free energy of the offsets themselves, with the hidden units held at λ. It is the constant of a centered energy.
double energy_at(const Oracle& model, const Doubles& mu, const Doubles& lambda) {
    double sum = std::inner_product(mu.begin(), mu.end(), model.visible_bias.begin(), 0.0);
    for (int j = 0; j < model.hidden; ++j) {
        sum += lambda[j] * model.hidden_bias[j];
        for (int i = 0; i < model.visible; ++i) {
            sum += mu[i] * model.weights[i * model.hidden + j] * lambda[j];
        }
    }
    return -sum;
}

/// TAP's log Z of a binary model, at the fixed point that coordinate ascent finds.
double tap_log_z(const Oracle& model) {
    Doubles means(model.visible + model.hidden, 0.5);
    const auto value = [&] {
        double sum = 0;
        for (int unit = 0; unit < std::ssize(means); ++unit) {
            const double m = means[unit];
            sum += m * (unit < model.visible ? model.visible_bias[unit] : model.hidden_bias[unit - model.visible]) -
                   m * std::log(m) - (1 - m) * std::log(1 - m);
        }
        for (int i = 0; i < model.visible; ++i) {
            for (int j = 0; j < model.hidden; ++j) {
                const double w = model.weights[i * model.hidden + j];
                const double m = means[i];
                const double n = means[model.visible + j];
                sum += w * m * n + w * w * m * (1 - m) * n * (1 - n) / 2;
            }
        }
        return sum;
    };
    constexpr double step = 1e-6;
    for (int round = 0; round < 40; ++round) {
        for (double& mean : means) {
            mean += step;
            const double above = value();
            mean -= 2 * step;
            const double slope = (above - value()) / (2 * step);
            mean += step;
            mean += 0.8 * mean * (1 - mean) * slope;
        }
    }
    return value();
}

Parameters tap_gradient(Host& host, const Rbm& rbm, const Split& split, const Settings& settings, int updates = 1) {
    const auto tap = host.create<Estimator>("tap", settings);
    const auto statistics = host.create<Statistics>("plain");
    Batch data = whole_batch(rbm, split);
    Random random(1, "unused");
    Update update{rbm, data, nullptr, *statistics, random};
    Parameters gradient(rbm);
    dynamic_cast<Objective&>(*tap).start(rbm);
    for (int done = 0; done < updates; ++done) {
        dynamic_cast<Objective&>(*tap).gradient(update, gradient);
    }
    return gradient;
}

/// The weighted mean of each visible unit over a sampler's samples, from one row, with its standard error.
std::pair<Doubles, double> sample_means(Sampler& sampler, const Rbm& rbm, const Batch& data) {
    constexpr int rounds = 40;
    Random random(1, "coupled");
    sampler.start(rbm, 1000, random);
    Array<float> own(rbm.backend(), rbm.visible().size());
    Doubles means(own.cols());
    Doubles squares(own.cols());
    for (int round = 0; round < rounds; ++round) {
        const Batch& samples = sampler.advance(rbm, &data, random).batch;
        samples.column_means(own, samples.visible);
        const std::vector<float> values = own.to_host();
        for (std::size_t unit = 0; unit < means.size(); ++unit) {
            means[unit] += values[unit] / static_cast<double>(rounds);
            squares[unit] += std::pow(values[unit], 2) / rounds;
        }
    }
    double variance = 0;
    for (std::size_t unit = 0; unit < means.size(); ++unit) {
        variance = std::max(variance, (squares[unit] - means[unit] * means[unit]) / (rounds - 1));
    }
    return {means, std::sqrt(variance)};
}

double widest_gap(const Doubles& first, const Doubles& second) {
    return largest_gap(std::vector<float>(first.begin(), first.end()), second);
}

} // namespace

TEST_CASE("a held-out weight is that of a step without the chain's own term, and is flattened to its share") {
    Session session = make_session();
    constexpr int chains = 6;
    constexpr int width = 30;
    constexpr float schedule = 0.5F;
    for (const std::string statistics : {"plain", "centered"}) {
        CAPTURE(statistics);
        Rbm rbm = random_model(session, {width, 8, 0.3F});
        const Split split = random_split(rbm, 200);
        Batch data = whole_batch(rbm, split);
        const Moments moments = visible_moments(rbm, split);
        Doubles mu(width);
        Doubles lambda(8);
        if (statistics == "centered") {
            mu = moments.mean;
            lambda = Moments(to_rows(rbm.backend(), data.means)).mean;
        }
        std::vector<float> samples;
        // Centered steps are shorter, and their weights must differ by more than rounding.
        const float rate = statistics == "plain" ? 0.02F : 0.2F;
        constexpr double share = 0.99999;
        TrainingConfig config{
            .estimator = std::make_unique<Spy>(samples),
            .sampler = session.create<Sampler>("pmcmc", {{"weights", "held_out"}, {"effective_share", text(share)}}),
            .statistics = session.create<Statistics>(statistics),
            .optimizer = session.create<Optimizer>("sgd"),
            .chains = chains,
            .rate = rate};
        introduce_sampler(config);
        const Oracle before(rbm);
        Learner learner(rbm, std::move(config), moments, Random(1, "train"));
        learner.update(data, 0, schedule);
        const Oracle after(rbm);

        Doubles printed;
        Doubles held_out;
        for (auto row = samples.begin(); row != samples.end(); row += width) {
            const Doubles x(row, row + width);
            const Oracle other =
                without_term(after, x, hidden_means_of(before, x), mu, lambda, rate * schedule * Spy::weight / chains);
            printed.push_back(before.free_energy(x) - after.free_energy(x));
            held_out.push_back(before.free_energy(x) - other.free_energy(x) + energy_at(other, mu, lambda));
        }
        const Result found = learner.sampler()->diagnostics();
        const double lost = chains - found.numbers.at("effective_sample_size");
        CHECK(std::abs(lost / (chains - effective_size_of(held_out)) - 1) < 0.03);
        CHECK(std::abs(lost / (chains - effective_size_of(printed)) - 1) > 0.15);
        CHECK(found.numbers.at("weight_power") < 1);
        CHECK(
            std::abs((chains - effective_size_of(held_out, found.numbers.at("weight_power"))) / (chains * (1 - share)) -
                     1) < 0.1);
    }
}

TEST_CASE("coupled has the model's means where one sweep is far off, and under a cap those of so many sweeps") {
    Session session = make_session();
    const Rbm rbm = random_model(session, {4, 3, 2.5F}, 3);
    const Oracle oracle(rbm);
    Doubles truth(4);
    Doubles least_likely = bits_of(0, 4);
    for (unsigned state = 0; state < 16; ++state) {
        const Doubles x = bits_of(state, 4);
        least_likely = oracle.free_energy(x) > oracle.free_energy(least_likely) ? x : least_likely;
        for (int unit = 0; unit < 4; ++unit) {
            truth[unit] += x[unit] * std::exp(-oracle.free_energy(x) - oracle.log_z());
        }
    }
    const Batch data = whole_batch(rbm, split_of({least_likely.begin(), least_likely.end()}, 4));
    for (const char* steps : {"1", "3"}) {
        const auto coupled = session.create<Sampler>("coupled", {{"steps", steps}, {"max_steps", "1000"}});
        const auto [means, error] = sample_means(*coupled, rbm, data);
        CHECK(widest_gap(means, truth) < 4 * error);
        CHECK(widest_gap(sample_means(*session.create<Sampler>("cd"), rbm, data).first, truth) > 12 * error);
        CHECK(coupled->diagnostics().numbers.at("capped_pairs") == 0);
        CHECK(coupled->diagnostics().warnings.empty());
    }
    const auto capped = session.create<Sampler>("coupled", {{"max_steps", "2"}});
    const auto [means, error] = sample_means(*capped, rbm, data);
    CHECK(widest_gap(means, sample_means(*session.create<Sampler>("cd", {{"steps", "2"}}), rbm, data).first) <
          5 * error);
    const Result found = capped->diagnostics();
    CHECK(found.numbers.at("capped_share") == doctest::Approx(found.numbers.at("capped_pairs") / 40'000));
    REQUIRE(found.warnings.size() == 1);
    CHECK_MENTIONS(found.warnings.front(), "had not met after 2 sweeps");
}

TEST_CASE("tap gives the gradient of the likelihood with TAP's log Z, for bits and for spins") {
    Session session = make_session();
    const Rbm rbm = random_model(session, {5, 3, 0.6F});
    const Split split = random_split(rbm, 7);
    const Oracle oracle(rbm);
    CHECK(std::abs(tap_log_z(oracle) - oracle.log_z()) < 0.01);
    const auto value = [&](const Oracle& model) {
        return -model.mean_free_energy(dense(split.rows)) - tap_log_z(model);
    };
    const Parameters restarted = tap_gradient(session, rbm, split, {{"iterations", "60"}});
    const Parameters lasting = tap_gradient(session, rbm, split, {{"persistent", "true"}, {"chains", "9"}}, 20);
    for (const auto& [own, theirs] :
         {std::pair{&Parameters::weights, &Oracle::weights}, std::pair{&Parameters::visible, &Oracle::visible_bias},
          std::pair{&Parameters::hidden, &Oracle::hidden_bias}}) {
        const Doubles expected = oracle.derivatives(theirs, value);
        CHECK(largest_gap((restarted.*own).to_host(), expected) < 1e-5);
        CHECK(largest_gap((lasting.*own).to_host(), expected) < 1e-5);
    }

    // The same model with the hidden spins s = 2h - 1 has W / 2, c / 2 and b + Σ W / 2, and so the same gradient in b.
    Rbm spins = random_model(session, {5, 3, 0.6F, "bernoulli", "spin"});
    spins.parameters.combine(0.5F, rbm.parameters, 0, rbm.parameters);
    std::vector<float> biases(5);
    for (int i = 0; i < 5; ++i) {
        const auto row = oracle.weights.begin() + 3L * i;
        biases[i] = static_cast<float>(oracle.visible_bias[i] + std::accumulate(row, row + 3, 0.0) / 2);
    }
    spins.parameters.visible.assign(biases);
    CHECK(largest_gap(tap_gradient(session, spins, split, {{"iterations", "60"}}).visible.to_host(),
                      oracle.derivatives(&Oracle::visible_bias, value)) < 1e-5);
}
