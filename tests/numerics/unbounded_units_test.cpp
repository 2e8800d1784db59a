// drelu and poisson units, against quadrature and exact probabilities in float64.
#include "support/measuring.hpp"
#include "tools/check/sampler_trial.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/machine/gaussian.hpp>
#include <harmonium/sampler.hpp>
#include <numeric>

using namespace harmonium;
using namespace harmonium::test;

namespace {

constexpr int unit_draws = 1 << 16;

/// Draws of one unit without an input, in rising order.
std::vector<float> sorted_draws(Host& host, const char* type, const std::vector<float>& parameters) {
    constexpr int cols = 256;
    std::vector<float> wide;
    for (const float parameter : parameters) {
        wide.insert(wide.end(), cols, parameter);
    }
    Array<float> own(host.backend());
    Array<float> states(host.backend(), unit_draws / cols, cols);
    Array<float> zeros(host.backend(), states.rows(), cols);
    own.assign(view_of(wide, static_cast<int>(parameters.size()), cols));
    fill(host.backend(), zeros, 0);
    Random random(1, "draws");
    host.create<Unit>(type)->sample({own}, zeros, states, random);
    std::vector<float> draws = states.to_host();
    std::ranges::sort(draws);
    return draws;
}

/// Rising points with their probabilities; a draw counts for the first point that it does not pass by its `reach`.
struct Masses {
    std::vector<double> points;
    std::vector<double> reaches;
    std::vector<double> log_masses;

    void add(double point, double reach, double log_mass) {
        points.push_back(point);
        reaches.push_back(reach);
        log_masses.push_back(log_mass);
    }

    /// √n times the largest gap between the distribution functions. Chance passes 2.7 once in a million times.
    double kolmogorov(const std::vector<float>& draws) const {
        const double log_total = log_sum_exp(log_masses);
        double below = 0;
        double gap = 0;
        for (std::size_t index = 0; index < points.size(); ++index) {
            below += std::exp(log_masses[index] - log_total);
            const auto drawn = std::ranges::upper_bound(draws, points[index] + reaches[index]) - draws.begin();
            gap = std::max(gap, std::abs(below - static_cast<double>(drawn) / unit_draws));
        }
        return gap * std::sqrt(unit_draws);
    }

    double moment(int order, double center = 0) const {
        const double log_total = log_sum_exp(log_masses);
        double sum = 0;
        for (std::size_t index = 0; index < points.size(); ++index) {
            sum += std::exp(log_masses[index] - log_total) * std::pow(points[index] - center, order);
        }
        return sum;
    }
};

/// The midpoint rule on each side of 0, as far as that side has any mass.
Masses drelu_quadrature(const std::vector<float>& parameters) {
    constexpr int nodes = 8000;
    Masses masses;
    for (const int sign : {-1, 1}) {
        const double slope = parameters[1] - static_cast<double>(sign) * parameters[0];
        const double gamma = parameters[sign > 0 ? 2 : 3];
        const double width = (std::sqrt(std::pow(std::max(slope, 0.0), 2) + 50 * gamma) - slope) / gamma / nodes;
        for (int node = 0; node < nodes; ++node) {
            const double y = ((sign > 0 ? node : nodes - 1 - node) + 0.5) * width;
            masses.add(sign * y, width / 2, std::log(width) - slope * y - gamma * y * y / 2);
        }
    }
    return masses;
}

} // namespace

TEST_CASE("drelu's log-partition, moments and draws agree with quadrature, from two far modes to a sharp peak") {
    Session session = make_session();
    const auto unit = session.create<Unit>("drelu");
    Array<float> own(session.backend());
    Array<float> zero(session.backend());
    Array<float> out(session.backend(), 1);
    Array<double> sum(session.backend(), 1);
    zero.assign(std::vector{0.0F});
    for (const std::vector<float>& parameters : std::vector<std::vector<float>>{{0, 0, 1, 1},
                                                                                {0.7F, 1.5F, 0.3F, 4},
                                                                                {-2, 0.5F, 2, 0.05F},
                                                                                {0.1F, -6, 5, 5.5F},
                                                                                {25, 1, 1, 2},
                                                                                {0.3F, 7.9F, 1, 0.9F},
                                                                                {-3, 40, 1, 0.2F},
                                                                                {100, 3000, 1, 1}}) {
        CAPTURE(text(parameters[0], " ", parameters[1], " ", parameters[2], " ", parameters[3]));
        const Masses masses = drelu_quadrature(parameters);
        const double mean = masses.moment(1);
        const double variance = masses.moment(2, mean);
        own.assign(view_of(parameters).as_column());
        unit->log_partition({own}, zero, {sum});
        CHECK(sum.to_host()[0] == doctest::Approx(log_sum_exp(masses.log_masses)).epsilon(2e-6));
        unit->cumulant(1, own, zero, out);
        CHECK(std::abs(out.to_host()[0] - mean) < 1e-4 * std::sqrt(variance));
        unit->cumulant(2, own, zero, out);
        CHECK(out.to_host()[0] / variance == doctest::Approx(1).epsilon(1e-4));
        CHECK(masses.kolmogorov(sorted_draws(session, "drelu", parameters)) < 2.7);
    }
}

