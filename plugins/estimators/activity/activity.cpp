#include <algorithm>
#include <cmath>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/toolkit/inference.hpp>

using namespace harmonium;

namespace {

/// Sums over rows of the moments of n = Σ_j a_j, under p(h | x). A unit's activity a is its state, mapped to
/// [0, 1] if it is bounded, so for two-valued units n is the number that are on.
struct Tally {
    std::vector<double> units;
    double total = 0;
    double squares = 0;

    /// Adds each row of a loader with its share. The model has no labels.
    void add(const Rbm& rbm, BatchLoader& rows, const std::function<double(int)>& share_of) {
        const Support support = rbm.hidden().groups().front().unit->support();
        const double low = support.bounded() ? support.low : 0;
        const double span = support.bounded() ? support.high - support.low : 1;
        Array<float> scratch(rbm.backend(), rbm.hidden().size());
        rbm.hidden().scale(rbm.parameters.hidden, scratch);
        const std::vector<float> scales = scratch.to_host();
        const auto cumulants = [&](int order, const Batch& batch) {
            scratch.resize(batch.rows(), rbm.hidden().size());
            rbm.hidden().cumulant(order, rbm.parameters.hidden, batch.inputs, scratch);
            return scratch.to_host();
        };
        rows.for_each_batch(rbm, [&](int first, const Batch& batch) {
            const std::vector<float> means = cumulants(1, batch);
            const std::vector<float> variances = cumulants(2, batch);
            for (int row = 0; row < batch.rows(); ++row) {
                const double share = share_of(first + row);
                double mean = 0;
                double variance = 0;
                for (std::size_t j = 0; j < units.size(); ++j) {
                    // The cumulants are those of t(h) = h / s².
                    const double to_state = static_cast<double>(scales[j]) * scales[j];
                    const double activity = (to_state * means[row * units.size() + j] - low) / span;
                    units[j] += share * activity;
                    mean += activity;
                    variance += to_state * to_state * variances[row * units.size() + j] / (span * span);
                }
                total += share * mean;
                // A one-hot block always has one unit on.
                squares += share * (mean * mean + (support.one_hot ? 0 : variance));
            }
        });
    }
};

/// The length of each hidden unit's weights to the data's units.
std::vector<double> weight_norms(const Rbm& rbm) {
    const std::vector<float> weights =
        download(rbm.backend(), rbm.parameters.weights.view().row_range(
                                    0, rbm.labels() != nullptr ? rbm.labels()->first : rbm.visible().size()));
    std::vector<double> norms(rbm.hidden().size());
    for (std::size_t index = 0; index < weights.size(); ++index) {
        norms[index % norms.size()] += static_cast<double>(weights[index]) * weights[index];
    }
    std::ranges::transform(norms, norms.begin(), [](double squares) { return std::sqrt(squares); });
    return norms;
}

} // namespace

class Activity final : public Estimator, public Measure, public Quantities {
  public:
    static constexpr auto name = "activity";
    static constexpr auto summary =
        "The mean number of active hidden units, with its spread, each unit's mean activity and the weights' norms";

    Better better() const override { return Better::neither; }
    std::string quantity(std::string_view figure) const override {
        return figure == "value" ? "active hidden units (per row)" : "";
    }
    Abilities plugin_abilities() const override { return {.weights = true, .groups = true}; }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& /*random*/) override {
        const auto weight = [&](int row) {
            return rows.split().weights.empty() ? 1.0 : rows.split().weights[rows.order()[row]];
        };
        double each = 0;
        for (int row = 0; row < rows.count(); ++row) {
            each += weight(row);
        }
        each = 1 / each;
        Tally tally{std::vector<double>(rbm.hidden().size())};
        if (const Group* labels = rbm.labels()) {
            const std::vector<double> table = class_log_probabilities(rbm, rows);
            const View<const double> log_probabilities = view_of(table, rows.count(), labels->size);
            for (int label = 0; label < labels->size; ++label) {
                tally.add(given_label(rbm, label), rows,
                          [&](int row) { return each * weight(row) * std::exp(log_probabilities(row, label)); });
            }
        } else {
            tally.add(rbm, rows, [&](int row) { return each * weight(row); });
        }
        const std::vector<double> norms = weight_norms(rbm);
        return {.numbers = {{"value", tally.total},
                            {"spread", std::sqrt(std::max(tally.squares - tally.total * tally.total, 0.0))},
                            {"mean_weight_norm", norms.empty() ? 0 : mean_of(norms)}},
                .series = {{"unit_activity", tally.units}, {"weight_norms", norms}}};
    }
};

HARMONIUM_PLUGIN(Activity)
