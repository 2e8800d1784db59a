#pragma once

#include <functional>
#include <harmonium/machine/rbm.hpp>

// Gradients against finite differences.
namespace harmonium::check {

/// The entries of a gradient, each with its true value and with one exact estimate or several independent ones.
class GradientComparison {
  public:
    /// Adds the entries of a parameter in a back end's memory, with the central differences of `value` by them.
    void add_truths(Backend& backend, const std::string& name, Matrix values, const std::function<double()>& value);
    /// The same for all that a machine learns.
    void add_truths(Rbm& rbm, const std::function<double()>& value);
    /// A further estimate of all entries, in their order.
    void add_estimate(std::vector<double> entries) { estimates_.push_back(std::move(entries)); }

    /// Fails the running check unless each entry is right, and the whole has the right length.
    std::string conclude() const;
    /// How long it is along the truth and across it, as multiples of the truth.
    std::string describe(const std::string& truth) const;

  private:
    struct Estimate {
        double value;
        double error;
    };

    Estimate over_estimates(const std::function<double(const std::vector<double>&)>& of_one) const;
    Estimate entry(std::size_t index) const;
    Estimate factor() const;
    /// The first entry that is not `factor` times its truth; or the count of all.
    std::size_t first_wrong(double factor) const;

    std::vector<std::string> names_;
    std::vector<double> truths_;
    std::vector<std::vector<double>> estimates_;
};

/// The entries of a machine's gradient, in the order of `add_truths`.
std::vector<double> entries_of(const Rbm& rbm, const Parameters& gradient);

/// Compares an exact gradient with central differences of `value`, a function of the model's parameters.
std::string compare_gradient(Rbm& rbm, const Parameters& gradient, const std::function<double()>& value);

} // namespace harmonium::check