TEST_CASE("poisson draws follow their probabilities from tiny means to large ones") {
    Session session = make_session();
    for (const double mean : {1e-30, 1e-3, 0.3, 4.0, 9.99, 10.01, 17.5, 300.0, 1e4, 1e6}) {
        CAPTURE(mean);
        const auto bias = static_cast<float>(std::log(mean));
        const double reach = 7 * std::sqrt(mean) + 5;
        Masses masses;
        for (int k = static_cast<int>(std::max(0.0, mean - reach)); k < mean + reach; ++k) {
            masses.add(k, 0, k * static_cast<double>(bias) - std::lgamma(k + 1));
        }
        const std::vector<float> draws = sorted_draws(session, "poisson", {bias});
        CHECK(masses.kolmogorov(draws) < 2.7);
        CHECK(std::ranges::all_of(draws, [](float draw) { return draw == std::floor(draw); }));
        CHECK(draws.front() >= masses.points.front());
        CHECK(draws.back() <= masses.points.back());
    }
    // Past 2^24 float32 skips whole numbers, and the spread must stay.
    const std::vector<float> draws = sorted_draws(session, "poisson", {20});
    CHECK((draws[unit_draws * 3 / 4] - draws[unit_draws / 4]) / std::exp(10) == doctest::Approx(1.349).epsilon(0.015));
}

TEST_CASE("exact's likelihood of counts sums to 1") {
    Session session = make_session();
    const Rbm rbm = random_model(session, {2, 3, 0.4F, "poisson"});
    std::vector<float> counts;
    for (int first = 0; first < 50; ++first) {
        for (int second = 0; second < 50; ++second) {
            counts.insert(counts.end(), {static_cast<float>(first), static_cast<float>(second)});
        }
    }
    const Split split = check::as_split(rbm, counts);
    BatchLoader loader(session.backend(), split);
    std::vector<double> log_weights = free_energies(rbm, loader);
    std::ranges::transform(log_weights, log_weights.begin(), std::negate());
    CHECK(measured(session, "exact", rbm, split).numbers.at("log_z") ==
          doctest::Approx(log_sum_exp(log_weights)).epsilon(1e-5));
}

TEST_CASE("every unbiased sampler draws models with drelu, poisson and categorical units on either side") {
    Session session = make_session(1);
    for (const char* type : {"drelu", "poisson", "categorical"}) {
        for (const ModelShape& shape : {ModelShape{2, 3, 0.5F, type}, ModelShape{3, 2, 0.4F, "bernoulli", type}}) {
            const Rbm rbm = random_model(session, shape);
            for (const Entry& entry : session.registry().list(Kind::sampler)) {
                CAPTURE(text(entry.name(), ", ", describe(shape)));
                const auto sampler = session.create<Sampler>(entry.name());
                if (entry.name() == "gwg" && shape.visible_type == type && shape.visible_type != "categorical") {
                    CHECK_MENTIONS(refusal([&] { check::measure_sampler(*sampler, rbm); }), "choose pcd");
                    continue;
                }
                const check::Discrepancy found = check::measure_sampler(*sampler, rbm, {.training = sampler->biased()});
                CHECK((sampler->biased() || !found.significant()));
            }
        }
    }
}

TEST_CASE("drelu does not pass for Gaussian, though it starts as a normal") {
    Session session = make_session();
    CHECK_FALSE(is_gaussian(session.backend(), make_group(session, "visible", "drelu", 1)));
    CHECK(is_gaussian(session.backend(), make_group(session, "visible", "gaussian", 1)));
}

TEST_CASE("an infinite Z is refused by the unbounded groups' names, wherever they lie") {
    Session session = make_session();
    const auto layer = [&](const char* role, const char* second) {
        return Layer({make_group(session, role, "bernoulli", 2), make_group(session, text(role, 2), second, 2)});
    };
    const Rbm infinite(session.backend(), layer("visible", "poisson"), layer("hidden", "drelu"));
    CHECK_MENTIONS(refusal([&] { require_finite_partition(infinite); }), "poisson visible and drelu hidden units");
    CHECK_NOTHROW(
        require_finite_partition(Rbm(session.backend(), layer("visible", "poisson"), layer("hidden", "spin"))));
}
