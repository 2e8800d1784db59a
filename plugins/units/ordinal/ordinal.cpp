#include <algorithm>
#include <cmath>
#include <harmonium/toolkit/one_hot.hpp>
#include <harmonium/toolkit/ordered.hpp>

using namespace harmonium;

/// P(k | I) ∝ exp(b_k + I · t_k). The free biases make any marginal exact. With the statistics z and z² of a class's
/// normal score z, the hidden units move a variable's place and spread, as they would a Gaussian's.
class Ordinal final : public OneHotUnit, public OrderedClasses {
  public:
    static constexpr auto name = "ordinal";
    static constexpr auto summary = "Variables with one of K states in order, such as ratings or the bins of a number";
    static constexpr std::array options{
        Option::integer("classes", automatic,
                        "the states of each variable; a table's column gets its bins, and hidden units all make one")
            .at_least(1),
        Option::integer("degree", 2, "the highest power of a state's normal score that is coupled")
            .at_least(1)
            .at_most(8),
    };

    explicit Ordinal(const Context& context) : OneHotUnit(context), degree_(context.options.integer("degree")) {}

    DiscreteKind discrete() const override { return DiscreteKind::one_hot; }

    std::vector<std::vector<double>> statistics(std::span<const double> shares) const override {
        std::vector<std::vector<double>> all(degree_, std::vector<double>(shares.size()));
        double below = 0;
        for (std::size_t k = 0; k < shares.size(); below += shares[k++]) {
            const double score = normal_score(below + shares[k] / 2);
            for (int power = 1; power <= degree_; ++power) {
                all[power - 1][k] = std::pow(score, power);
            }
        }
        // A value that many rows have, such as 0, often means something else than its neighbours.
        if (const auto commonest = std::ranges::max_element(shares); *commonest > dominant_share) {
            all.emplace_back(shares.size())[commonest - shares.begin()] = 1;
        }
        return all;
    }

  private:
    static constexpr double dominant_share = 0.25;

    /// The z with Φ(z) = `share`, by bisection.
    static double normal_score(double share) {
        double low = -4;
        double high = 4;
        for (int step = 0; step < 40; ++step) {
            const double middle = (low + high) / 2;
            (std::erfc(-middle / std::sqrt(2.0)) / 2 < share ? low : high) = middle;
        }
        return high;
    }

    int degree_;
};

HARMONIUM_PLUGIN(Ordinal)
