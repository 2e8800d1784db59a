#include <algorithm>
#include <cmath>
#include <harmonium/estimator.hpp>
#include <harmonium/inference/annealing.hpp>
#include <harmonium/inference/particles.hpp>

using namespace harmonium;

/// Reverse annealing (Burda, Grosse, Salakhutdinov 2015): log p(x) ≈ -F(x) - log Z_0 + log-weight, for a
/// chain that starts at x. Rows differ far more in F than in their log-weights, so F is averaged over
/// all rows, and the log-weights over a few.
class Raise final : public Estimator, public Measure {
  public:
    static constexpr auto name = "raise";
    static constexpr auto summary =
        "The log-likelihood, in nats, by annealing from the rows back to the base; it tends to understate";
    static constexpr std::array options{
        Option::integer("rows", 100, "the chains, each from a random row; a smaller split's rows are used again")
            .at_least(2),
        Annealing::steps_option,
        Annealing::schedule_option,
        Annealing::base_option,
    };

    explicit Raise(const Context& context) : annealing_(context, name), chains_(context.options.integer("rows")) {}

    Better better() const override { return Better::higher; }
    bool is_log_likelihood() const override { return true; }
    Tendency tendency() const override { return Tendency::understates; }

    Abilities plugin_abilities() const override {
        return {.weights = true, .masks = true, .groups = true, .wiring = true};
    }

    void require_applicable(const Rbm& rbm, const Split& split) const override {
        require_finite_partition(rbm);
        require_on_support(rbm, split);
        Annealing::require_room(rbm, chains_);
    }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& random) override {
        Batch chains(rbm, chains_);
        Split starts = choose_rows(rows, random);
        const auto anneal = [&] {
            BatchLoader(rbm.backend(), starts).load(rbm, 0, chains_, chains);
            draw_gaps(rbm, chains, chains.masked() ? rows.gap_effort.steps : 0, random);
            chains.clamped.resize(chains_, 0);
            return annealing_.reverse_log_z(rbm, rows.split(), chains, random);
        };
        // log p(x, y) needs chains from the rows' own classes, and log p(x) from classes drawn given x.
        const std::vector<double> from_own_classes =
            rbm.labels() != nullptr && !starts.classes.empty() ? anneal() : std::vector<double>();
        if (rbm.labels() != nullptr) {
            starts.classes = draw_classes(rbm, starts, random);
        }
        std::vector<double> log_z = anneal();

        Result likelihood = log_likelihood(rbm, rows, mean_of(log_z));
        if (!from_own_classes.empty()) {
            likelihood.numbers.at("joint") += mean_of(log_z) - mean_of(from_own_classes);
        }
        likelihood.numbers["stderr"] = standard_error(log_z);
        std::ranges::transform(log_z, log_z.begin(), std::negate());
        Result result = describe_weights(log_z);
        result.merge(likelihood);
        return result;
    }

  private:
    Split choose_rows(const BatchLoader& rows, Random& random) const {
        std::vector<int> chosen = random.permutation(rows.count());
        for (int& row : chosen) {
            row = rows.order()[row];
        }
        if (!rows.split().weights.empty()) {
            return rows.split().select(chosen).by_weight(chains_);
        }
        for (int chain = rows.count(); chain < chains_; ++chain) {
            chosen.push_back(chosen[chain % rows.count()]);
        }
        return rows.split().select(std::span(chosen).first(chains_));
    }

    static std::vector<int> draw_classes(const Rbm& rbm, const Split& split, Random& random) {
        BatchLoader loader(rbm.backend(), split);
        const std::vector<double> table = class_log_probabilities(rbm, loader);
        const View<const double> log_probabilities = view_of(table, loader.count(), rbm.labels()->size);
        std::vector<int> classes(loader.count());
        for (int row = 0; row < loader.count(); ++row) {
            classes[row] =
                resample(std::span(log_probabilities.row(row).data, log_probabilities.cols), 1, random).front();
        }
        return classes;
    }

    static double standard_error(const std::vector<double>& values) {
        const double mean = mean_of(values);
        const auto count = static_cast<double>(values.size());
        double squares = 0;
        for (const double value : values) {
            squares += (value - mean) * (value - mean);
        }
        return std::sqrt(squares / (count - 1) / count);
    }

    Annealing annealing_;
    int chains_;
};

HARMONIUM_PLUGIN(Raise)
