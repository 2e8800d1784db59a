#include <algorithm>
#include <cmath>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/estimator.hpp>
#include <map>

using namespace harmonium;

class Accuracy final : public Estimator, public Measure, public Quantities {
  public:
    static constexpr auto name = "accuracy";
    static constexpr auto summary = "The share of rows whose likeliest class is their own, with the confusion matrix";
    static constexpr std::array options{
        Option::integer("matrix_classes", 100, "with more classes, `mistakes` takes the place of `confusion`")
            .at_least(0),
    };

    explicit Accuracy(const Context& context) : matrix_classes_(context.options.integer("matrix_classes")) {}

    Better better() const override { return Better::higher; }
    std::string quantity(std::string_view figure) const override {
        return figure == "value" ? "accuracy (fraction of rows)" : "";
    }
    bool describes_stack() const override { return true; }
    Abilities plugin_abilities() const override { return {.weights = true, .masks = true, .groups = true}; }

    void require_applicable(const Rbm& rbm, const Split& split) const override { require_labels(rbm, split); }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& /*random*/) override {
        const std::size_t classes = rbm.labels()->size;
        const std::vector<double> log_probabilities = class_log_probabilities(rbm, rows);
        Counts counts;
        std::vector<double> correct(rows.count());
        for (int position = 0; position < rows.count(); ++position) {
            const std::span row(&log_probabilities[position * classes], classes);
            const auto predicted = std::ranges::max_element(row) - row.begin();
            ++counts[{rows.class_at(position), static_cast<int>(predicted)}];
            correct[position] = predicted == rows.class_at(position) ? 1 : 0;
        }
        const double share = rows.mean(correct);
        Result result{
            .numbers = {{"value", share}, {"stderr", std::sqrt(share * (1 - share) / rows.effective_count())}}};
        note_approximate_gaps(result, rows);
        if (classes <= matrix_classes_) {
            result.series["confusion"] = matrix_of(counts, classes);
        } else {
            result.series["mistakes"] = commonest_mistakes(counts);
        }
        return result;
    }

  private:
    /// Rows by their true and their predicted class.
    using Counts = std::map<std::pair<int, int>, int>;

    /// A row for each true class.
    static std::vector<double> matrix_of(const Counts& counts, std::size_t classes) {
        std::vector<double> matrix(classes * classes);
        for (const auto& [cell, count] : counts) {
            matrix[cell.first * classes + cell.second] = count;
        }
        return matrix;
    }

    /// Three numbers for each: the true class, the predicted one, and the count.
    static std::vector<double> commonest_mistakes(const Counts& counts) {
        constexpr std::size_t most = 1000;
        std::vector<std::array<int, 3>> mistakes;
        for (const auto& [cell, count] : counts) {
            if (cell.first != cell.second) {
                mistakes.push_back({cell.first, cell.second, count});
            }
        }
        std::ranges::stable_sort(mistakes, std::greater(), [](const auto& mistake) { return mistake[2]; });
        mistakes.resize(std::min(mistakes.size(), most));
        std::vector<double> numbers;
        for (const auto& mistake : mistakes) {
            numbers.insert(numbers.end(), mistake.begin(), mistake.end());
        }
        return numbers;
    }

    std::size_t matrix_classes_;
};

HARMONIUM_PLUGIN(Accuracy)
